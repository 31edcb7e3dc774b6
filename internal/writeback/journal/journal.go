// Package journal keeps changes safe until they are in a store.
//
// A journal is a directory that one process owns. Bytes are appended to a few
// data files, and a log says which key they belong to. Nothing is overwritten:
// space comes back when a data file is deleted, or the log is replaced.
//
// Once an fsync has failed, the kernel may have dropped data and will not say so
// again. From then on every Sync fails, and nothing more is deleted.
package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
)

const dirPrefix = "journal-"

// A Place says where the journals of a source are kept, and what tells them from
// those of other sources there.
type Place struct {
	Dir string
	// Source names the store. Server is the endpoint of its buckets, if it has any.
	Source, Server string
}

// A Journal is safe for concurrent use.
type Journal struct {
	disk        disk
	dir         string
	place       Place
	segmentSize int64

	syncing sync.Mutex
	// moving is held for writing while bytes are moved or deleted.
	moving sync.RWMutex

	mu       sync.Mutex
	log      file
	logSize  int64
	records  int
	unsynced bool
	// stale says that the log lacks a record, so that it must be replaced.
	stale bool
	// failure is that of an fsync, after which the kernel may have dropped data.
	failure  error
	changes  map[ID]*Change
	notices  Notices
	watcher  func(hasChanges bool)
	contents map[*Content]struct{}
	segments []*segment // bytes are appended to the last
	numbered int
	size     atomic.Int64 // of the segments
}

// A segment is a data file.
type segment struct {
	file   file
	number int
	size   int64
	dirty  atomic.Bool
	// promised says that a durable record may refer to it.
	promised bool
}

func segmentPath(dir string, number int) string {
	return filepath.Join(dir, "data-"+strconv.Itoa(number))
}

// Create starts a journal for changes that will take about limit bytes at most.
// Only its owner can read it.
func Create(place Place, limit int64) (*Journal, error) { return create(systemDisk{}, place, limit) }

func create(d disk, place Place, limit int64) (_ *Journal, err error) {
	j := &Journal{
		disk: d, dir: filepath.Join(place.Dir, dirPrefix+owner.NewName()), place: place, segmentSize: max(limit/8, 1),
		changes: map[ID]*Change{}, notices: Notices{}, contents: map[*Content]struct{}{},
	}
	for range 5 { // another process may be removing the empty parent
		if err = makeDir(d, j.dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err == nil {
		err = j.replaceLog()
	}
	if err != nil {
		_ = d.Remove(j.dir)
		return nil, err
	}
	return j, nil
}

// Dir returns the journal's directory.
func (j *Journal) Dir() string { return j.dir }

// Watch calls watcher now, and whenever the journal gets its first change or
// loses its last. The call comes before Set or Done returns, and must not use
// the journal.
func (j *Journal) Watch(watcher func(hasChanges bool)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.watcher = watcher
	watcher(len(j.changes) > 0)
}

// Size returns how many bytes the data files take.
func (j *Journal) Size() int64 { return j.size.Load() }

// Set records a change, and holds its content, which must be sealed. The change
// then survives this process, and after [Journal.Sync] this machine.
func (j *Journal) Set(change Change) error {
	j.moving.RLock()
	defer j.moving.RUnlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.appendRecord(setRecord(&change)); err != nil {
		return err
	}
	change.Content.Hold()
	if previous := j.changes[change.ID]; previous != nil {
		previous.Content.Release()
	}
	if len(j.changes) == 0 && j.watcher != nil {
		j.watcher(true)
	}
	j.changes[change.ID] = &change
	return nil
}

// Done records that a change is in the store, or is no longer wanted.
func (j *Journal) Done(id ID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if change := j.changes[id]; change != nil {
		change.Content.Release()
		delete(j.changes, id)
		if j.appendRecord(record{Done: &id}) != nil {
			j.stale = true
		}
		if len(j.changes) == 0 && j.watcher != nil {
			j.watcher(false)
		}
	}
}

// appendRecord leaves what it could not finish for the next record to cover.
func (j *Journal) appendRecord(r record) error {
	line := r.appendTo(nil)
	if _, err := j.log.WriteAt(line, j.logSize); err != nil {
		return err
	}
	j.logSize += int64(len(line))
	j.records++
	j.unsynced = true
	return nil
}

func (j *Journal) appendData(p []byte, at int64) (extent, error) {
	s, offset, err := j.reserve(int64(len(p)))
	if err != nil {
		return extent{}, err
	}
	_, err = s.file.WriteAt(p, offset)
	s.dirty.Store(true)
	return extent{At: at, File: s.number, Offset: offset, Length: int64(len(p)), segment: s}, err
}

func (j *Journal) reserve(length int64) (s *segment, offset int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// Files grow with the journal, so that even one far above its limit has few.
	if last := len(j.segments) - 1; last >= 0 && j.segments[last].size < max(j.segmentSize, j.Size()/4) {
		s = j.segments[last]
	} else {
		j.numbered++
		s = &segment{number: j.numbered}
		if s.file, err = j.disk.Create(segmentPath(j.dir, s.number)); err != nil {
			return nil, 0, err
		}
		j.segments = append(j.segments, s)
	}
	s.size += length
	j.size.Add(length)
	return s, s.size - length, nil
}

// Sync makes every change so far durable.
func (j *Journal) Sync() error {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if err := j.sync(); err != nil {
		return err
	}
	if _, err := j.disk.Stat(j.dir); err != nil {
		return fmt.Errorf("the journal was deleted, or taken over by a mount that thought this one dead: %s", err) //nolint:errorlint // it must not become ENOENT
	}
	return nil
}

// sync lets writers go on meanwhile, so its mark names the length of log that
// it vouches for.
func (j *Journal) sync() error {
	j.mu.Lock()
	unsynced, logSize, segments, err := j.unsynced, j.logSize, j.segments, j.failure
	j.unsynced = false
	j.mu.Unlock()
	if err != nil || !unsynced {
		return err
	}
	if err = j.syncData(segments); err == nil {
		err = j.log.Sync()
	}
	if err != nil {
		return j.fail(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.markSynced(logSize)
	return nil
}

// fail remembers the failure of an fsync, if err is one, and returns the first
// that there has been.
func (j *Journal) fail(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure == nil {
		j.failure = err
	}
	return j.failure
}

func (j *Journal) failed() error { return j.fail(nil) }

// markSynced need not last: it only tells damage from an interrupted write.
func (j *Journal) markSynced(logSize int64) {
	unsynced := j.unsynced
	_ = j.appendRecord(record{Synced: logSize})
	j.unsynced = unsynced
}

func (j *Journal) syncData(segments []*segment) error {
	added := false
	for _, s := range segments {
		added, s.promised = added || !s.promised, true
		if s.dirty.Swap(false) {
			if err := s.file.Sync(); err != nil {
				return err
			}
		}
	}
	if added {
		return j.disk.SyncDir(j.dir)
	}
	return nil
}

// Beat shows other machines that the owner lives. It is due every [BeatInterval].
func (j *Journal) Beat() { _ = j.disk.Touch(j.dir) }

// Close deletes the journal if it has neither changes nor notices, and otherwise
// makes it durable.
func (j *Journal) Close() (err error) {
	j.mu.Lock()
	empty := len(j.changes) == 0 && len(j.notices) == 0
	j.mu.Unlock()
	if !empty {
		err = errors.Join(j.Reclaim(), j.Sync())
	}
	j.Abandon()
	if empty {
		return remove(j.disk, j.dir)
	}
	// Without this file, a replay waits for the owner's death.
	if closed, createErr := j.disk.Create(filepath.Join(j.dir, closedName)); createErr == nil {
		_ = closed.Close()
	}
	return err
}

// Abandon closes the files and leaves them as a killed process would.
func (j *Journal) Abandon() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.log != nil {
		_ = j.log.Close()
	}
	for _, s := range j.segments {
		_ = s.file.Close()
	}
}
