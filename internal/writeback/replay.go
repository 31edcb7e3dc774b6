package writeback

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
)

// Folder is where a local store keeps its journals, unless it is told otherwise.
const Folder = notice.Folder

// A Place says where the journals of a source are.
type Place = journal.Place

func (t *Tree) journalIsInStore() bool { return filepath.Base(t.Place.Dir) == Folder }

// Recoveries returns what came of each journal that has been replayed.
func (t *Tree) Recoveries() []journal.Recovery {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.recoveries)
}

// journalsOfSource returns the other journals that were, or may have been, made
// for this source on this server, the oldest first.
func (t *Tree) journalsOfSource() ([]journal.Found, error) {
	all, err := journal.Find(t.Place.Dir)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(found journal.Found) bool {
		otherSource := found.Source != "" && found.Source != t.Place.Source
		otherServer := found.Server != "" && found.Server != t.Place.Server
		return otherSource || otherServer || found.Dir == t.Journal()
	})
	for _, dir := range t.Inherited {
		listed := slices.ContainsFunc(all, func(found journal.Found) bool { return journal.Tag(found.Dir) == journal.Tag(dir) })
		if found, exists := journal.Follow(dir); exists && !listed {
			all = append(all, found)
		}
	}
	slices.SortStableFunc(all, func(a, b journal.Found) int { return a.LastBeat.Compare(b.LastBeat) })
	return all, nil
}

// replay adopts and publishes the journals of dead owners. It reports whether
// there are others whose owners may yet turn out to be dead.
func (t *Tree) replay(ctx context.Context) (undecided bool, err error) {
	all, err := t.journalsOfSource()
	if err != nil {
		return false, err
	}
	for _, found := range all {
		switch {
		case found.Damaged:
		case errors.Is(found.Err, fs.ErrPermission): // another user's, which has notices if it matters
		case found.State != owner.Dead:
			undecided = undecided || found.State == owner.Unknown
		case found.Err != nil && t.journalIsInStore():
			return false, fmt.Errorf("cannot replay the journal %s: %w", found.Dir, found.Err)
		case found.Err != nil:
			t.Log.Warn("a journal that may be for this source cannot be replayed", "path", found.Dir, "error", found.Err)
		default:
			if err := t.adopt(ctx, found); err != nil {
				return false, fmt.Errorf("replaying the journal %s: %w", found.Dir, err)
			}
		}
	}
	return undecided, nil
}

// An adoption is the [journal.Replayer] for one journal.
type adoption struct {
	tree  *Tree
	found journal.Found
	// bindings caches [adoption.bindingOf], by the directory of the notice.
	bindings map[string]binding
	// dirs are those of the objects that the changes go to.
	dirs map[string]bool
}

// A binding is what the notice of a change says of the data that it was made for.
type binding int

const (
	// inPlace: the notice is where it was posted, or the change never had one.
	inPlace binding = iota
	// relocated: the store has been moved or copied, which may have changed all its times.
	relocated
	// obsolete: the notice has gone, and so has the data.
	obsolete
)

func (a *adoption) bindingOf(ctx context.Context, change journal.Change) (binding, error) {
	dir, hasNotice := a.found.Notices.NearestPosted(string(change.Key))
	if !hasNotice {
		return inPlace, nil
	}
	if known, ok := a.bindings[dir]; ok {
		return known, nil
	}
	board, err := notice.BoardOf(ctx, a.tree.Source, dir)
	if err != nil {
		return 0, store.Required(err)
	}
	posted, err := board.Read(ctx, journal.Tag(a.found.Dir))
	switch {
	case errors.Is(err, store.ErrNotFound):
		a.bindings[dir] = obsolete
	case err != nil:
		return 0, err
	case posted.Err == nil && !posted.SameStore(a.tree.Origin):
		a.bindings[dir] = relocated
	default:
		a.bindings[dir] = inPlace
	}
	return a.bindings[dir], nil
}

// Take implements [journal.Replayer].
func (a *adoption) Take(ctx context.Context, change journal.Change) error {
	switch bound, err := a.bindingOf(ctx, change); {
	case err != nil:
		return err
	case bound == obsolete:
		return journal.ErrObsolete
	case bound == relocated:
		change.Basis = journal.Basis{}
	}
	if change.Shard == "" && change.Content == nil {
		return nil // only the deletion of a chunk is ever staged
	}
	e := &entry{Change: change, origin: replayed, modTime: time.Now()}
	if change.Shard != "" {
		e.kind = chunk
		e.splitStore, _ = a.tree.splitStoreOf(ctx, e.object()) // an array that cannot be read is a conflict later
	}
	a.dirs[catalog.Parent(e.object().key)] = true
	t := a.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if newer := t.pending[string(e.Key)]; newer != nil && newer.origin != replayed {
		return nil
	}
	return t.add(e)
}

// Finish replaces the old journal's notices with those of the new. A damaged
// journal keeps its own, since the store goes on lacking changes.
func (a *adoption) Finish(ctx context.Context, recovery journal.Recovery) error {
	if err := a.tree.announceAll(ctx); err != nil {
		return err
	}
	if len(recovery.Damage) > 0 {
		return nil
	}
	for dir := range a.found.Notices {
		if err := a.tree.removeNotice(ctx, dir, a.found.Dir); err != nil {
			return err
		}
	}
	return nil
}

// adopt takes over the changes of one journal, and stores them.
func (t *Tree) adopt(ctx context.Context, found journal.Found) error {
	a := &adoption{tree: t, found: found, bindings: map[string]binding{}, dirs: map[string]bool{}}
	recovery, err := t.journal.Adopt(ctx, found, a)
	if err != nil {
		return err
	}
	if len(recovery.Damage) > 0 {
		t.Log.Error("part of a journal is damaged, and was not replayed", "path", recovery.Kept, "error", firstFew(recovery.Damage))
	}
	if len(recovery.Obsolete) > 0 {
		t.Log.Warn("changes in a journal were not replayed, because their data has been replaced or they were discarded; "+
			"delete the journal if they are not needed", "path", recovery.Kept, "keys", firstFew(recovery.Obsolete))
	}
	if len(found.Keys) > 0 || recovery.Kept != "" {
		t.mu.Lock()
		t.recoveries = append(t.recoveries, recovery)
		t.mu.Unlock()
	}
	for dir := range a.dirs {
		if writer, inner, _ := vfs.DirWriterFor(ctx, t.Source, dir); writer != nil {
			writer.Tidy(ctx, inner, []string{string(found.Owner)})
		}
	}
	if len(a.dirs) == 0 {
		return nil
	}
	t.Log.Info("replaying a journal", "path", found.Dir, "changes", len(found.Keys))
	// After a failure the chunks view can show what is staged, but the store view cannot.
	err = t.publishBelow(ctx, "")
	if err != nil && t.Chunks != nil {
		t.Log.Error("what is staged stays in the journal for now", "error", err)
		return ctx.Err()
	}
	return err
}
