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
)

// notices keeps the store's notices in step with what is staged: see package notice.
//
// A writer pins the directories of its change, announces them, stages the change, and
// unpins them. A withdrawal decides under Tree.mu which notices are needed neither by a
// pin nor by a change. So it either spares them, or comes before the announcement.
type notices struct {
	// mu is held while notices are posted or withdrawn.
	mu sync.Mutex

	// Tree.mu guards the fields below.

	// announced says of a directory whether its notices are in the store. False means
	// that posting them is still to be done, and is tried in the background.
	announced map[string]bool
	// pins counts the writers that are about to stage a change, by directory.
	pins map[string]int
}

// noticeDirs returns the directories that a change is announced for.
func (e *entry) noticeDirs() []string {
	switch {
	case e.kind == temporary:
		return nil
	case e.kind != chunk:
		return []string{catalog.Parent(string(e.Key))}
	case e.splitStore != "":
		return []string{string(e.Array), e.splitStore}
	}
	return []string{string(e.Array)}
}

// splitStoreOf is [notice.SplitStore] for a shard. The chunks that are staged for it know the answer.
func (t *Tree) splitStoreOf(ctx context.Context, shard objectKey) (string, error) {
	t.mu.Lock()
	if o := t.objects[shard]; o != nil {
		for _, e := range o.entries {
			t.mu.Unlock()
			return e.splitStore, nil
		}
	}
	t.mu.Unlock()
	dir, err := notice.SplitStore(ctx, t.Source, shard.key)
	return dir, store.Required(err)
}

func (t *Tree) pinNotices(dirs []string, change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, dir := range dirs {
		t.notices.pins[dir] += change
		if t.notices.pins[dir] == 0 {
			delete(t.notices.pins, dir)
		}
	}
}

// announceLater is for a write that has failed, and may have left a change to key staged.
func (t *Tree) announceLater(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.pending[key]; e != nil {
		for _, dir := range e.noticeDirs() {
			if !t.notices.announced[dir] {
				t.notices.announced[dir] = false
			}
		}
	}
}

// announceAgain is for a store of a split array that has been written. It may have come
// into being just now, and so have had no place for a notice. Tree.mu is held.
func (t *Tree) announceAgain(splitStore string) {
	if t.notices.announced[splitStore] && splitStore != "" {
		t.notices.announced[splitStore] = false
	}
}

// sync makes every change so far survive a crash of the machine, and be noticed.
func (t *Tree) sync(ctx context.Context) error {
	return errors.Join(t.announceOutstanding(ctx), t.journal.Sync())
}

// announceOutstanding posts the notices that staged changes still lack.
func (t *Tree) announceOutstanding(ctx context.Context) error {
	t.mu.Lock()
	var outstanding []string
	for dir, announced := range t.notices.announced {
		if !announced {
			outstanding = append(outstanding, dir)
		}
	}
	if len(outstanding) > 0 {
		needed := t.dirsNeedingNotices()
		outstanding = slices.DeleteFunc(outstanding, func(dir string) bool { return !needed[dir] })
	}
	t.mu.Unlock()
	return t.announce(ctx, outstanding)
}

// announceAll announces every change that is staged.
func (t *Tree) announceAll(ctx context.Context) error {
	t.mu.Lock()
	needed := t.dirsNeedingNotices()
	t.mu.Unlock()
	return t.announce(ctx, slices.Collect(maps.Keys(needed)))
}

// dirsNeedingNotices returns the directories that are pinned, or that a change in the
// journal is announced for. Tree.mu is held.
func (t *Tree) dirsNeedingNotices() map[string]bool {
	dirs := map[string]bool{}
	add := func(e *entry) {
		for _, dir := range e.noticeDirs() {
			dirs[dir] = true
		}
	}
	for _, e := range t.pending {
		add(e)
	}
	for _, e := range t.conflicts {
		add(e)
	}
	for dir := range t.notices.pins {
		dirs[dir] = true
	}
	return dirs
}

// announce makes the store say that it lacks changes in dirs, unless it does already.
func (t *Tree) announce(ctx context.Context, dirs []string) error {
	for _, dir := range dirs {
		if t.isAnnounced(dir) {
			continue
		}
		if err := t.announceDir(ctx, dir); err != nil {
			return fmt.Errorf("cannot note in the store that it has staged changes: %w", store.Required(err))
		}
	}
	return nil
}

func (t *Tree) isAnnounced(dir string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.notices.announced[dir]
}

func (t *Tree) announceDir(ctx context.Context, dir string) error {
	t.notices.mu.Lock()
	defer t.notices.mu.Unlock()
	if t.isAnnounced(dir) { // by the writer who had the lock before
		return nil
	}
	var err error
	if notice.IsSplitStore(dir) {
		err = t.postNotices(ctx, []string{dir})
		if takesNoNotice(err) { // nobody can open a store alone that does not exist yet
			err = nil
		}
	} else {
		err = t.postNotices(ctx, upToTop(t.aboveChunks(ctx, dir)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.notices.announced[dir] = err == nil
	return err
}

// aboveChunks returns the array that dir is a directory of chunks in, or else dir.
func (t *Tree) aboveChunks(ctx context.Context, dir string) string {
	for at := dir; chunkname.Is(path.Base(at)); {
		if at == dir && t.isArray(ctx, at) { // whose name only looks like a chunk's
			return at
		}
		at = catalog.Parent(at)
		if t.isArray(ctx, at) {
			return at
		}
	}
	return dir
}

func (t *Tree) isArray(ctx context.Context, dir string) bool {
	node, err := catalog.Read(ctx, store.Sub(t.Source, dir))
	return err == nil && node.Array != nil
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
		switch err := t.postNotice(ctx, dir); {
		case err == nil:
			posted++
		case takesNoNotice(err):
			state = journal.NoticeAbsent
			refusal = cmp.Or(refusal, err)
		default:
			return err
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
	}
	if err != nil {
		return err
	}
	return board.Remove(ctx, journal.Tag(journalDir))
}

// withdrawNotices removes the notices that no staged change needs.
func (t *Tree) withdrawNotices(ctx context.Context) error {
	t.notices.mu.Lock()
	defer t.notices.mu.Unlock()
	unneeded := t.journal.Notices()
	t.mu.Lock()
	needed := t.dirsNeedingNotices()
	maps.DeleteFunc(t.notices.announced, func(dir string, _ bool) bool { return !needed[dir] })
	maps.DeleteFunc(t.metadataStamps, func(array, _ string) bool { return !needed[array] })
	t.mu.Unlock()
	for dir := range needed {
		for _, above := range upToTop(dir) {
			delete(unneeded, above)
		}
	}
	dirs := slices.Collect(maps.Keys(unneeded))
	if len(dirs) == 0 {
		return nil
	}
	// No change depends on these records, so a failing journal need not keep the notices.
	_ = t.journal.SetNotices(dirs, journal.NoticeUncertain)
	return parallel.Slice(ctx, parallel.Requests, dirs, func(ctx context.Context, dir string) error {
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
	}
	if err != nil {
		return err
	}
	found, err := board.List(ctx)
	for _, n := range found {
		err = cmp.Or(err, board.Remove(ctx, n.Tag))
	}
	return err
}

// renewNotices posts the notices again, as a sign of life.
func (t *Tree) renewNotices(ctx context.Context) error {
	t.notices.mu.Lock()
	defer t.notices.mu.Unlock()
	states := t.journal.Notices()
	maps.DeleteFunc(states, func(_ string, state journal.NoticeState) bool { return state != journal.NoticePosted })
	return parallel.Slice(ctx, parallel.Requests, slices.Collect(maps.Keys(states)), func(ctx context.Context, dir string) error {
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
		err := errors.Join(t.withdrawNotices(ctx), t.announceOutstanding(ctx))
		if time.Since(renewed) >= notice.RenewInterval {
			renewed = time.Now()
			err = errors.Join(err, t.renewNotices(ctx))
		}
		if err != nil && ctx.Err() == nil {
			t.Log.Error("updating the notices in the store failed", "error", err)
		}
	}
}
