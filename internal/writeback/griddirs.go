package writeback

import (
	"context"
	"path"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
)

// The chunks view opens any directory of chunks, which saves readers a request.
// But cp and mv fail if a directory that they are about to make exists. So in
// an array that was created here, or had such a directory removed, one exists
// only if it has chunks, was made, or is known to the client.

func (t *Tree) makeExact(array string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exact[array] = true
}

// isPhantom reports whether key is a directory that only the view has.
func (t *Tree) isPhantom(ctx context.Context, key string) bool {
	t.mu.Lock()
	_, held := t.nodes[key].(*Dir)
	exists := len(t.exact) == 0 || held || t.made[key]
	t.mu.Unlock()
	if exists || !chunkname.Is(path.Base(key)) {
		return false
	}
	to, err := t.classify(ctx, key)
	t.mu.Lock()
	exact := err == nil && to.inGrid && t.exact[to.array]
	t.mu.Unlock()
	return exact && t.checkEmpty(ctx, key) == nil && t.checkEmptyNow(ctx, key) == nil
}
