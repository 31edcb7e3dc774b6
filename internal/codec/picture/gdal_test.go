//go:build integration

package picture_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/picture"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestReadsAsLibpngAndLibjpegDo(t *testing.T) {
	dir := t.TempDir()
	testenv.Run(t, testenv.Python(t, "zarr2"), "testdata/write_pictures.py", dir)
	for _, format := range []struct {
		name             string
		decode           func(dst, src []byte, limit int) ([]byte, picture.Shape, error)
		count, tolerance int
	}{
		{"PNG", picture.PNG, 32, 0},
		{"JPEG", picture.JPEG, 8, 3}, // one in each of Y, Cb and Cr, scaled by the conversion to RGB
	} {
		paths := testenv.Must(filepath.Glob(filepath.Join(dir, "*."+format.name)))
		if len(paths) != format.count {
			t.Errorf("there are %d %s files", len(paths), format.name)
		}
		for _, path := range paths {
			stored, want := testenv.Must(os.ReadFile(path)), testenv.Must(os.ReadFile(path+".raw"))
			got, _, err := format.decode(nil, stored, len(want))
			if err != nil || len(got) != len(want) {
				t.Fatalf("%s: got %d bytes and %v, want %d", path, len(got), err, len(want))
			}
			for i := range got {
				if int(max(got[i], want[i])-min(got[i], want[i])) > format.tolerance {
					t.Fatalf("%s: byte %d is %d, want %d", path, i, got[i], want[i])
				}
			}
			_, _, err = format.decode(nil, stored, len(want)-1)
			testenv.WantFailure(t, err, "larger than")
			if _, _, err := format.decode(nil, stored[:len(stored)-3], len(want)); err == nil {
				t.Errorf("%s decodes without its end", path)
			}
		}
	}
}
