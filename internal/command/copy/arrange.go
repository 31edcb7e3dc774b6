package copy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/local"
)

// Parts ask for a new composite.
type Parts struct {
	// Mounts are the paths that become stores of their own.
	Mounts []string
	// Arrays has, by path, how many chunk indices choose a store.
	Arrays map[string]int
	// Zip makes every part an archive. Alone, it keeps the source's parts.
	Zip bool
}

// IsZero reports whether no composite is asked for.
func (p Parts) IsZero() bool { return !p.splits() && !p.Zip }

func (p Parts) splits() bool { return len(p.Mounts)+len(p.Arrays) > 0 }

// arrange divides the source into units and pieces for the DEST at the given location.
func (c *Copy) arrange(ctx context.Context, at location.Location) error {
	parts := c.options.Parts
	c.Location = at
	if parts.IsZero() {
		return c.place(ctx, c.source.Root, at)
	}
	if source := c.source.Source.Layout; !parts.splits() && source != nil {
		parts.Arrays = map[string]int{}
		for _, mount := range source.Mounts {
			parts.Mounts = append(parts.Mounts, mount.Path)
		}
		for _, shards := range source.ArrayShards {
			parts.Arrays[shards.Path] = shards.Dims
		}
	}
	var text []byte
	var err error
	if c.Location, text, err = parts.describe(at); err != nil {
		return err
	}
	// The parts go where a reader of the file will look for them.
	l, err := layout.Parse(c.Location, text)
	if err != nil {
		return fmt.Errorf("these parts make no valid layout: %w", err)
	}
	if err := c.spread(ctx, c.source.Root, l); err != nil {
		return err
	}
	target := dest.Target{Location: c.Location, IsFile: true}
	c.add(target, &piece{document: store.Bytes(text, time.Time{}), key: target.Name(), location: c.Location})
	return nil
}

// describe returns the layout file of a new composite whose DEST is at.
func (p Parts) describe(at location.Location) (file location.Location, text []byte, err error) {
	site, stem, query := at.Split()
	suffix := ".zarr"
	if at.IsLayout() || at.IsArchive() {
		stem = stem[:len(stem)-len(at.Ext())]
	}
	stem = strings.TrimSuffix(stem, suffix)
	named := func(extension string) location.Location { return location.Location(site + stem + extension + query) }
	prefix, file := named(""), named(".yaml")
	if at.IsLayout() {
		file = at
	}
	switch _, key := backend.Identity(at).Bucket(); {
	case at.IsURL() && key == "" || strings.HasSuffix(stem, "/"):
		return "", nil, fmt.Errorf("the parts of a composite are named after DEST, so it needs a name, as in %s", at.Join("parts.yaml"))
	case p.Zip:
		suffix += ".zip"
	case at.IsArchive():
		return "", nil, errors.New("one archive cannot be split; add --zip-parts for an archive of each part")
	}
	l := &layout.Layout{Base: &layout.Part{Location: named(suffix)}}
	for _, path := range p.Mounts {
		l.Mounts = append(l.Mounts, layout.Mount{Path: path, Part: layout.Part{Location: prefix.Join(path + suffix)}})
	}
	for _, path := range slices.Sorted(maps.Keys(p.Arrays)) {
		l.ArrayShards = append(l.ArrayShards, layout.ArrayShards{
			Path: path, Dims: p.Arrays[path], Template: &layout.Template{Folder: prefix.Join(path), After: suffix},
		})
	}
	text, err = l.Format(file, file.Ext() == ".json")
	return file, text, err
}

func (c *Copy) add(target dest.Target, pieces ...*piece) *unit {
	c.units = append(c.units, &unit{target: target, pieces: pieces})
	return c.units[len(c.units)-1]
}

// place sends tree to a directory, an archive or the parts of a layout file.
func (c *Copy) place(ctx context.Context, tree store.Dir, at location.Location) error {
	switch {
	case at.IsLayout():
		l, err := c.readLayout(ctx, at)
		if err != nil {
			return err
		}
		return c.spread(ctx, tree, l)
	case at.IsArchive():
		target := dest.Target{Location: at, IsFile: true}
		c.add(target, &piece{tree: tree, key: target.Name(), location: at, archive: true})
	default:
		c.add(dest.Target{Location: at, Content: tree}, &piece{tree: tree, location: at})
	}
	return nil
}

func (c *Copy) readLayout(ctx context.Context, at location.Location) (*layout.Layout, error) {
	if slices.Contains(c.layouts, at) {
		return nil, fmt.Errorf("the layout %s is a part of the destination twice", at)
	}
	c.layouts = append(c.layouts, at)
	var node store.Node
	var err error
	if at.IsURL() {
		node, err = c.source.Remote.Open(ctx, string(at))
	} else {
		node, err = new(local.FS).Open(string(at))
	}
	file, ok := node.(store.File)
	switch {
	case err != nil:
		return nil, dest.Advised{
			Cause: fmt.Errorf("a layout file as DEST must exist: %w", store.Required(err)), Advice: "--split, --split-array or --zip-parts make one",
		}
	case !ok || file.Info().Size > layout.MaxFileSize:
		return nil, fmt.Errorf("%s is named like a layout file, but is none", at)
	}
	text, err := store.ReadRange(ctx, file, store.Range{Length: layout.MaxFileSize})
	if err != nil {
		return nil, err
	}
	return layout.Parse(at.InRealFolder(), text)
}

// spread sends each key of tree to the part of l that owns it.
func (c *Copy) spread(ctx context.Context, tree store.Dir, l *layout.Layout) error {
	if l.ShardedStore || slices.ContainsFunc(l.ArrayShards, func(s layout.ArrayShards) bool { return s.Template == nil }) {
		return errors.New("a composite of shardedstore is read-only; copy to a layout file with \"path:\" for its split arrays")
	}
	if l.Concat != nil {
		return l.Concat.Origin.Errorf("joined stores are read-only; copy to a layout file with \"base:\"")
	}
	if l.Select != nil {
		return l.Select.Origin.Errorf("a window is read-only; copy to a layout file without \"select:\"")
	}
	parts, err := c.cut(ctx, tree, l)
	if err != nil {
		return err
	}
	mounts, folders := map[string]layout.Part{}, map[string]*unit{}
	for _, mount := range l.Mounts {
		mounts[mount.Path] = mount.Part
	}
	for _, shards := range l.ArrayShards {
		if location.Location(shards.Template.After).IsLayout() {
			return shards.Origin.Errorf("only directories and archives can be made, not layout files")
		}
		folders[shards.Path] = c.add(dest.Target{Location: shards.Template.Folder, Template: shards.Template, Dims: shards.Dims})
	}
	if _, err = parts.Map(ctx, func(ctx context.Context, place composite.Place, part store.Dir) (store.Dir, error) {
		switch {
		case place.Index != nil:
			folders[place.Path].addStore(place.Index, part)
		case place.Path != "":
			return part, c.placePart(ctx, part, mounts[place.Path])
		}
		return part, nil
	}); err != nil {
		return err
	}
	for _, u := range folders {
		// Reads of the composite fail if this folder is missing, and a bucket has no empty
		// folders, so an empty one gets a placeholder file.
		if len(u.pieces) == 0 {
			u.pieces = []*piece{{document: store.Bytes(nil, time.Time{}), key: ".keep", location: u.target.Location}}
		}
	}
	if l.Base == nil {
		return checkNothingLeft(ctx, parts.Base)
	}
	if err := c.placePart(ctx, parts.Base, *l.Base); err != nil {
		return err
	}
	c.units[len(c.units)-1].pieces[0].late = true
	return nil
}

func (u *unit) addStore(index composite.Index, tree store.Dir) {
	key := u.target.Template.Key(index)
	at := u.target.Location.Join(key)
	u.pieces = append(u.pieces, &piece{tree: tree, key: key, location: at, archive: at.IsArchive()})
}

// placePart is [Copy.place] for one part of a layout. It refuses an archive that would
// hold a single folder, since readers would step into that and see other keys.
func (c *Copy) placePart(ctx context.Context, part store.Dir, to layout.Part) error {
	if to.Inline != nil {
		return c.spread(ctx, part, to.Inline)
	}
	at := to.Location
	var top []store.Entry
	for entry, err := range part.List(ctx) {
		top = append(top, entry)
		if err != nil || len(top) > 1 || !at.IsArchive() {
			return c.place(ctx, part, at)
		}
	}
	if len(top) == 1 && top[0].IsDir {
		return fmt.Errorf("%s would hold only the folder %q, which readers take for a wrapping; give this part group metadata", at, top[0].Name)
	}
	return c.place(ctx, part, at)
}
