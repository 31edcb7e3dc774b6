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
	"github.com/zarrfs/zarrfs/store"
)

// An origin says how an entry came to be staged.
type origin int

const (
	// written: a client of this mount wrote it.
	written origin = iota
	// replayed: it comes from the journal of a dead process, and may be old.
	replayed
	// kept: the user chose it over the store's version in a conflict.
	kept
)

// An entry is the latest change to a key, until the store has it. It holds its content.
type entry struct {
	journal.Change
	kind    kind
	origin  origin
	modTime time.Time
	// exclusive says that the key must not exist yet.
	exclusive bool
	// base, unless nil, is the stored version that a document is an edit of.
	base *store.Condition
	// shardsAnew lets a document's array get other shards, if it has no chunks yet.
	shardsAnew bool
	// version is set for metadata that is held back.
	version *version
	// splitStore is set for a chunk of an array that is split over stores: see [notice.SplitStore].
	splitStore string

	// Tree.mu guards the fields below, and Replaces and Basis.

	// tried says that storing it has begun, so that the store may hold it.
	tried bool
	// conflict is the reason why it is not stored, if it is in conflict.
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
	if e.Content == nil || e.kind == chunk && e.size() == 0 { // a shard leaves an empty chunk out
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
	// first and last are when the oldest and the newest change that the store lacks were staged.
	first, last time.Time
	// capacity is how many chunks complete a shard, if that is known.
	capacity int64
	// storedSize is the size of the shard that the store has.
	storedSize int64
	// retry is when it may be tried again after a failure.
	retry time.Time
}

// isComplete reports whether the object is a shard with all its chunks staged.
func (o *object) isComplete() bool { return o.capacity > 0 && int64(len(o.entries)) >= o.capacity }

// childCounts says, by directory and child, how many keys lie at or below that child.
type childCounts map[string]map[string]int

// count adds change to the counts of key and of the directories above it.
func (n childCounts) count(key string, change int) {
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
	if e.origin != written && e.version == nil && e.Content != nil && mayGrow(key) {
		if err := t.holdAgain(e); err != nil {
			return err
		}
	}
	if e.kind != temporary {
		if err := t.journal.Set(e.Change); err != nil {
			return err
		}
	}
	if previous := t.pending[key]; previous != nil {
		t.supersede(previous, e)
	}
	if previous := t.conflicts[e.ID]; previous != nil {
		previous.Content.Release()
		delete(t.conflicts, e.ID)
	}
	e.Content.Hold()
	t.pending[key] = e
	t.children.count(key, 1)
	switch {
	case e.version != nil:
		t.addVersion(e)
	case e.kind == temporary:
		if target, ok := renamedKey(key); ok {
			t.partials[target] = e
		}
	case e.kind != stray:
		t.addToObject(e)
	}
	return nil
}

// supersede takes previous out of the tables, as far as e will not overwrite it there.
// Tree.mu is held.
func (t *Tree) supersede(previous, e *entry) {
	if previous.ID != e.ID { // the key has become a chunk, or ceased to be one
		t.drop(previous)
		return
	}
	previous.Content.Release()
	t.children.count(string(e.Key), -1)
	switch wasHeld, isHeld := previous.version != nil, e.version != nil; {
	case wasHeld && !isHeld:
		t.dropVersions(e.Key, nil)
	case isHeld && !wasHeld:
		t.removeFromObject(previous)
	}
}

// addToObject puts e into its object, where it waits to be published. Tree.mu is held.
func (t *Tree) addToObject(e *entry) {
	o := t.objects[e.object()]
	if o == nil {
		o = &object{entries: map[string]*entry{}, first: time.Now()}
		t.objects[e.object()] = o
	}
	o.entries[string(e.Key)] = e
	o.last = time.Now()
	if isPackingKey(string(e.Key)) {
		t.packing[string(e.Key)] = true
	}
}

// unlist takes e out of pending, but not out of the journal, and reports whether it was there.
// Tree.mu is held.
func (t *Tree) unlist(e *entry) bool {
	key := string(e.Key)
	if t.pending[key] != e {
		return false
	}
	delete(t.pending, key)
	t.children.count(key, -1)
	t.removeFromObject(e)
	if e.version != nil {
		t.dropVersions(e.Key, nil)
		t.invalidateMetadata(key)
	}
	if e.kind == temporary {
		if target, _ := renamedKey(key); t.partials[target] == e {
			delete(t.partials, target)
		}
	}
	return true
}

// removeFromObject takes e out of its object. Tree.mu is held.
func (t *Tree) removeFromObject(e *entry) {
	delete(t.packing, string(e.Key))
	if o := t.objects[e.object()]; o != nil {
		delete(o.entries, string(e.Key))
		if len(o.entries) == 0 {
			delete(t.objects, e.object())
		}
	}
}

// drop takes e out of pending and of the journal, unless a later change has replaced it. Tree.mu is held.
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
			t.addToObject(e)
		}
	}
	if len(dropped) > 0 {
		t.Log.Warn("dropping temporary files that their writers never renamed", "paths", firstFew(dropped))
	}
	for f := range t.writing {
		if f.state != saved && len(f.keys) > 0 {
			t.Log.Error("the mount ended before the file was closed", "path", f.keys[0], "error", syscall.EROFS)
		}
	}
}

// firstFew lists the first keys, for a message.
func firstFew(keys []string) string {
	const most = 5
	slices.Sort(keys)
	if len(keys) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:most], ", "), len(keys)-most)
	}
	return strings.Join(keys, ", ")
}
