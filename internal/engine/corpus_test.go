package engine_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// hashOf hashes an array as the corpus's manifest does.
func hashOf(ctx context.Context, location, path string) (string, error) {
	c := cache.New(cache.Options{})
	defer c.Close()
	root, err := source.Open(ctx, location, source.Options{Cache: c, TTL: ttl})
	if err != nil {
		return "", err
	}
	dir := store.Sub(root, path)
	node, err := catalog.Read(ctx, dir)
	if err != nil {
		return "", err
	} else if node.Array == nil {
		return "", errors.Join(errors.New("no array"), node.Invalid)
	}
	array, err := engine.Open(dir, node.Array, engine.Options{Cache: c, TTL: ttl})
	if err != nil {
		return "", err
	}
	whole := grid.Whole(array.Shape())
	if array.Type().Variable() {
		elements, err := array.ReadElements(ctx, whole)
		return fmt.Sprintf("%x", sha256.Sum256(bytes.Join(elements, []byte{0}))), err
	}
	values := make([]byte, whole.Len()*int64(array.Type().Size))
	err = array.Read(ctx, values, whole)
	return fmt.Sprintf("%x", sha256.Sum256(values)), err
}

func TestCorpusHasTheManifestsValues(t *testing.T) {
	for _, c := range testenv.Corpus(t).Cases {
		for _, want := range c.Arrays {
			if want.RawSHA256 != "" {
				want.SHA256 = want.RawSHA256
			}
			if got, err := hashOf(t.Context(), c.Source, want.Path); err != nil || got != want.SHA256 {
				t.Errorf("%s: %q: wrong values, or error %v", c.Name, want.Path, err)
			}
		}
	}
}

func TestInvalidCorpusFails(t *testing.T) {
	for _, c := range testenv.Corpus(t).Invalid {
		if _, err := hashOf(t.Context(), c.Source, c.Array); err == nil || errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: got %v, although %s", c.Name, err, c.Why)
		}
	}
}
