package standin_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/memory"
)

func zarray(shape, separator string) string {
	return fmt.Sprintf(`{"zarr_format":2,"shape":%s,"chunks":%[1]s,"dtype":"|u1","fill_value":0,
		"order":"C","compressor":null,"filters":null,"dimension_separator":%q}`, shape, separator)
}

func TestFailuresWaitForTheRead(t *testing.T) {
	for _, c := range []struct{ metadata, chunk string }{
		{zarray("[1,1,1]", "/"), "0/0/0"}, {zarray("[1,1]", "."), "0.0"}, {zarray("[1]", "/"), "0"}, {zarray("[]", "."), "0"},
	} {
		for _, opened := range []string{"top/g/a/.zarray", "top/.zmetadata"} {
			chunk := "top/g/a/" + c.chunk
			source := memory.New(map[string][]byte{
				"top/g/a/.zarray": []byte(c.metadata), chunk: {7},
				"top/.zmetadata": []byte(`{"zarr_consolidated_format":1,"metadata":{"g/a/.zarray":` + c.metadata + `}}`),
			})
			var fault error
			part := composite.Part{Open: func(context.Context) (store.Dir, error) { return source, fault }}
			root := standin.New(part.Dir())
			_, err := store.Resolve(t.Context(), root, opened)
			testenv.Check(t, err)

			fault = errors.New("the part is gone")
			node, err := store.Resolve(t.Context(), root, chunk)
			testenv.Check(t, err)
			if _, err := store.ReadRange(t.Context(), node.(store.File), store.Range{Length: 1}); !errors.Is(err, fault) {
				t.Errorf("reading %s after %s: %v", chunk, opened, err)
			}
			for _, other := range []string{"other", "top/g/b", "top/g/a/notes", "top/g/a/zarr.json", "top/g/a/0.0.0.0"} {
				if _, err := store.Resolve(t.Context(), root, other); !errors.Is(err, fault) {
					t.Errorf("looking up %s after %s: %v", other, opened, err)
				}
			}
			array, err := store.ResolveDir(t.Context(), root, "top/g/a")
			testenv.Check(t, err)

			fault = nil
			if _, data, err := store.ReadFile(t.Context(), array, c.chunk, 1); err != nil || data[0] != 7 {
				t.Errorf("%s, once the part is back: %v, %v", chunk, data, err)
			}
			if _, err := array.Lookup(t.Context(), "1"); !errors.Is(err, store.ErrNotFound) {
				t.Errorf("an absent chunk: %v", err)
			}
		}
	}
}
