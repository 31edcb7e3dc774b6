package session

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/background"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
)

// localStore returns the local directory that keeps the journals, if any: the
// source or its base, or else its first part.
func (t *Tree) localStore() string {
	roots := t.Source.LocalRoots
	for l := t.Source.Layout; l != nil && l.Base != nil; l = l.Base.Inline {
		if base := string(l.Base.Location); slices.Contains(roots, base) {
			roots = append([]string{base}, roots...)
		}
	}
	for _, root := range roots {
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			return root
		}
	}
	return ""
}

// server names the endpoints of the source's buckets.
func (t *Tree) server() (string, error) {
	var servers []string
	for _, at := range t.Source.Locations {
		if !isBucket(at) {
			continue
		}
		server, err := t.Remote.Server(string(at))
		if err != nil {
			return "", err
		}
		servers = append(servers, server)
	}
	slices.Sort(servers)
	return strings.Join(slices.Compact(servers), " "), nil
}

// origin names the source in the same way however it was written. Its paths are
// relative to from, unless that is empty.
func (t *Tree) origin(from string) notice.Origin {
	name := func(written string) journal.Key {
		at, _ := location.Parse(written) // it has been opened
		path, err := filepath.EvalSymlinks(string(at))
		if at.IsURL() || err != nil {
			return journal.Key(strings.TrimRight(at.String(), "/"))
		}
		if from != "" {
			path, _ = filepath.Rel(from, path)
		}
		return journal.Key(path)
	}
	origin := notice.Origin{Source: name(t.Options.Source), View: t.Options.View}
	origin.Server, _ = t.server() // a bucket that cannot be opened fails when it is used
	for _, attached := range slices.Sorted(slices.Values(t.Options.Attach)) {
		path, source, _ := strings.Cut(attached, "=")
		origin.Attach = append(origin.Attach, journal.Key(path+"=")+name(source))
	}
	return origin
}

// stagePlace returns where journals are with that --stage-dir, which may be empty.
func (t *Tree) stagePlace(dir string) (place journal.Place, err error) {
	home := t.localStore()
	switch {
	case dir != "":
		place.Dir = dir
	case home != "":
		place.Dir = filepath.Join(home, notice.Folder)
	default:
		if place.Dir, err = background.StateDir(); err != nil {
			return place, fmt.Errorf("there is no place to stage writes; give --stage-dir: %w", err)
		}
		if place.Dir, err = filepath.Abs(place.Dir); err != nil {
			return place, err
		}
	}
	// A journal in a store names the source from there, so that both can move.
	from := ""
	if home != "" && place.Dir == filepath.Join(home, notice.Folder) {
		from = withoutLinks(home)
	}
	origin := t.origin(from)
	place.Source, place.Server = string(origin.Source), origin.Server
	for _, attached := range origin.Attach {
		place.Source += " " + string(attached)
	}
	return place, nil
}

// attachment matches what stagePlace puts before an attached source.
var attachment = regexp.MustCompile(` [^ =]+=`)

// originOf returns the source that a journal was made for, according to its first
// record. noticed is the origin in its notice, if it has one.
func originOf(found journal.Found, noticed notice.Origin) notice.Origin {
	if found.Source == "" {
		return noticed
	}
	absolute := func(name string) journal.Key {
		if filepath.IsAbs(name) || location.Location(name).IsURL() {
			return journal.Key(name)
		}
		return journal.Key(filepath.Join(withoutLinks(filepath.Dir(filepath.Dir(found.Dir))), name))
	}
	origin := notice.Origin{Source: absolute(found.Source), Server: found.Server, View: noticed.View}
	if _, err := os.Stat(string(origin.Source)); err == nil {
		return origin // the path exists, even if its name looks like a list of attachments
	}
	names := attachment.Split(found.Source, -1)
	origin.Source = absolute(names[0])
	for i, path := range attachment.FindAllString(found.Source, -1) {
		origin.Attach = append(origin.Attach, journal.Key(path[1:])+absolute(names[i+1]))
	}
	return origin
}
