package writeback

// The chunks view opens any directory of chunks within an array's shape, which saves
// readers a request. But cp and mv fail if a directory that they are about to make exists.
// So an array that was created here, or had such a directory removed, is "exact": one of
// its directories exists only if it has chunks, was made, or is known to the client. The
// others are phantoms, and are hidden.

import (
	"context"
	"path"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
)

func (t *Tree) makeExact(array string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exactFrom[array] = time.Now()
}

// noteCreated suspends exactness while a Zarr library writes the array, as its temporary
// files show. Those libraries do not mind directories that exist, and proving that one is
// empty would cost requests for each chunk. Tree.mu is held.
func (t *Tree) noteCreated(to target) {
	if _, exact := t.exactFrom[to.array]; exact && to.kind == temporary && to.inGrid {
		t.exactFrom[to.array] = time.Now().Add(renameWindow)
	}
}

// isPhantom reports whether key is a directory that only the view has.
func (t *Tree) isPhantom(ctx context.Context, key string) bool {
	t.mu.Lock()
	_, isKnown := t.nodes[key].(*Dir)
	exists := len(t.exactFrom) == 0 || isKnown || t.madeDirs[key]
	t.mu.Unlock()
	if exists || !chunkname.Is(path.Base(key)) {
		return false
	}
	to, err := t.classify(ctx, key)
	if err != nil || !to.inGrid {
		return false
	}
	t.mu.Lock()
	from, exact := t.exactFrom[to.array]
	t.mu.Unlock()
	if !exact || time.Now().Before(from) {
		return false
	}
	// The first check is answered from the cache, and settles it for most directories.
	return t.checkEmpty(ctx, key) == nil && t.checkEmptyNow(ctx, key) == nil
}
