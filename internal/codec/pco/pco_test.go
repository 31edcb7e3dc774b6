package pco_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/pco"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

const limit = 1 << 16

// samples returns what Pcodec 1.0's own encoder made of synthetic numbers, by file name.
// A name is TYPE-MODE-DELTA-DATA.DIGEST.pco, where DIGEST starts the SHA-256 of the numbers.
func samples(t testing.TB) map[string][]byte {
	found := map[string][]byte{}
	for _, path := range testenv.Must(filepath.Glob("testdata/*.pco")) {
		found[filepath.Base(path)] = testenv.Must(os.ReadFile(path))
	}
	if len(found) == 0 {
		t.Fatal("there are no samples")
	}
	return found
}

func TestDecodesWhatPcodecWrote(t *testing.T) {
	for name, stored := range samples(t) {
		numbers, err := pco.Decode(nil, stored, limit)
		if digest := fmt.Sprintf(".%.8x.", sha256.Sum256(numbers)); err != nil || !strings.Contains(name, digest) {
			t.Errorf("%s: got the digest %s and %v", name, digest, err)
		}
	}
}

func TestRefusesAFileOfAnotherLength(t *testing.T) {
	for name, stored := range samples(t) {
		for _, length := range []int{0, 4, 5, 9, len(stored) / 2, len(stored) - 2, len(stored) - 1, len(stored) + 1} {
			if _, err := pco.Decode(nil, append(bytes.Clone(stored), 0)[:length], limit); err == nil {
				t.Errorf("%s decodes with %d of its %d bytes", name, length, len(stored))
			}
		}
		size := len(testenv.Must(pco.Decode(nil, stored, limit)))
		_, err := pco.Decode(nil, stored, size-1)
		testenv.WantFailure(t, err, "more than")
	}
}

func TestNamesANewerVersion(t *testing.T) {
	for header, want := range map[string]string{"pco!\x04": "standalone version is 4", "pco!\x03\x00\x00\x05\x00": "format version is 5"} {
		_, err := pco.Decode(nil, []byte(header), limit)
		testenv.WantFailure(t, err, want)
	}
}

func FuzzDecode(f *testing.F) {
	for _, stored := range samples(f) {
		f.Add(stored)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		if numbers, _ := pco.Decode(nil, stored, limit); len(numbers) > limit {
			t.Errorf("got %d bytes", len(numbers))
		}
	})
}
