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

const (
	dirPrefix = "journal-"
	// segmentsAtLimit is into how many segments a journal's limit is divided.
	segmentsAtLimit = 8
)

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

	// The package comment says what these locks are for.
	syncMu    sync.Mutex
	extentsMu sync.RWMutex

	mu      sync.Mutex // guards the fields below
	log     file
	logSize int64
	records int
	// unsynced says that records have been appended since the last sync began.
	unsynced bool
	// logIncomplete says that a record could not be appended, so that the log must be replaced.
	logIncomplete bool
	// syncErr is the first failure of an fsync. It is never cleared.
	syncErr     error
	changes     map[ID]*Change
	notices     Notices
	watcher     func(hasChanges bool)
	contents    map[*Content]struct{}
	segments    []*segment // bytes are appended to the last
	lastSegment int        // the highest number that a segment has had

	size atomic.Int64 // of all segments
}

// A segment is a data file.
type segment struct {
	file   file
	number int
	size   int64
	// dirty says that bytes have been written since the file was last synced.
	dirty atomic.Bool
	// referenced says that a durable record may refer to it.
	referenced bool
}

func segmentPath(dir string, number int) string {
	return filepath.Join(dir, "data-"+strconv.Itoa(number))
}

// Create starts a journal for changes that will take about limit bytes at most.
// Only its owner can read it.
func Create(place Place, limit int64) (*Journal, error) { return create(systemDisk{}, place, limit) }

func create(d disk, place Place, limit int64) (_ *Journal, err error) {
	j := &Journal{
		disk: d, dir: filepath.Join(place.Dir, dirPrefix+owner.NewName()), place: place, segmentSize: max(limit/segmentsAtLimit, 1),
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
	j.extentsMu.RLock()
	defer j.extentsMu.RUnlock()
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
	change := j.changes[id]
	if change == nil {
		return
	}
	change.Content.Release()
	delete(j.changes, id)
	if j.appendRecord(record{Done: &id}) != nil {
		j.logIncomplete = true
	}
	if len(j.changes) == 0 && j.watcher != nil {
		j.watcher(false)
	}
}

// appendRecord adds a line to the log. If only a part of it can be written, the next
// record overwrites that part. Journal.mu is held.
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

// appendData writes p to a segment, as the bytes of a content from position at on.
func (j *Journal) appendData(p []byte, at int64) (extent, error) {
	s, offset, err := j.reserve(int64(len(p)))
	if err != nil {
		return extent{}, err
	}
	_, err = s.file.WriteAt(p, offset)
	s.dirty.Store(true)
	return extent{At: at, File: s.number, Offset: offset, Length: int64(len(p)), segment: s}, err
}

// reserve sets length bytes aside at the end of the last segment, or in a new one.
func (j *Journal) reserve(length int64) (s *segment, offset int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	// Files grow with the journal, so that even one far above its limit has few.
	if last := len(j.segments) - 1; last >= 0 && j.segments[last].size < max(j.segmentSize, j.Size()/4) {
		s = j.segments[last]
	} else {
		j.lastSegment++
		s = &segment{number: j.lastSegment}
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
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	if err := j.sync(); err != nil {
		return err
	}
	if _, err := j.disk.Stat(j.dir); err != nil {
		return fmt.Errorf("the journal was deleted, or taken over by a mount that thought this one dead: %s", err) //nolint:errorlint // it must not become ENOENT
	}
	return nil
}

// sync syncs the segments and the log. Writers go on meanwhile, so its mark covers
// only the log as it was at the start. Journal.syncMu is held.
func (j *Journal) sync() error {
	j.mu.Lock()
	unsynced, logSize, segments, err := j.unsynced, j.logSize, j.segments, j.syncErr
	j.unsynced = false
	j.mu.Unlock()
	if err != nil || !unsynced {
		return err
	}
	if err := j.syncDataAndLog(segments); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.markSynced(logSize)
	return nil
}

// syncDataAndLog syncs some segments, and then the log that refers to them.
func (j *Journal) syncDataAndLog(segments []*segment) error {
	if err := j.syncData(segments); err != nil {
		return j.noteSyncResult(err)
	}
	return j.noteSyncResult(j.log.Sync())
}

// noteSyncResult takes the result of an fsync, and returns the first failure that
// there has been.
func (j *Journal) noteSyncResult(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.syncErr == nil {
		j.syncErr = err
	}
	return j.syncErr
}

// syncFailure returns the first failure of an fsync, or nil.
func (j *Journal) syncFailure() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.syncErr
}

// markSynced records how much of the log is durable. The mark itself need not be: it
// only tells damage from an interrupted write. Journal.mu is held.
func (j *Journal) markSynced(logSize int64) {
	unsynced := j.unsynced
	_ = j.appendRecord(record{Synced: logSize})
	j.unsynced = unsynced
}

// syncData syncs segments, and their names if any is new.
func (j *Journal) syncData(segments []*segment) error {
	added := false
	for _, s := range segments {
		if !s.referenced {
			s.referenced = true
			added = true
		}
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
func (j *Journal) Close() error {
	j.mu.Lock()
	empty := len(j.changes) == 0 && len(j.notices) == 0
	j.mu.Unlock()
	if empty {
		j.Abandon()
		return remove(j.disk, j.dir)
	}
	err := errors.Join(j.Reclaim(), j.Sync())
	j.Abandon()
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
