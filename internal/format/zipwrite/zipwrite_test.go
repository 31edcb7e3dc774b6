package zipwrite_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/format/zipwrite"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func tempFile(t testing.TB) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	testenv.Check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func newWriter(t testing.TB, out io.Writer) *zipwrite.Writer {
	w, err := zipwrite.New(out, tempFile(t))
	testenv.Check(t, err)
	return w
}

func contentOf(t *testing.T, archive *zip.Reader, name string) string {
	t.Helper()
	file, err := archive.Open(name)
	testenv.Check(t, err)
	data, err := io.ReadAll(file)
	testenv.Check(t, err)
	return string(data)
}

func TestContinuesFromAnyLength(t *testing.T) {
	entries := [][2]string{{"zarr.json", "{}"}, {"é/0", "streamed"}, {"é/1", ""}, {"é/2", "last"}}
	file, spool := tempFile(t), tempFile(t)
	write := func() (archive []byte, kept int) {
		w, err := zipwrite.New(file, spool)
		testenv.Check(t, err)
		for i, e := range entries {
			isKept, err := w.Keep(e[0], int64(len(e[1])))
			switch {
			case isKept || err != nil:
				kept++
			case i == 1:
				err = w.Stream(e[0], time.Time{}, int64(len(e[1])), func(w io.Writer) error { _, err := io.WriteString(w, e[1]); return err })
			default:
				err = w.Add(e[0], time.Time{}, []byte(e[1]))
			}
			testenv.Check(t, err)
		}
		testenv.Check(t, w.Close("comment"))
		archive, err = os.ReadFile(file.Name())
		testenv.Check(t, err)
		return archive, kept
	}
	want, _ := write()
	archive, err := zip.NewReader(bytes.NewReader(want), int64(len(want)))
	testenv.Check(t, err)
	for _, e := range entries {
		if got := contentOf(t, archive, e[0]); got != e[1] {
			t.Errorf("%s holds %q", e[0], got)
		}
	}
	for length := range len(want) + 1 {
		testenv.Check(t, file.Truncate(int64(length)))
		if got, kept := write(); !bytes.Equal(got, want) || length == len(want) && kept != len(entries) {
			t.Fatalf("continued from byte %d with %d entries: %q", length, kept, got)
		}
	}
}

// holes writes to a file, but not long runs of zeros.
type holes struct{ file *os.File }

func (h holes) Write(p []byte) (int, error) {
	if bytes.Count(p, []byte{0}) < max(len(p), 1<<16) {
		return h.file.Write(p)
	}
	_, err := h.file.Seek(int64(len(p)), io.SeekCurrent)
	return len(p), err
}

func TestBeyondTheLimitsOfPlainZip(t *testing.T) {
	const many, large = 1<<16 + 5, 1<<32 + 1<<20
	file, zeros := tempFile(t), make([]byte, 1<<20)
	w := newWriter(t, holes{file})
	testenv.Check(t, w.Stream("large", time.Now(), large, func(w io.Writer) (err error) {
		for range large / len(zeros) {
			_, writeErr := w.Write(zeros)
			err = errors.Join(err, writeErr)
		}
		return err
	}))
	for i := range many {
		testenv.Check(t, w.Add(strconv.Itoa(i), time.Now(), []byte("small")))
	}
	testenv.Check(t, w.Close(""))
	archive, err := zip.OpenReader(file.Name())
	testenv.Check(t, err)
	defer archive.Close()
	if len(archive.File) != many+1 || archive.File[0].UncompressedSize64 != large || contentOf(t, &archive.Reader, "65540") != "small" {
		t.Errorf("%d entries, the first of %d bytes", len(archive.File), archive.File[0].UncompressedSize64)
	}
}

func TestNamesThatWouldChangeAreRefused(t *testing.T) {
	for _, name := range []string{`..\x`, "\xff", strings.Repeat("a", 1<<16)} {
		if newWriter(t, io.Discard).Add(name, time.Now(), nil) == nil {
			t.Errorf("%.20q was added", name)
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	w, data := newWriter(b, io.Discard), make([]byte, 4096)
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, w.Add("volume/c/1/2/3", time.Time{}, data))
	}
}
