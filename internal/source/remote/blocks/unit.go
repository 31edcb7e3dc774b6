package blocks

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
)

// longestStep is the most that the kernel reads at once. Whoever takes a longer
// unit in one read works ahead for itself, and guesses would fetch its bytes twice.
const longestStep = 1 << 20

// Unit implements readunit.File: the first read, however short, fetches it all.
func (f *file) Unit(offset, length int64) store.File {
	return store.Section(unitFile{f, span{offset, offset + length}}, offset, length)
}

// unitFile is a file of which only one span is read.
type unitFile struct {
	whole *file
	unit  span
}

func (u unitFile) Info() store.Info { return u.whole.info }

func (u unitFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	if u.unit.end > u.whole.info.Size {
		return u.whole.ReadAt(ctx, p, off)
	}
	var err error
	if len(p) > longestStep && int64(len(p)) == u.unit.length() && !u.whole.hasBlockAt(off) {
		err = u.whole.readDirectly(ctx, p, off)
	} else {
		err = u.whole.read(ctx, p, off, u.unit)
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
