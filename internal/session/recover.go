package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
)

// inherited returns the journals that were made for this very source, wherever
// they are kept.
func (t *Tree) inherited(known []*knownJournal) (journals []*knownJournal) {
	origin := t.origin("")
	for _, k := range known {
		if k.reachable && k.Err == nil && k.origin.SameStore(origin) {
			journals = append(journals, k)
		}
	}
	return journals
}

// othersWaiting returns the journals that are waiting, apart from the stage's own.
func (t *Tree) othersWaiting(ctx context.Context, limit searchLimit) []*knownJournal {
	known, _ := t.findJournals(ctx, limit) // a store that fails says so when it is written
	return slices.DeleteFunc(known, func(k *knownJournal) bool { return !k.isWaiting() || k.tag == journal.Tag(t.Stage.Journal()) })
}

// startStageForMount is [Tree.startStage], and also replays the journals of sources
// that overlap this one. It fails if the source then still lacks the changes of a dead
// mount: users would assume that those had been replayed, and their own writes would
// turn them into conflicts.
func (t *Tree) startStageForMount(ctx context.Context) error {
	known, _ := t.findJournals(ctx, forWriters)
	for _, k := range known {
		if !t.mayReplayElsewhere(k) {
			continue
		}
		if err := t.replayElsewhere(ctx, k); err != nil {
			t.Options.Log.Error("replaying the journal of an overlapping source failed", "path", k.Dir, "error", err)
		}
	}
	if err := t.startStage(ctx, known); err != nil || len(known) == 0 {
		return err
	}
	var abandoned []string
	for _, k := range t.othersWaiting(ctx, forWriters) {
		if k.State == owner.Dead || k.Owner == "" {
			abandoned = append(abandoned, t.describe(k))
		} else {
			t.Options.Log.WarnVerbatim(t.describe(k))
		}
	}
	if len(abandoned) == 0 {
		return nil
	}
	refusal := fmt.Errorf("--rw: the source is not up to date, and this mount cannot make it so: %s", strings.Join(abandoned, "\n"))
	return errors.Join(refusal, t.Stage.Close())
}

// mayReplayElsewhere reports whether a dead mount's journal is for another source,
// such as the directory around this one, that is safe to open although the user did
// not name it. Anyone who may write the store can forge a notice, so the journal must
// be this user's own and must itself name that source.
func (t *Tree) mayReplayElsewhere(k *knownJournal) bool {
	own := t.origin("")
	if k.changes == 0 || k.Damaged || k.State != owner.Dead || k.origin.SameStore(own) || k.origin.Server != own.Server {
		return false
	}
	info, err := os.Lstat(k.Dir)
	isOwn := err == nil && info.IsDir() && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
	return isOwn && originOf(k.Found, k.origin).SameStore(k.origin)
}

// replayElsewhere opens the source that a journal was made for, and replays it there.
func (t *Tree) replayElsewhere(ctx context.Context, k *knownJournal) error {
	options := Options{
		Source: string(k.origin.Source), View: ChunksView, Writing: &Writing{}, StageDir: filepath.Dir(k.Dir),
		Cache: t.Options.Cache, Remote: t.Options.Remote, Log: t.Options.Log,
	}
	options.Cache.Dir, options.Remote.CacheLocal = "", false // this tree has the disk cache open
	if k.origin.View == StoreView {
		options.View = StoreView
	}
	for _, attached := range k.origin.Attach {
		options.Attach = append(options.Attach, string(attached))
	}
	other, err := Open(ctx, options)
	if err != nil {
		return err
	}
	defer other.Close()
	if err := other.startStage(ctx, []*knownJournal{k}); err != nil {
		return err
	}
	return other.Stage.Close()
}

// Replay stores the changes that dead mounts of the source have left, as a
// writable mount would. The tree was opened for writing.
func (t *Tree) Replay(ctx context.Context, conflicts vfs.Resolution) error {
	known, err := t.findJournals(ctx, everywhere)
	if err != nil {
		return err
	}
	for _, k := range t.inherited(known) {
		if err := t.awaitLease(ctx, k); err != nil {
			return err
		}
	}
	if err := t.startStage(ctx, known); err != nil {
		return err
	}
	err = t.Stage.Publish(ctx, conflicts)
	if errors.As(err, new(vfs.Conflicts)) {
		err = fmt.Errorf("%w\nOr run this command again with --keep store or --keep staged", err)
	}
	closeErr := t.Stage.Close() // which publishes again, and would repeat a failure
	if err := cmp.Or(err, closeErr); err != nil {
		return err
	}
	return t.checkReplayed(ctx)
}

// checkReplayed fails if a replay left changes out, or could do nothing about
// the journals that are waiting.
func (t *Tree) checkReplayed(ctx context.Context) error {
	recoveries, others := t.Stage.Recoveries(), t.othersWaiting(ctx, everywhere)
	for _, recovery := range recoveries {
		if len(recovery.Obsolete) > 0 {
			return fmt.Errorf("%d changes were not replayed, because their data has been replaced or they were discarded; they are kept in %s",
				len(recovery.Obsolete), recovery.Kept)
		}
	}
	waiting := t.describeWaiting(others)
	damaged := slices.ContainsFunc(others, func(k *knownJournal) bool { return k.Damaged })
	if damaged || len(waiting) > 0 && len(recoveries) == 0 {
		return fmt.Errorf("the source is still not up to date: %s", strings.Join(waiting, "\n"))
	}
	for _, warning := range waiting {
		t.Options.Log.WarnVerbatim(warning)
	}
	return nil
}

// awaitLease waits until it is clear whether an owner that cannot be seen has died.
func (t *Tree) awaitLease(ctx context.Context, k *knownJournal) error {
	if k.State == owner.Unknown {
		t.Options.Log.Info("waiting for a sign of life from the journal's owner", "path", k.Dir, "limit", journal.Lease)
	}
	found := k.Found
	for found.State == owner.Unknown && found.LastBeat.Equal(k.LastBeat) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
		found, _ = journal.Inspect(k.Dir)
	}
	return nil
}

// Discard gives up the changes of the journal with that tag: it removes the
// journal's notices, after which it is never replayed.
func (t *Tree) Discard(ctx context.Context, tag string) error {
	known, err := t.findJournals(ctx, everywhere)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(known, func(k *knownJournal) bool { return k.tag == tag })
	if at < 0 {
		return fmt.Errorf("%s knows of no journal %q; `zarrfs check` names those that are waiting", t.Name(), tag)
	}
	k := known[at]
	if k.State == owner.Alive {
		return fmt.Errorf("the mount that writes the journal %s is running; sync or unmount it instead", k.Dir)
	}
	notices, err := t.allNotices(ctx, k)
	if err != nil {
		return err
	}
	// The notice at the top is removed last, so that an interrupted command can be run
	// again.
	for _, posted := range slices.Backward(notices) {
		if err := posted.board.Remove(ctx, tag); err != nil {
			return fmt.Errorf("cannot remove the notice in %s: %w", posted.dir, err)
		}
	}
	// A copy of a store has the notices of the original, which may still want the journal.
	isOurs := len(k.notices) == 0 || k.Damaged || k.origin.SameStore(t.origin(""))
	if !k.reachable || !isOurs || errors.Is(k.Err, fs.ErrPermission) {
		return nil
	}
	if err := k.Discard(); err != nil {
		return err
	}
	if parent := filepath.Dir(k.Dir); filepath.Base(parent) == notice.Folder {
		_ = os.Remove(parent) // unless it holds more
	}
	return nil
}

// allNotices adds to a journal's notices those in the stores around the source.
func (t *Tree) allNotices(ctx context.Context, k *knownJournal) ([]postedNotice, error) {
	s := &journalSearch{tree: t, byTag: map[string]*knownJournal{k.tag: {}}}
	inSource := map[location.Location]bool{}
	for _, posted := range k.notices {
		inSource[posted.dir] = true
	}
	for _, posted := range k.notices {
		top := posted.dir
		for parent := top.Join(".."); parent != top && !inSource[parent] && t.hasNotice(ctx, parent, k.tag); parent = top.Join("..") {
			top = parent
		}
		if top == posted.dir {
			continue
		}
		if err := s.searchBelow(ctx, top, 0); err != nil {
			return nil, err
		}
	}
	return slices.Concat(k.notices, s.byTag[k.tag].notices), nil
}

func (t *Tree) hasNotice(ctx context.Context, at location.Location, tag string) bool {
	dir := t.openForNotices(at)
	if dir == nil {
		return false
	}
	board, err := notice.BoardOf(ctx, dir, "")
	if err != nil {
		return false
	}
	present, _ := board.Has(ctx, tag) // what cannot be read cannot be removed either
	return present
}
