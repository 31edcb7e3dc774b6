package transcode

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// findKept lists what an interrupted run has left of the share, and deletes it
// if the source has changed since.
func (j *job) findKept(ctx context.Context) error {
	if j.Begun.IsZero() {
		return nil
	}
	kept, counts := set{}, j.targetGrid()
	for stored, err := range catalog.StoredKeys(ctx, j.dest, j.target) {
		if err != nil {
			return err
		} else if len(stored.Index) == len(counts) && stored.Key == j.target.Keys.Format(stored.Index) && j.owns(stored.Index) {
			kept.add(grid.Ravel(stored.Index, counts))
		}
	}
	if len(kept) == 0 {
		return nil
	}
	held, err := j.checkNoneNewer(ctx)
	if err == nil {
		err = j.checkNoneDeleted(ctx, kept, held)
	}
	j.kept = kept
	if !errors.Is(err, store.ErrChanged) {
		return err
	}
	j.kept = nil
	return parallel.Each(ctx, parallel.Requests, kept.cells(counts), func(ctx context.Context, cell []int64) error {
		return store.Delete(ctx, j.dest, j.target.Keys.Format(cell), store.Condition{})
	})
}

func (j *job) owns(cell []int64) bool {
	return slices.ContainsFunc(j.share, func(objects grid.Box) bool { return objects.Contains(grid.Single(cell)) })
}

// checkNoneNewer returns the source's objects that the share needs, or
// [store.ErrChanged] if one is newer than the interrupted run.
func (j *job) checkNoneNewer(ctx context.Context) (set, error) {
	// If the array was moved away and back during the run, its chunks may have been taken
	// for absent.
	if moved, err := lastMove(ctx, j.root, j.path); err != nil {
		return nil, store.Required(err)
	} else if moved.After(j.Begun) {
		return nil, store.ErrChanged
	}
	held, counts := set{}, j.sourceGrid()
	var mu sync.Mutex
	for _, objects := range j.share {
		cells := j.sourceObjects(objects).Cloned()
		if j.present != nil {
			cells = j.present.cells(counts)
		}
		err := parallel.Each(ctx, parallel.Requests, cells, func(ctx context.Context, cell []int64) error {
			switch file, err := store.Stat(ctx, j.dir, j.source.Keys.Format(cell)); {
			case errors.Is(err, store.ErrNotFound):
				return nil
			case err != nil:
				return err
			case changedAfter(file, j.Begun):
				return store.ErrChanged
			}
			mu.Lock()
			defer mu.Unlock()
			held.add(grid.Ravel(cell, counts))
			return nil
		})
		if err != nil || j.present != nil {
			return held, err
		}
	}
	return held, nil
}

// changedAfter reports whether a file changed after then. It checks the change time
// too, since "cp -p" and rsync restore the modification time.
func changedAfter(file store.File, then time.Time) bool {
	info := file.Info()
	return info.ModTime.After(then) || info.ChangeTime.After(then)
}

// checkNoneDeleted returns [store.ErrChanged] if a kept object has anything but
// fill where the source holds no object.
func (j *job) checkNoneDeleted(ctx context.Context, kept, held set) error {
	written, err := engine.Open(j.dest, j.target, engine.Options{Cache: j.Cache, TTL: ttl})
	if err != nil {
		return err
	}
	chunks := func(yield func(grid.Box) bool) {
		for cell := range kept.cells(j.targetGrid()) {
			object := j.target.Grid().Clipped(cell)
			for chunk := range object.Chunks(j.chunks).Points() {
				if !yield(grid.Cell(chunk, j.chunks).Intersect(object)) {
					return
				}
			}
		}
	}
	p, each := &pass{job: j}, j.clipped(j.chunks)+written.ReadOnceRoom()
	return parallel.Each(ctx, j.workers(each), chunks, func(ctx context.Context, chunk grid.Box) error {
		gaps := slices.Collect(j.gaps(chunk, held))
		if len(gaps) == 0 {
			return nil
		}
		unreserve, err := j.reserve(ctx, each)
		if err != nil {
			return err
		}
		defer unreserve()
		values, release := p.borrow(chunk)
		defer release()
		if err := written.ReadOnce(ctx, values, chunk); err != nil {
			return errors.Join(store.ErrChanged, err) // what cannot be read is not kept either
		}
		if slices.ContainsFunc(gaps, func(gap grid.Box) bool { return !j.isSourceFill(values, chunk, gap) }) {
			return store.ErrChanged
		}
		return nil
	})
}

// gaps yields the parts of a box of the target for which the source holds no object.
func (j *job) gaps(box grid.Box, held set) iter.Seq[grid.Box] {
	return func(yield func(grid.Box) bool) {
		counts := j.sourceGrid()
		for cell := range j.source.Grid().Chunks(box.Shift(j.window.Start)).Points() {
			if !held.has(grid.Ravel(cell, counts)) && !yield(j.source.Grid().Cell(cell).RelativeTo(j.window.Start).Intersect(box)) {
				return
			}
		}
	}
}

// isSourceFill reports whether values, which span box, hold only the source's fill
// value within part.
func (j *job) isSourceFill(values engine.Values, box, part grid.Box) bool {
	if size := j.target.Type.Size; size > 0 {
		if part.Len() == box.Len() {
			return strided.Repeats(values.Bytes, j.source.Fill)
		}
		dense := make([]byte, j.bytes(part.Len()))
		strided.Copy(strided.Dense(dense, part, size), strided.Dense(values.Bytes, box, size), part, size)
		return strided.Repeats(dense, j.source.Fill)
	}
	at := strided.Dense(nil, box, 1)
	for index := range part.Points() {
		if !bytes.Equal(values.Elements[at.At(index)], j.source.Fill) {
			return false
		}
	}
	return true
}
