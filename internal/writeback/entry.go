package writeback

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
)

// absent describes, in [journal.Change.Replaces], a key that does not exist.
const absent = "absent"

// An entry is the latest change to a key, until the store has it. It holds its
// content.
type entry struct {
	journal.Change
	kind    kind
	modTime time.Time
	// exclusive says that the key must not exist yet.
	exclusive bool
	// replayed says that the change may be old, so it must not replace what its
	// writer never saw.
	replayed bool
	// guarded says the same of a change that has waited while others could write.
	guarded bool
	// kept says that the user chose the change over the store's in a conflict.
	kept bool
	// version is set for metadata that is held back.
	version *version

	// Guarded by Tree.mu, as is Replaces.
	tried    bool // so the store may hold it
	conflict string
}

func (e *entry) size() int64 {
	if e.Content == nil {
		return 0
	}
	return e.Content.Size()
}

// sum describes what the store holds once it has the change.
func (e *entry) sum() string {
	if e.Content == nil {
		return absent
	}
	return e.Content.Info().Version
}

// An objectKey names a file in the store: a shard, or a key as it is.
type objectKey struct {
	key     string
	isShard bool
}

func (e *entry) object() objectKey {
	return objectKey{string(cmp.Or(e.Shard, e.Key)), e.Shard != ""}
}

// An object is the entries that are published together.
type object struct {
	entries map[string]*entry
	// first and last are when the changes that the store lacks began and ended.
	first, last time.Time
	// capacity is how many chunks complete a shard, and storedSize its size so far.
	capacity, storedSize int64
	retry                time.Time
}

// names counts, by directory and child, the keys at or below that child.
type names map[string]map[string]int

func (n names) count(key string, change int) {
	for ; key != ""; key = catalog.Parent(key) {
		parent, name := catalog.Parent(key), path.Base(key)
		if n[parent] == nil {
			n[parent] = map[string]int{}
		}
		n[parent][name] += change
		if n[parent][name] == 0 {
			delete(n[parent], name)
		}
		if len(n[parent]) == 0 {
			delete(n, parent)
		}
	}
}

// add makes e the pending entry of its key. Tree.mu is held.
func (t *Tree) add(e *entry) error {
	key := string(e.Key)
	if (e.replayed || e.kept) && e.version == nil && e.Content != nil && mayGrow(key) {
		if err := t.holdAgain(e); err != nil {
			return err
		}
	}
	if e.kind != temporary {
		if err := t.journal.Set(e.Change); err != nil {
			return err
		}
	}
	if previous := t.pending[key]; previous != nil && previous.ID != e.ID {
		t.drop(previous)
	} else if previous != nil {
		previous.Content.Release()
		t.names.count(key, -1)
		t.supersede(previous, e)
	}
	if previous := t.conflicts[e.ID]; previous != nil {
		previous.Content.Release()
		delete(t.conflicts, e.ID)
	}
	e.Content.Hold()
	t.pending[key] = e
	t.names.count(key, 1)
	switch {
	case e.version != nil:
		t.addVersion(e)
	case e.kind == temporary:
		if target, ok := renamedKey(key); ok {
			t.partials[target] = e
		}
	case e.kind != stray:
		t.enlist(e)
	}
	return nil
}

// supersede is for an entry that takes the place of one with its ID, of which one
// may be held back and the other not. Tree.mu is held.
func (t *Tree) supersede(previous, e *entry) {
	if previous.version != nil && e.version == nil {
		t.dropVersions(e.Key, nil)
	} else if previous.version == nil && e.version != nil {
		t.delist(previous)
	}
}

func (t *Tree) enlist(e *entry) {
	o := t.objects[e.object()]
	if o == nil {
		o = &object{entries: map[string]*entry{}, first: time.Now()}
		t.objects[e.object()] = o
	}
	o.entries[string(e.Key)], o.last = e, time.Now()
}

// unlist stops e being pending, and reports whether it was. Tree.mu is held.
func (t *Tree) unlist(e *entry) bool {
	key := string(e.Key)
	if t.pending[key] != e {
		return false
	}
	delete(t.pending, key)
	t.names.count(key, -1)
	t.delist(e)
	if e.version != nil {
		t.dropVersions(e.Key, nil)
		t.documentChanged(key)
	}
	if e.kind == temporary {
		if target, _ := renamedKey(key); t.partials[target] == e {
			delete(t.partials, target)
		}
	}
	return true
}

// delist takes e out of its object. Tree.mu is held.
func (t *Tree) delist(e *entry) {
	if o := t.objects[e.object()]; o != nil {
		delete(o.entries, string(e.Key))
		if len(o.entries) == 0 {
			delete(t.objects, e.object())
		}
	}
}

// drop forgets e, unless a later change has replaced it. Tree.mu is held.
func (t *Tree) drop(e *entry) {
	if t.unlist(e) {
		t.journal.Done(e.ID)
		e.Content.Release()
	}
}

// settleUnrenamed deals with the files that were never renamed.
func (t *Tree) settleUnrenamed() {
	t.mu.Lock()
	defer t.mu.Unlock()
	var dropped []string
	for key, e := range t.pending {
		switch e.kind {
		case temporary:
			dropped = append(dropped, key)
			t.drop(e)
		case stray:
			t.Log.Warn("storing a file that is no chunk beside the shards, where only the store view shows it", "path", key)
			t.enlist(e)
		}
	}
	if len(dropped) > 0 {
		t.Log.Warn("dropping temporary files that their writers never renamed", "paths", few(dropped))
	}
	for f := range t.writing {
		if f.unsaved && len(f.keys) > 0 {
			t.Log.Error("the mount ended before the file was closed", "path", f.keys[0], "error", syscall.EROFS)
		}
	}
}

// few lists the first keys.
func few(keys []string) string {
	const most = 5
	slices.Sort(keys)
	if len(keys) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:most], ", "), len(keys)-most)
	}
	return strings.Join(keys, ", ")
}
