package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

// A searchLimit says how many directories a search for journals looks at, on
// filesystems and in buckets, and for how long. Zero is no limit. Journals of the
// source itself, and of any store around it, show in the first directory. The
// others are for groups and arrays that were mounted alone.
type searchLimit struct {
	local, buckets int
	timeout        time.Duration
}

var (
	// everywhere is for commands that walk the source anyway.
	everywhere = searchLimit{}
	// forReaders must not make opening a source proportional to its size.
	forReaders = searchLimit{local: 512, buckets: 8, timeout: 5 * time.Second}
	forWriters = searchLimit{local: 4096, buckets: 128, timeout: 30 * time.Second}
)

// A knownJournal is one that a search has found, or found a notice of.
type knownJournal struct {
	// Found has only Dir and State if the journal is not reachable.
	journal.Found
	tag       string
	reachable bool
	// origin names the source to replay the journal into, allowing for a store that has
	// moved.
	origin notice.Origin
	// host and user are empty for a journal without notices.
	host, user string
	// changes counts those that concern the source, if the journal can be read.
	changes int
	// notices are the journal's notices that the search has found.
	notices []postedNotice
}

// postedNotice is one notice, with the directory that it was found in.
type postedNotice struct {
	board notice.Board
	dir   location.Location
}

// isWaiting reports whether the source lacks changes, as far as can be told.
func (k *knownJournal) isWaiting() bool {
	return k.changes > 0 || k.Damaged || k.Err != nil || !k.reachable
}

// A journalSearch gathers the journals that concern a tree.
type journalSearch struct {
	tree  *Tree
	byTag map[string]*knownJournal
}

// findJournals looks for notices as far as limit allows, and at each of paths in the source.
// Journals of version 1 have none, so it also looks where those may be kept. With
// an error it returns those that it has found.
func (t *Tree) findJournals(ctx context.Context, limit searchLimit, paths ...string) ([]*knownJournal, error) {
	if limit.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit.timeout)
		defer cancel()
	}
	s := &journalSearch{tree: t, byTag: map[string]*knownJournal{}}
	var err error
	buckets := slices.DeleteFunc(slices.Clone(t.Source.Locations), func(at location.Location) bool { return !isBucket(at) })
	for _, root := range t.Source.LocalRoots {
		err = cmp.Or(err, s.searchBelow(ctx, location.Location(root), share(limit.local, len(t.Source.LocalRoots))))
		s.scanAbove(root)
	}
	if limit.buckets > 0 {
		buckets = buckets[:min(len(buckets), limit.buckets)]
	}
	for _, at := range buckets {
		err = cmp.Or(err, s.searchBelow(ctx, at, share(limit.buckets, len(buckets))))
	}
	if at, locateErr := location.Parse(t.Options.Source); locateErr == nil {
		for _, path := range paths {
			err = cmp.Or(err, s.searchBelow(ctx, at.Join(path), 1))
		}
	}
	for _, dir := range []string{"", t.Options.StageDir} {
		if place, placeErr := t.stagePlace(dir); placeErr == nil {
			s.scanPlace(place)
		}
	}
	if err != nil {
		err = fmt.Errorf("cannot tell whether a write journal holds changes to %s: %w", t.Name(), err)
	}
	return slices.SortedFunc(maps.Values(s.byTag), func(a, b *knownJournal) int { return strings.Compare(a.Dir, b.Dir) }), err
}

// share divides a limit among the parts of a source.
func share(limit, parts int) int {
	if limit == 0 {
		return 0
	}
	return max(limit/parts, 1)
}

// openForNotices returns nil for a location that cannot have any.
func (t *Tree) openForNotices(at location.Location) store.Dir {
	var dir store.Dir
	if isBucket(at) {
		dir, _ = t.Remote.Create(string(at)) // whoever reads it reports a bad URL
	} else if !at.IsURL() {
		dir, _ = new(local.FS).OpenDir(string(at))
	}
	return dir
}

// searchBelow reads the notices of top and of the directories below it, at most limit of them.
func (s *journalSearch) searchBelow(ctx context.Context, top location.Location, limit int) error {
	dir := s.tree.openForNotices(top)
	if dir == nil {
		return nil
	}
	visited, err := notice.Search(ctx, dir, limit)
	for _, v := range visited {
		at := postedNotice{v.Board, top.Join(v.Key)}
		if !top.IsURL() {
			path := string(at.dir)
			at.dir = location.Location(withoutLinks(path))
			s.scanStore(string(at.dir), "")
			if v.Key != "" && filepath.Dir(string(at.dir)) != withoutLinks(filepath.Dir(path)) {
				s.scanAbove(path) // a link has led into another store
			}
		}
		for _, n := range v.Notices {
			s.addNotice(ctx, n, at)
		}
	}
	return err
}

// addNotice adds the journal that a notice names, or more about one that is known.
func (s *journalSearch) addNotice(ctx context.Context, n notice.Notice, at postedNotice) {
	k := s.byTag[n.Tag]
	if k == nil {
		k = followNotice(n, at.dir)
		// A mount that has just ended removed its notices first, and then its journal.
		if !k.reachable {
			if present, err := at.board.Has(ctx, n.Tag); err == nil && !present {
				return
			}
		}
		s.byTag[n.Tag] = k
	}
	k.host, k.user = cmp.Or(n.Host, k.host), cmp.Or(n.User, k.user)
	k.changes = max(k.changes, k.ChangesBelow(string(n.Dir)))
	k.notices = append(k.notices, at)
}

// followNotice finds the journal of a notice that lies in dir.
func followNotice(n notice.Notice, dir location.Location) *knownJournal {
	k := &knownJournal{tag: n.Tag, origin: n.Origin}
	if n.Err != nil {
		k.Dir, k.Err = n.Tag, fmt.Errorf("its notice in %s: %w", dir, n.Err)
		return k
	}
	path := string(n.Journal)
	// A store that was moved, copied or mounted at another path has its journal with it.
	if !dir.IsURL() {
		for _, above := range directoriesUpFrom(string(dir)) {
			k.Found, k.reachable = journal.Follow(filepath.Join(above, notice.Folder, filepath.Base(path)))
			if k.reachable && (k.Err == nil || !k.LastBeat.IsZero()) {
				k.origin = originOf(k.Found, movedOrigin(n, string(dir)))
				return k
			}
		}
		k.origin = movedOrigin(n, string(dir))
	}
	k.Found, k.reachable = journal.Follow(path)
	if k.LastBeat.IsZero() { // so only the notice shows whether its owner lives
		k.State, k.LastBeat = journal.OwnerOf(path).State(), n.Posted
		if k.State == owner.Unknown && time.Since(n.Posted) > journal.Lease {
			k.State = owner.Dead
		}
	}
	return k
}

// movedOrigin returns the origin of a notice that lies in a local dir. If the
// origin is a directory that no longer has that notice, it has been moved here.
func movedOrigin(n notice.Notice, dir string) notice.Origin {
	origin, was := n.Origin, string(n.Source)
	top, endsAlike := strings.CutSuffix(dir, strings.TrimSuffix("/"+string(n.Dir), "/"))
	if !endsAlike || len(origin.Attach) > 0 || location.Location(was).IsURL() || location.Location(was).IsLayout() {
		return origin
	}
	if info, err := os.Stat(was); err == nil && !info.IsDir() {
		return origin
	}
	if !notice.ExistsIn(was, n.Tag) && notice.ExistsIn(top, n.Tag) {
		origin.Source = journal.Key(top)
	}
	return origin
}

// directoriesUpFrom returns path and the directories above it.
func directoriesUpFrom(path string) []string {
	dirs := []string{path}
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		dirs = append(dirs, path)
	}
	return dirs
}

// scanAbove looks in the stores around a local directory.
func (s *journalSearch) scanAbove(root string) {
	for _, root := range slices.Compact([]string{root, withoutLinks(root)}) {
		for _, above := range directoriesUpFrom(root)[1:] {
			below, _ := filepath.Rel(above, root)
			s.scanStore(above, below)
		}
	}
}

// scanStore looks for changes below a key in the journals that a local store keeps.
func (s *journalSearch) scanStore(top, below string) {
	all, _ := journal.Find(filepath.Join(top, notice.Folder)) // a user who may not read the folder relies on notices
	for _, found := range all {
		s.addUnannounced(found, below)
	}
}

// scanPlace looks in a directory that holds the journals of many sources.
func (s *journalSearch) scanPlace(place journal.Place) {
	all, _ := journal.Find(place.Dir)
	for _, found := range all {
		if found.Source == "" || found.Server != "" && found.Server != place.Server {
			continue
		}
		if found.Source == place.Source || strings.HasPrefix(found.Source, place.Source+"/") {
			s.addUnannounced(found, "")
		} else if below, inside := strings.CutPrefix(place.Source, found.Source+"/"); inside {
			s.addUnannounced(found, below)
		}
	}
}

// addUnannounced adds a journal if it has changes below a key that no notice covers.
// Changes that the journal has announced count only while the store still has their
// notice, and addNotice finds those.
func (s *journalSearch) addUnannounced(found journal.Found, below string) {
	unannounced := found
	unannounced.Keys = slices.DeleteFunc(slices.Clone(found.Keys), func(key string) bool {
		_, announced := found.Notices.NearestPosted(key)
		return announced
	})
	changes, tag := unannounced.ChangesBelow(below), journal.Tag(found.Dir)
	unreadable := found.Err != nil && !errors.Is(found.Err, fs.ErrPermission)
	if k := s.byTag[tag]; k != nil {
		k.changes = max(k.changes, changes)
	} else if changes > 0 || below == "" && (unreadable || found.Damaged && len(found.Notices) == 0) {
		s.byTag[tag] = &knownJournal{Found: found, tag: tag, reachable: true, changes: changes, origin: originOf(found, notice.Origin{})}
	}
}

// WaitingJournals describes, a sentence each, the journals with changes that any
// part of the source lacks, and says what to run.
func (t *Tree) WaitingJournals(ctx context.Context) ([]string, error) {
	known, err := t.findJournals(ctx, everywhere)
	return t.describeWaiting(known), err
}

// WarnOfJournalsNear logs the waiting journals that a short search finds, for a reader
// that goes on regardless. The search includes the way to each of keys.
func (t *Tree) WarnOfJournalsNear(ctx context.Context, keys ...string) {
	var paths []string
	for _, key := range keys {
		// The files view names a file after its array.
		for key = strings.TrimSuffix(key, filepath.Ext(key)); key != "." && key != "" && key != "/"; key = filepath.Dir(key) {
			paths = append(paths, key)
		}
	}
	known, _ := t.findJournals(ctx, forReaders, paths...) // a store that fails says so when it is read
	for _, warning := range t.describeWaiting(known) {
		t.Options.Log.WarnVerbatim(warning)
	}
}

// CheckNoJournal refuses a source that lacks changes, as a copy of it would.
func (t *Tree) CheckNoJournal(ctx context.Context) error {
	waiting, err := t.WaitingJournals(ctx)
	if len(waiting) > 0 {
		return fmt.Errorf("the source is not up to date: %s", strings.Join(waiting, "\n"))
	}
	return err
}

// CheckNoJournalAt refuses to change an array, which need not exist, for which
// older changes wait: they could undo the new ones, or be dropped as conflicts.
// The tree need not have a source.
func (t *Tree) CheckNoJournalAt(ctx context.Context, array location.Location) error {
	alone := &Tree{Source: &source.Source{Locations: []location.Location{array}}, Remote: t.Remote, Options: t.Options}
	alone.Options.Source = string(array)
	if !array.IsURL() {
		alone.Source.LocalRoots = []string{string(array)}
	}
	known, err := alone.findJournals(ctx, searchLimit{local: 1, buckets: 1})
	if waiting := alone.describeWaiting(known); len(waiting) > 0 {
		return fmt.Errorf("the destination is not up to date: %s", strings.Join(waiting, "\n"))
	}
	return err
}

// withoutLinks resolves the symbolic links in path, or returns path unchanged if that
// fails.
func withoutLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
