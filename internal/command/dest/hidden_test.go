package dest

import (
	"context"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// unleased is a prefix that deletes without a lease.
type unleased struct{ *prefix }

func (u unleased) removeAll(ctx context.Context, entry store.Entry, parent string) error {
	key := store.Join(parent, entry.Name)
	if entry.IsDir {
		return removeEntries(ctx, u, key)
	}
	return store.Delete(ctx, u.Dir, key, store.Condition{})
}

// In a store in memory, as in a bucket, a file hides the keys below its name.
func TestClearingFindsTheKeysThatAnObjectHides(t *testing.T) {
	bucket := memory.New(map[string][]byte{
		"zarr.json": {1}, "g": {1}, "g/zarr.json": {1}, "g/c": {1}, "g/c/0": {1}, "a/h": {1}, "a/h/c/0": {1},
	})
	d := &Dest{Dir: bucket, storage: unleased{&prefix{Forward: vfs.Forward{Dir: bucket}}}}
	testenv.Check(t, d.clear(t.Context()))
	if left := storetest.Contents(t, bucket); len(left) > 0 {
		t.Errorf("these keys are left: %v", left)
	}
}
