package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// noticeInterval is how often notices that are no longer needed are withdrawn.
	noticeInterval = 2 * time.Second
	// noticeWidth is how many notices are renewed or withdrawn at once.
	noticeWidth = 8
)

// notices keeps the store's notices in step with what is staged: see package notice.
//
// A change is staged first and announced next, before its writer gets an answer.
// A withdrawal decides under Tree.mu which notices are unneeded. So it either sees
// the change, or the announcement comes after it and posts them again.
type notices struct {
	// busy is held while notices are posted or withdrawn. It comes before Tree.mu.
	busy sync.Mutex
	// announced says, for each directory with a staged change, whether its notices
	// are in the store. False means that posting them failed. Tree.mu guards it.
	announced map[string]bool
}

// directoryOf returns the directory that a change is announced for.
func directoryOf(e *entry) string {
	if e.kind == chunk {
		return string(e.Array)
	}
	return catalog.Parent(string(e.Key))
}

// announce makes the store say that it lacks the change to key, if it still does.
// A failing store is no reason to refuse what can be staged, so a failure is left
// to the background, and fails [Tree.sync] until it has been made good.
func (t *Tree) announce(ctx context.Context, key string) {
	t.mu.Lock()
	e := t.pending[key]
	needed := e != nil && e.kind != temporary
	if needed {
		_, tried := t.notices.announced[directoryOf(e)]
		needed = !tried
	}
	t.mu.Unlock()
	if !needed {
		return
	}
	if err := t.announceDir(ctx, directoryOf(e)); err != nil {
		t.Log.Error("a change is staged, but other machines cannot tell yet", "path", key, "error", err)
	}
}

// sync makes every change so far survive a crash of the machine, and be noticed.
func (t *Tree) sync(ctx context.Context) error {
	return errors.Join(t.announceFailed(ctx), t.journal.Sync())
}

// announceFailed tries again where announcing has failed.
func (t *Tree) announceFailed(ctx context.Context) error {
	t.mu.Lock()
	var failed []string
	for dir, announced := range t.notices.announced {
		if !announced {
			failed = append(failed, dir)
		}
	}
	if len(failed) > 0 {
		staged := t.stagedDirectories()
		failed = slices.DeleteFunc(failed, func(dir string) bool { return !staged[dir] })
	}
	t.mu.Unlock()
	return t.announceDirs(ctx, failed)
}

// announceAll announces every change that is staged.
func (t *Tree) announceAll(ctx context.Context) error {
	t.mu.Lock()
	staged := t.stagedDirectories()
	t.mu.Unlock()
	return t.announceDirs(ctx, slices.Collect(maps.Keys(staged)))
}

func (t *Tree) announceDirs(ctx context.Context, dirs []string) error {
	for _, dir := range dirs {
		if err := t.announceDir(ctx, dir); err != nil {
			return err
		}
	}
	return nil
}

// stagedDirectories returns [directoryOf] each change in the journal. Tree.mu is held.
func (t *Tree) stagedDirectories() map[string]bool {
	dirs := map[string]bool{}
	for _, e := range t.pending {
		if e.kind != temporary {
			dirs[directoryOf(e)] = true
		}
	}
	for _, e := range t.conflicts {
		dirs[directoryOf(e)] = true
	}
	return dirs
}

func (t *Tree) announceDir(ctx context.Context, dir string) error {
	t.notices.busy.Lock()
	defer t.notices.busy.Unlock()
	t.mu.Lock()
	announced := t.notices.announced[dir]
	t.mu.Unlock()
	if announced {
		return nil
	}
	err := t.postNotices(ctx, upToTop(t.aboveChunks(ctx, dir)))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notices.announced[dir] = err == nil
	if err != nil {
		return fmt.Errorf("cannot note in the store that it has staged changes: %w", store.Required(err))
	}
	return nil
}

// aboveChunks returns the array that dir is a directory of chunks in, or else dir.
func (t *Tree) aboveChunks(ctx context.Context, dir string) string {
	for at := dir; ; at = catalog.Parent(at) {
		if at == dir && !chunkname.Is(path.Base(at)) {
			return dir
		}
		if node, err := catalog.Read(ctx, store.Sub(t.Source, at)); err == nil && node.Array != nil {
			return at
		}
		if !chunkname.Is(path.Base(at)) {
			return dir
		}
	}
}

// upToTop returns dir and the directories above it.
func upToTop(dir string) []string {
	dirs := []string{dir}
	for dir != "" {
		dir = catalog.Parent(dir)
		dirs = append(dirs, dir)
	}
	return dirs
}

// takesNoNotice reports whether a directory will never have a notice, as the
// read-only base of a composite will not.
func takesNoNotice(err error) bool {
	return errors.Is(err, store.ErrReadOnly) || errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrNotFound)
}

// postNotices gives a notice to each directory that takes one, and fails if none does.
func (t *Tree) postNotices(ctx context.Context, dirs []string) error {
	states := t.journal.Notices()
	missing := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return states[dir] == journal.NoticePosted })
	if len(missing) == 0 {
		return nil
	}
	if err := t.journal.SetNotices(missing, journal.NoticeUncertain); err != nil {
		return err
	}
	var refusal error
	posted := len(dirs) - len(missing)
	for _, dir := range missing {
		state := journal.NoticePosted
		if err := t.postNotice(ctx, dir); takesNoNotice(err) {
			state, refusal = journal.NoticeAbsent, cmp.Or(refusal, err)
		} else if err != nil {
			return err
		} else {
			posted++
		}
		if err := t.journal.SetNotices([]string{dir}, state); err != nil {
			return err
		}
	}
	if posted == 0 {
		return refusal
	}
	return nil
}

func (t *Tree) postNotice(ctx context.Context, dir string) error {
	board, err := notice.BoardOf(ctx, t.Source, dir)
	if err != nil {
		return err
	}
	return board.Post(ctx, t.Journal(), t.Origin, dir)
}

// removeNotice deletes the notice of the journal at journalDir from one directory.
func (t *Tree) removeNotice(ctx context.Context, dir, journalDir string) error {
	board, err := notice.BoardOf(ctx, t.Source, dir)
	if errors.Is(err, store.ErrReadOnly) {
		return nil
	} else if err != nil {
		return err
	}
	return board.Remove(ctx, journal.Tag(journalDir))
}

// withdrawNotices removes the notices that no staged change needs.
func (t *Tree) withdrawNotices(ctx context.Context) error {
	t.notices.busy.Lock()
	defer t.notices.busy.Unlock()
	unneeded := t.journal.Notices()
	t.mu.Lock()
	if len(t.notices.announced) > 0 {
		staged := t.stagedDirectories()
		maps.DeleteFunc(t.notices.announced, func(dir string, _ bool) bool { return !staged[dir] })
		for dir := range staged {
			for _, above := range upToTop(dir) {
				delete(unneeded, above)
			}
		}
	}
	t.mu.Unlock()
	dirs := slices.Collect(maps.Keys(unneeded))
	if len(dirs) == 0 {
		return nil
	}
	// No change depends on these records, so a failing journal need not keep the notices.
	_ = t.journal.SetNotices(dirs, journal.NoticeUncertain)
	return parallel.Slice(ctx, noticeWidth, dirs, func(ctx context.Context, dir string) error {
		if err := t.removeNotice(ctx, dir, t.Journal()); err != nil {
			return fmt.Errorf("the store still says that it has staged changes: %w", err)
		}
		_ = t.journal.SetNotices([]string{dir}, journal.NoticeAbsent)
		return nil
	})
}

// tidyNotices is [Tree.withdrawNotices] for callers whose own work has succeeded.
// The background tries again.
func (t *Tree) tidyNotices(ctx context.Context) {
	if err := t.withdrawNotices(ctx); err != nil {
		t.Log.Error("updating the notices in the store failed", "error", err)
	}
}

// clearNotices removes the notices of other journals from a directory that is
// being deleted, so that their changes never reach what takes its place.
func (t *Tree) clearNotices(ctx context.Context, dir string) error {
	board, err := notice.BoardOf(ctx, t.Source, dir)
	if errors.Is(err, store.ErrReadOnly) {
		return nil
	} else if err != nil {
		return err
	}
	found, err := board.List(ctx)
	for _, n := range found {
		err = cmp.Or(err, board.Remove(ctx, n.Tag))
	}
	return err
}

func (t *Tree) renewNotices(ctx context.Context) error {
	t.notices.busy.Lock()
	defer t.notices.busy.Unlock()
	states := t.journal.Notices()
	maps.DeleteFunc(states, func(_ string, state journal.NoticeState) bool { return state != journal.NoticePosted })
	return parallel.Slice(ctx, noticeWidth, slices.Collect(maps.Keys(states)), func(ctx context.Context, dir string) error {
		if err := t.postNotice(ctx, dir); !takesNoNotice(err) {
			return err
		}
		return nil
	})
}

// noticeUpkeep returns the work on notices that is done in the background.
func (t *Tree) noticeUpkeep() func(context.Context) {
	renewed := time.Now()
	return func(ctx context.Context) {
		err := errors.Join(t.withdrawNotices(ctx), t.announceFailed(ctx))
		if time.Since(renewed) >= notice.RenewInterval {
			renewed = time.Now()
			err = errors.Join(err, t.renewNotices(ctx))
		}
		if err != nil && ctx.Err() == nil {
			t.Log.Error("updating the notices in the store failed", "error", err)
		}
	}
}
