package shards

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// DefaultDeleteGrace is far more than the two requests take that follow the
// emptying of a shard.
const DefaultDeleteGrace = 3 * time.Second

// An Updater changes the stored shards of one array while other writers do too.
// Every change is conditional on the version that it started from. If another
// writer came first, it fails with [store.ErrConflict] or [store.ErrChanged] and
// can be made again.
//
// A shard that loses its last chunk is deleted. Many servers ignore the condition
// of a delete, which could then take another writer's new chunk with it. So the
// shard is first replaced by an empty one, and a writer that finds an empty shard
// gives it time to go before writing there.
type Updater struct {
	// Dir is the array's directory.
	Dir    store.Dir
	Array  *meta.Array
	Packer Packer
	// ExactDeletes says that the store is known to enforce the condition of a
	// delete, so that a shard need not be emptied first.
	ExactDeletes bool
	// DeleteGrace is how long an empty shard is given. Zero means [DefaultDeleteGrace].
	DeleteGrace time.Duration
}

// An Update is a change to some of the chunks of one shard.
type Update struct {
	// Shard is the version that the update starts from.
	*Shard
	updater  Updater
	position []int64
}

// Begin reads the index of the shard at position, never from a cache.
func (u Updater) Begin(ctx context.Context, position []int64) (*Update, error) {
	if u.Array.IsRectilinear() { // the packer's layout fits only the largest shard
		return nil, errors.New("the shards of a rectilinear chunk grid cannot be written")
	}
	reader := NewReader(u.Dir, u.Array, u.Packer.Layout, u.Packer.Cache, 0)
	update := &Update{updater: u, position: position}
	err := u.awaitDeletion(ctx, func() (_ store.File, err error) {
		defer reader.Forget(position)
		if update.Shard, err = reader.Shard(ctx, position); err != nil {
			return nil, err
		}
		return update.Object, nil
	})
	if err != nil {
		return nil, err
	}
	return update, nil
}

// Commit stores the shard with some chunks replaced, and reports whether that
// removed it. For each chunk, replace says whether it changes and where its new
// bytes lie. An extent of no bytes deletes the chunk.
//
// All other chunks keep their stored bytes. That includes those beyond the
// array's shape, which another writer may have extended.
func (u *Update) Commit(ctx context.Context, replace func(chunk []int64) (_ Extent, replaced bool, _ error)) (removed bool, _ error) {
	packer := u.updater.Packer
	changed, damaged := false, u.Damage() != nil
	wholeShard := grid.Cell(u.position, packer.Layout.ChunksPerShard())
	packing, err := packer.Gather(wholeShard, func(chunk []int64) (Extent, bool, error) {
		extent, replaced, err := replace(chunk)
		switch {
		case err != nil:
			return Extent{}, false, err
		case replaced:
			changed = true
			return extent, extent.Length > 0, nil
		case damaged && !grid.Within(chunk, u.reader.ChunkCounts()):
			return Extent{}, false, nil // so that writing every chunk of the array mends a shard
		}
		return u.Find(ctx, chunk)
	})
	if err != nil || !changed {
		return false, err
	}
	if packing.Empty() {
		err := u.updater.Remove(ctx, u.position, u.Object)
		return err == nil, err
	}
	return false, store.Put(ctx, u.updater.Dir, u.Key, store.Unchanged(u.Object), func(w io.Writer) error {
		return packing.Write(ctx, w)
	})
}

// Current returns the shard at position, or nil if there is none. It is for a
// writer that replaces every chunk, and so needs only the version.
func (u Updater) Current(ctx context.Context, position []int64) (stored store.File, err error) {
	err = u.awaitDeletion(ctx, func() (_ store.File, err error) {
		stored, err = store.Current(ctx, u.Dir, u.Array.Keys.Format(position))
		return stored, err
	})
	return stored, err
}

// Remove deletes the shard at position if it is still the version in stored. With a
// nil stored there is nothing to delete.
func (u Updater) Remove(ctx context.Context, position []int64, stored store.File) error {
	if stored == nil {
		return nil
	}
	key := u.Array.Keys.Format(position)
	if u.ExactDeletes {
		return store.Delete(ctx, u.Dir, key, store.Unchanged(stored))
	}
	empty, err := u.emptyShard()
	if err != nil {
		return err
	}
	if err := store.PutBytes(ctx, u.Dir, key, store.Unchanged(stored), empty); err != nil {
		return err
	}
	emptied, data, err := store.Fetch(ctx, u.Dir, key, store.Range{Length: int64(len(empty)) + 1})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil || !bytes.Equal(data, empty) {
		return err
	}
	if err := store.Delete(ctx, u.Dir, key, store.Unchanged(emptied)); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // the chunks are gone, and another writer has added its own since
}

// awaitDeletion calls look until it finds anything but an empty shard. After the
// grace period it stops waiting, since the writer who emptied it must have died.
func (u Updater) awaitDeletion(ctx context.Context, look func() (store.File, error)) error {
	const pause = 50 * time.Millisecond
	stored, err := look()
	if u.ExactDeletes || stored == nil || err != nil {
		return err
	}
	empty, err := u.emptyShard()
	deadline := time.Now().Add(cmp.Or(u.DeleteGrace, DefaultDeleteGrace))
	// Under a compressor, another shard can have that size too. It then waits needlessly.
	for err == nil && stored != nil && stored.Info().Size == int64(len(empty)) && time.Now().Before(deadline) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		stored, err = look()
	}
	return err
}

func (u Updater) emptyShard() ([]byte, error) {
	var empty bytes.Buffer
	writer, err := u.Packer.NewWriter(&empty)
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	err = writer.Finish()
	return empty.Bytes(), err
}
