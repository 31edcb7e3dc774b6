package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/store"
)

// ErrObsolete is how a [Replayer] turns down a change that was made for data
// which has since been replaced.
var ErrObsolete = errors.New("the store has been replaced")

// A Replayer receives the changes of a journal that is being adopted.
type Replayer interface {
	// Take calls [Journal.Set] if it wants the change.
	Take(ctx context.Context, change Change) error
	// Finish is called once the changes that were taken are durable, and before
	// the old journal goes.
	Finish(ctx context.Context, recovery Recovery) error
}

// A Recovery is what came of adopting a journal.
type Recovery struct {
	// Damage names what was durable once, but cannot be read.
	Damage []string
	// Obsolete has the keys of the changes that were turned down.
	Obsolete []string
	// Kept is where the journal has been put aside, if there is either.
	Kept string
}

// Adopt takes over the journal of a dead owner, and copies each change that is
// whole into j. It does nothing if another process was quicker.
func (j *Journal) Adopt(ctx context.Context, found Found, replayer Replayer) (Recovery, error) {
	// The new name claims the journal, and keeps the tag by which notices know it.
	renamed := func(prefix string) string {
		return filepath.Join(filepath.Dir(found.Dir), prefix+string(owner.Self())+"-"+Tag(found.Dir))
	}
	old := &Journal{disk: j.disk, dir: renamed(dirPrefix)}
	_ = j.disk.Remove(filepath.Join(found.Dir, closedName))
	undoClaim := func() error { return nil }
	if old.dir != found.Dir {
		err := j.disk.Rename(found.Dir, old.dir)
		if errors.Is(err, fs.ErrNotExist) {
			return Recovery{}, nil
		}
		if err != nil {
			return Recovery{}, err
		}
		undoClaim = func() error { return j.disk.Rename(old.dir, found.Dir) }
	}
	old.Beat()
	recovery, err := j.copyFrom(ctx, old, replayer)
	old.Abandon()
	if err == nil {
		err = j.Sync()
	}
	if err == nil {
		err = replayer.Finish(ctx, recovery)
	}
	switch {
	case err != nil:
		return Recovery{}, errors.Join(err, undoClaim())
	case len(recovery.Damage) > 0:
		recovery.Kept = renamed(damagedPrefix)
	case len(recovery.Obsolete) > 0:
		recovery.Kept = renamed(obsoletePrefix)
	default:
		return recovery, remove(j.disk, old.dir)
	}
	if err := j.disk.Rename(old.dir, recovery.Kept); err != nil {
		return Recovery{}, err
	}
	return recovery, j.disk.SyncDir(filepath.Dir(recovery.Kept))
}

// copyFrom offers replayer the latest whole change of each ID in an old journal.
func (j *Journal) copyFrom(ctx context.Context, old *Journal, replayer Replayer) (recovery Recovery, _ error) {
	log, err := readLog(j.disk, old.dir)
	if err != nil {
		return recovery, err
	}
	if log.firstBad > 0 && log.firstBad < log.synced {
		recovery.Damage = append(recovery.Damage, fmt.Sprintf("the record at byte %d of the log", log.firstBad))
	}
	// In the order of the log, the data files are read from start to end.
	histories := slices.SortedFunc(maps.Values(log.histories), func(a, b []line) int { return cmp.Compare(a[0].offset, b[0].offset) })
	beat := time.Now()
	for _, history := range histories {
		key := string(history[0].Set.Key)
		change, damaged, err := j.latestWhole(ctx, old, history, log.synced)
		if change != nil {
			err = replayer.Take(ctx, *change)
			change.Content.Release()
		}
		switch {
		case damaged:
			recovery.Damage = append(recovery.Damage, key)
		case errors.Is(err, ErrObsolete):
			recovery.Obsolete = append(recovery.Obsolete, key)
		case err != nil:
			return recovery, err
		}
		if time.Since(beat) > BeatInterval {
			beat = time.Now()
			old.Beat()
			j.Beat()
		}
	}
	return recovery, nil
}

// latestWhole copies the last change of a history that was not interrupted, and
// returns nil if there is none. One that is incomplete although it lies in the
// synced part of the log is damaged.
func (j *Journal) latestWhole(ctx context.Context, old *Journal, history []line, synced int64) (_ *Change, damaged bool, err error) {
	for _, line := range slices.Backward(history) {
		change := *line.Set
		whole := store.ValidKey(string(change.Key))
		if whole && line.Data != nil {
			if change.Content, err = j.copyContent(ctx, old, line.Data); err != nil {
				return nil, false, err
			}
			whole = change.Content != nil
		}
		if whole {
			return &change, false, nil
		}
		if line.offset < synced {
			return nil, true, nil
		}
	}
	return nil, false, nil
}

// copyContent copies the bytes of a record from an old journal. It returns nil if the bytes are missing or not those recorded.
func (j *Journal) copyContent(ctx context.Context, old *Journal, d *data) (*Content, error) {
	end := int64(0)
	for i, e := range d.Extents {
		s, err := old.openSegment(e.File)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if e.At < end || e.Offset < 0 || e.Length <= 0 || e.Length > s.size-e.Offset || e.Length > d.Size-e.At {
			return nil, nil
		}
		d.Extents[i].segment, end = s, e.end()
	}
	c, err := j.Import(ctx, &Content{journal: old, size: max(d.Size, 0), extents: d.Extents}, max(d.Size, 0))
	if err == nil && c.crc != d.CRC {
		c.Release()
		return nil, nil
	}
	return c, err
}

func (j *Journal) openSegment(number int) (*segment, error) {
	if at := slices.IndexFunc(j.segments, func(s *segment) bool { return s.number == number }); at >= 0 {
		return j.segments[at], nil
	}
	path := segmentPath(j.dir, number)
	info, err := j.disk.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := j.disk.Open(path)
	if err != nil {
		return nil, err
	}
	s := &segment{file: file, number: number, size: info.Size()}
	j.segments = append(j.segments, s)
	return s, nil
}
