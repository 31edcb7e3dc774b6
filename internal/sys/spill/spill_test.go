package spill_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"

	"github.com/zarrfs/zarrfs/internal/sys/spill"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func filesIn(dir string) func(int64) (spill.File, error) {
	return func(int64) (spill.File, error) { return spill.CreateFile(dir) }
}

func TestABufferReadsBackWhatWasWritten(t *testing.T) {
	random, dir := rand.NewChaCha8([32]byte{}), t.TempDir()
	for _, sizes := range [][]int{{}, {10, 0, 990}, {1000, 1}, {5, 20_000, 7, 9}, {2000, 3}} {
		buffer := &spill.Buffer{NewFile: filesIn(dir), Limit: 1000}
		var want []byte
		for _, size := range sizes {
			data := make([]byte, size)
			testenv.Must(random.Read(data))
			testenv.Must(buffer.Write(data))
			want = append(want, data...)
		}
		if buffer.Spilled() != (len(want) > 1000) || !buffer.Spilled() && buffer.Memory() > 1000 {
			t.Errorf("%v: spilled is %v, with %d bytes of memory", sizes, buffer.Spilled(), buffer.Memory())
		}
		var copied bytes.Buffer
		if n := testenv.Must(buffer.WriteTo(&copied)); n != int64(len(want)) || !bytes.Equal(copied.Bytes(), want) {
			t.Errorf("%v: WriteTo gives other bytes", sizes)
		}
		testenv.Check(t, iotest.TestReader(buffer.Reader(), want))
		testenv.Check(t, buffer.Close())
	}
	if left := testenv.Must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}

func TestABufferSpillsWhenMemoryIsRefused(t *testing.T) {
	full := errors.New("the disk is full")
	buffer := &spill.Buffer{
		Limit: 1000, MayGrow: func(capacity int64) bool { return capacity < 100 },
		NewFile: func(int64) (spill.File, error) { return nil, full },
	}
	testenv.Must(buffer.Write(make([]byte, 99)))
	if _, err := buffer.Write([]byte{1}); !errors.Is(err, full) {
		t.Error(err)
	}
}

func TestAPoolUsesItsFileAgain(t *testing.T) {
	room := 1
	pool := &spill.Pool{NewFile: filesIn(t.TempDir()), Reserve: func(int64) (func(), bool) {
		if room == 0 {
			return nil, false
		}
		room--
		return func() { room++ }, true
	}}
	defer pool.Close()
	for _, texts := range [][]string{{"a", "bb", "ccc"}, {"ddd", "eee", "ff"}} {
		var pieces []spill.Piece
		for _, text := range texts {
			pieces = append(pieces, testenv.Must(pool.Put([]byte(text))))
		}
		if size := pool.FileSize(); size != 5 {
			t.Errorf("the file holds %d bytes, want 5", size)
		}
		for i, piece := range pieces {
			data := testenv.Must(piece.Bytes(func(size int64) []byte { return make([]byte, size) }))
			if string(data) != texts[i] || piece.InMemory() != (i == 0) {
				t.Errorf("%q, want %q; in memory: %v", data, texts[i], piece.InMemory())
			}
			testenv.Check(t, iotest.TestReader(io.NewSectionReader(piece, 0, piece.Size()), data))
			piece.Release()
		}
	}
}
