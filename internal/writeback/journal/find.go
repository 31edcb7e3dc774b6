package journal

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
)

const (
	// BeatInterval is how often an owner calls [Journal.Beat].
	BeatInterval = 5 * time.Second
	// Lease is the silence after which an owner that cannot be seen counts as dead.
	Lease = 2 * time.Minute

	// These start the names of journals that were put aside, and are never replayed.
	damagedPrefix  = "damaged-"
	obsoletePrefix = "obsolete-"
)

// A Found is a journal on disk.
type Found struct {
	Dir string
	// Source and Server are those of its [Place]. Version 1 has no Server.
	Source, Server string
	Owner          owner.ID
	State          owner.State
	// Keys are those of the changes that are not in the store.
	Keys    []string
	Notices Notices
	// Err says why it cannot be replayed.
	Err error
	// Damaged says that it has been replayed as far as it can be, and put aside.
	Damaged bool
	// LastBeat is the owner's last sign of life, and is zero if that cannot be seen.
	LastBeat time.Time
}

// ChangesBelow counts the changes to the keys in one directory, or to all keys
// if that is empty.
func (f Found) ChangesBelow(dir string) (count int) {
	for _, key := range f.Keys {
		if dir == "" || strings.HasPrefix(key, dir+"/") {
			count++
		}
	}
	return count
}

// Discard deletes the journal with whatever changes it holds.
func (f Found) Discard() error { return remove(systemDisk{}, f.Dir) }

// Tag returns the part of a journal's name that is unique, and that stays the
// same when the journal is taken over or put aside.
func Tag(dir string) string { return dir[strings.LastIndexByte(dir, '-')+1:] }

// OwnerOf returns the process that the name of a journal's directory stands for.
func OwnerOf(dir string) owner.ID { return owner.Of(strings.TrimPrefix(filepath.Base(dir), dirPrefix)) }

// Find returns the journals in parent, the oldest first.
func Find(parent string) ([]Found, error) { return find(systemDisk{}, parent, "") }

// Follow returns the journal that was made at dir, under whatever name it has now.
func Follow(dir string) (_ Found, exists bool) {
	if found, exists := Inspect(dir); exists {
		return found, true
	}
	all, err := find(systemDisk{}, filepath.Dir(dir), "-"+Tag(dir))
	if len(all) == 0 {
		return Found{Dir: dir, Owner: OwnerOf(dir), Err: err}, err != nil
	}
	return all[0], true
}

func find(d disk, parent, suffix string) ([]Found, error) {
	entries, err := d.ReadDir(parent)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var all []Found
	for _, entry := range entries {
		name := entry.Name()
		damaged := strings.HasPrefix(name, damagedPrefix)
		if !strings.HasSuffix(name, suffix) || !damaged && !strings.HasPrefix(name, dirPrefix) {
			continue
		}
		found, exists := inspect(d, filepath.Join(parent, name))
		if damaged {
			found.Damaged, found.State = true, owner.Dead
		}
		if exists {
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b Found) int { return a.LastBeat.Compare(b.LastBeat) })
	return all, err
}

// Inspect describes the journal at dir.
func Inspect(dir string) (_ Found, exists bool) { return inspect(systemDisk{}, dir) }

func inspect(d disk, dir string) (_ Found, exists bool) {
	found := Found{Dir: dir, Owner: OwnerOf(dir)}
	found.State = found.Owner.State()
	info, err := d.Stat(dir)
	if err != nil {
		found.Err = err
		return found, !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	found.LastBeat = info.ModTime()
	if _, err := d.Stat(filepath.Join(dir, closedName)); err == nil || found.State == owner.Unknown && time.Since(found.LastBeat) > Lease {
		found.State = owner.Dead
	}
	log, err := readLog(d, dir)
	found.Source, found.Server, found.Notices, found.Err = log.source, log.server, log.notices, err
	for id := range log.histories {
		found.Keys = append(found.Keys, string(id.Key))
	}
	return found, true
}
