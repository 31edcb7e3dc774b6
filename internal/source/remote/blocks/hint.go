package blocks

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
)

// maxKernelRead is the most that the kernel reads at once. A longer range that is
// read in one call gains nothing from being merged with its neighbours.
const maxKernelRead = 1 << 20

// A hint is what a reader has said about the reads that it will make.
type hint struct {
	// whole will be read to its end, so the first read of it fetches it all.
	whole span
	// readsAhead says that the reader fetches ahead for itself. Its reads may be
	// widened to the blocks that they lie in, but start no other block.
	readsAhead bool
}

// WithHint implements vfs.Hinter.
func (f *file) WithHint(offset, length int64, readsAhead bool) store.File {
	return hintedFile{f, hint{span{offset, min(offset+length, f.info.Size)}, readsAhead}}
}

type hintedFile struct {
	*file
	hint hint
}

func (h hintedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	length, whole := int64(len(p)), h.hint.whole
	if whole.length() == 0 && !h.hasBlockAt(off) {
		return h.inner.ReadAt(ctx, p, off)
	}
	if off < whole.start || length > whole.end-off {
		return h.file.ReadAt(ctx, p, off)
	}
	var err error
	if length > maxKernelRead && length == whole.length() && !h.hasBlockAt(off) {
		err = h.readDirectly(ctx, p, off)
	} else {
		err = h.read(ctx, p, off, h.hint)
	}
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) hasBlockAt(off int64) bool {
	f.layer.mu.Lock()
	defer f.layer.mu.Unlock()
	return f.find(f.largeBlocks().around(off)) != nil
}
