package catalog

import (
	"context"
	"iter"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Stored is a file in an array's directory.
type Stored struct {
	Key string
	// Index is the cell of the chunk grid that it holds: a shard, if the array
	// is sharded. It is nil for metadata and for strays that no reader would find.
	Index []int64
}

// StoredKeys lists the files of the array in dir, in time that follows their
// number and not the size of the grid. Errors are as in [store.Walk].
func StoredKeys(ctx context.Context, dir store.Dir, array *meta.Array) iter.Seq2[Stored, error] {
	counts := array.Grid().Counts()
	return func(yield func(Stored, error) bool) {
		guard := NewChunkGuard(array)
		guarded := guard.Wrap(dir)
		for key, err := range store.Walk(ctx, guarded) {
			if err == nil && guard.holdsChunks(key) {
				_, err = store.Resolve(ctx, guarded, key) // a walk does not look files up
				err = store.Required(err)
			}
			stored := Stored{Key: key}
			index, ok := array.Keys.Parse(key, len(counts))
			if err == nil && !ok && array.MayBeNested() {
				index, ok, err = nestedIndex(ctx, dir, array, key)
			}
			if err == nil && ok && grid.Within(index, counts) {
				stored.Index = index
			}
			if !yield(stored, err) {
				return
			}
		}
	}
}
