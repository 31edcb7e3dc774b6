package files

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// ReadAt fails with [store.ErrChanged] if the range has values of an array that is known
// to have been rewritten since this version began, so that a reader does not mix old and
// new values.
func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	n, end := f.Follow().ReadAt(ctx, p, off)
	for array := range f.content.Arrays(off, int64(n)) {
		watched := f.byMetadata[array.Metadata()]
		if watched == nil || n == 0 {
			continue
		}
		if err := watched.checkValues(ctx); err != nil {
			return 0, fmt.Errorf("the values of %s: %w", f.path, err)
		}
	}
	return n, end
}

// checkValues fails if the array's chunks were rewritten. An append is allowed: it
// rewrites the chunks at the edge, but leaves the old elements in them alone.
func (a *watchedArray) checkValues(ctx context.Context) error {
	rewrites := a.generation.Rewrites()
	if rewrites.Inside {
		return store.ErrChanged
	}
	if !rewrites.AtEdge || a.grown.Load() {
		return nil
	}
	// The cached metadata may be older than the change.
	now, err := catalog.Refresh(ctx, a.node.Dir, a.node.Node)
	if err != nil {
		return store.Required(err)
	}
	if same, grown := compareMetadata(now, a.node.Node); !same || !grown {
		return store.ErrChanged
	}
	a.grown.Store(true)
	return nil
}

// Follow implements [store.Follower].
func (f *file) Follow() store.File { return following{f} }

// following is a file that goes on with the new values of rewritten chunks.
type following struct{ file *file }

func (f following) Info() store.Info { return f.file.Info() }

func (f following) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	if err := f.file.verify(ctx); err != nil {
		return 0, err
	}
	return f.file.content.ReadAt(ctx, p, off)
}

// Periods implements [vfs.Periodic].
func (f following) Periods(off int64) []int64 { return f.file.content.Periods(off) }

var _ vfs.Periodic = following{}

// LastChange implements [store.Follower].
func (f *file) LastChange(ctx context.Context) time.Time {
	// LastChange is called often for an open file, so each call polls only a few objects.
	left, latest := 64, f.modTime
	for _, i := range rand.Perm(len(f.arrays)) {
		generation := f.arrays[i].generation
		if left > 0 {
			left -= generation.Poll(ctx, left)
		}
		// The file's time can lie in the future, so the time of the change itself might not be
		// later. Adding the time since the build always moves it forward.
		if noticed := generation.Rewrites().Noticed; !noticed.IsZero() {
			if moved := f.modTime.Add(noticed.Sub(f.built)); moved.After(latest) {
				latest = moved
			}
		}
	}
	return latest
}

// verify fails once an array was removed, shrunk or redefined, or the coordinates by which
// it was cut have moved. Reading on would turn its missing chunks into fill, or take new
// chunks for the old type or the old coordinates.
func (f *file) verify(ctx context.Context) error {
	verified := f.view.started.Add(time.Duration(f.verified.Load()))
	if verified.After(f.view.Cache.PeriodStart(f.view.TTL)) {
		return nil
	}
	now := time.Since(f.view.started)
	err := parallel.Slice(ctx, parallel.Requests, f.arrays, func(ctx context.Context, array *watchedArray) error {
		current, err := f.view.nodeAt(ctx, array.place)
		if err != nil {
			return err
		}
		if same, _ := compareMetadata(current.Node, array.node.Node); !same {
			return fmt.Errorf("the metadata of %s: %w", f.path, store.ErrChanged)
		}
		if !current.window.Continues(array.node.window) {
			return fmt.Errorf("the coordinates of %s: %w", f.path, store.ErrChanged)
		}
		return nil
	})
	if err == nil {
		f.verified.Store(int64(now))
	}
	return err
}
