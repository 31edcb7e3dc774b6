package n5

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxExamined is how many members of a group are read to find its images.
const maxExamined = 64

// A group is one as it is in a period of the TTL.
type group struct {
	*container
	path     string
	document *document
	// heritage is what all members get, and axes what the datasets of its images get besides.
	heritage heritage
	axes     map[string][]string
	// levels are the members of its pyramid, which are known without a listing.
	levels []level
}

func (c *container) groupNode(ctx context.Context, path string, found *document, from heritage) (*hierarchy.Node, error) {
	modTime := found.ModTime
	if found.Version == "" {
		dir, err := store.ResolveDir(ctx, c.dir, path)
		if err != nil {
			return nil, err
		}
		modTime = dir.Info().ModTime
	}
	g := &group{container: c, path: path, document: found, axes: map[string][]string{}}
	g.heritage = newHeritage(parsePlacement(found.attributes).within(from.placement))
	images, notes, err := g.findImages(ctx)
	if err != nil {
		return nil, store.Required(err)
	}
	attributes := found.attributes.Clone()
	attributes.Delete(versionKey)
	if len(images) > 0 {
		attributes.Set("ome", ome.Namespace(images...))
	}
	documents, err := virtual.NewDocuments(meta.Node{Group: &meta.Group{Format: 3, Attributes: attributes}}, modTime)
	if err != nil {
		return nil, err
	}
	return &hierarchy.Node{Documents: documents, Member: g.member, Names: g.names, Description: store.Description{Notes: notes}, Cost: 2 * found.Size}, nil
}

func (g *group) member(ctx context.Context, name string) (*hierarchy.Node, error) {
	if name == AttributesKey {
		return nil, store.NotFound(name)
	}
	from := g.heritage
	from.axes = g.axes[name]
	return g.node(ctx, store.Join(g.path, name), from)
}

// names lists the directories. Where the server cannot, the levels of a pyramid stand for all
// members, as the metadata of an OME-Zarr image does.
func (g *group) names(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		unlisted := slices.Clone(g.levels)
		for entry, err := range store.Sub(g.dir, g.path).List(ctx) {
			if errors.Is(err, store.ErrUnlistable) && len(g.levels) > 0 {
				g.warnUnlistable.Do(func() {
					cmp.Or(g.Log, slog.Default()).Warn("the server gives no complete listing, so only the levels of a pyramid are found; any other members cannot be seen")
				})
				break
			}
			if err != nil {
				yield("", err)
				return
			}
			unlisted = slices.DeleteFunc(unlisted, func(l level) bool { return l.name == entry.Name })
			if g.mayBeMember(ctx, entry) && !yield(entry.Name, nil) {
				return
			}
		}
		for _, l := range unlisted {
			if !yield(l.name, nil) {
				return
			}
		}
	}
}

// mayBeMember also accepts a link that leads nowhere, which may stand for a dataset that is
// offline. Whoever opens it gets the error.
func (g *group) mayBeMember(ctx context.Context, entry store.Entry) bool {
	if entry.IsDir || entry.Name == AttributesKey || !g.CompleteListings {
		return entry.IsDir
	}
	_, err := store.Stat(ctx, g.dir, store.Join(g.path, entry.Name))
	return err != nil && !errors.Is(err, store.ErrNotFound)
}

// findImages returns the group's pyramid, or else an image for each dataset that has a resolution.
func (g *group) findImages(ctx context.Context) (images []ome.Image, notes []string, err error) {
	add := func(name string, levels []level) {
		image, err := imageOf(name, levels)
		if err != nil {
			notes = append(notes, fmt.Sprintf("OME metadata leaves out %q: %v", levelNames(levels[len(image.Levels):]), err))
		}
		for _, l := range image.Levels {
			for _, axis := range image.Axes {
				g.axes[l.Path] = append(g.axes[l.Path], axis.Name)
			}
		}
		if len(image.Levels) > 0 {
			images = append(images, image)
		}
	}
	g.levels, err = g.pyramid(ctx)
	if err != nil {
		return nil, nil, err
	}
	if len(g.levels) > 0 {
		add("", g.levels)
		return images, notes, nil
	}
	datasets, err := g.datasets(ctx)
	for _, l := range datasets {
		if len(l.resolution) > 0 {
			l.levelFactors = nil
			add(l.name, []level{l})
		}
	}
	return images, notes, err
}

func levelNames(levels []level) (names []string) {
	for _, l := range levels {
		names = append(names, l.name)
	}
	return names
}

// pyramid returns the datasets that "multiscales" names, or else s0, s1 and so on.
func (g *group) pyramid(ctx context.Context) (levels []level, _ error) {
	names, placements := parseMultiscales(g.document.attributes)
	for i := range min(cmp.Or(len(names), maxExamined), maxExamined) {
		name, said := fmt.Sprint("s", i), placement{}
		if names != nil {
			name, said = names[i], placements[i]
		}
		l, err := g.level(ctx, name, said)
		if err != nil || l.rank == 0 {
			return levels, err
		}
		if !slices.Contains(levelNames(levels), name) {
			levels = append(levels, l)
		}
	}
	return levels, nil
}

// entries lists the directory at path. It returns none of one that is large or cannot be listed.
func (c *container) entries(ctx context.Context, path string) (entries []store.Entry, _ error) {
	for entry, err := range store.Sub(c.dir, path).List(ctx) {
		if len(entries) == maxExamined || errors.Is(err, store.ErrUnlistable) || isLasting(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// datasets returns the datasets among the group's entries, by name.
func (g *group) datasets(ctx context.Context) ([]level, error) {
	entries, err := g.entries(ctx, g.path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if entry.IsDir {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	levels := make([]level, len(names))
	failures := parallel.All(names, func(i int, name string) (err error) {
		levels[i], err = g.level(ctx, name, placement{})
		return err
	})
	return slices.DeleteFunc(levels, func(l level) bool { return l.rank == 0 }), cmp.Or(failures...)
}

// level returns a member, of which the group has said something. Its rank is 0 if it is no
// dataset. One that is invalid costs the group nothing, and says so when it is opened.
func (g *group) level(ctx context.Context, name string, said placement) (level, error) {
	found, err := g.container.document(ctx, store.Join(g.path, name))
	if isLasting(err) || err == nil && !isDataset(found.attributes) {
		return level{}, nil
	}
	if err != nil {
		return level{}, err
	}
	own := parsePlacement(found.attributes)
	if said.isAbsolute && !own.isAbsolute {
		own = said
	}
	return level{name, len(attribute[[]int64](found.attributes, "dimensions")), own.within(g.heritage.placement)}, nil
}
