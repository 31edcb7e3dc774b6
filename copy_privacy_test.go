package zarrfs_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/view/v2"
)

func TestCopyOfAPrivateSourceIsPrivate(t *testing.T) {
	directory := testenv.WriteFiles(t, t.TempDir(), map[string]string{".zgroup": `{"zarr_format": 2}`})
	testenv.Check(t, os.Chmod(directory, 0o700))
	source := testenv.Must(zarrfs.Open(t.Context(), directory, zarrfs.Options{}))
	defer source.Close()
	view := testenv.Must(v2.New(t.Context(), source.Root(), v2.Options{Cache: source.Cache()}))
	archive, unpacked := filepath.Join(t.TempDir(), "out.zip"), filepath.Join(t.TempDir(), "out")
	testenv.Check(t, zarrfs.Copy(t.Context(), view, archive, zarrfs.CopyOptions{}))

	zipped := testenv.Must(zarrfs.Open(t.Context(), archive, zarrfs.Options{}))
	defer zipped.Close()
	testenv.Check(t, zarrfs.Copy(t.Context(), zipped.Root(), unpacked, zarrfs.CopyOptions{}))
	for _, path := range []string{archive, unpacked, unpacked + "/.zgroup"} {
		if mode := testenv.Must(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}
