package transcode

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// omeXML is the one file besides metadata that belongs to a group.
const omeXML = "METADATA.ome.xml"

// A Plan says what becomes of each array and group of a source. It does not
// depend on the machine, so each process of a shared run can make its own.
type Plan struct {
	// Notes say, a sentence each, what cannot be carried over.
	Notes []string

	options Options
	literal bool
	source  store.Dir
	arrays  []*array
	nodes   map[string]meta.Node // of the target, by path
	files   []string             // to be copied as they are
	digest  string
}

type planner struct {
	Options
	plan      *Plan
	format    int
	selection *selection.Selection
}

func (p *planner) note(format string, args ...any) {
	p.plan.Notes = append(p.plan.Notes, fmt.Sprintf(format, args...))
}

// NewPlan reads the metadata in source, and no chunk but those of coordinates.
func NewPlan(ctx context.Context, source store.Dir, options Options) (*Plan, error) {
	return newPlan(ctx, source, options, false)
}

// NewLiteralPlan is [NewPlan] for options that mean only what they spell out: they choose no
// coordinates, name no dimensions, and cut all levels of a pyramid at the same indices. An
// unfinished conversion may have been planned that way, and its digest then says so.
func NewLiteralPlan(ctx context.Context, source store.Dir, options Options) (*Plan, error) {
	return newPlan(ctx, source, options, true)
}

// planningBudget is room for the largest coordinate that can be selected from.
const planningBudget = 512 << 20

func newPlan(ctx context.Context, source store.Dir, options Options, literal bool) (*Plan, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	budget := cache.New(cache.Options{Size: planningBudget})
	defer budget.Close()
	chosen, err := selection.Resolve(ctx, selection.Source{Root: source, Cache: budget, TTL: engine.Forever}, options.flags(literal))
	if err != nil {
		return nil, err
	}
	plan := &Plan{Notes: slices.Clone(chosen.Notes()), options: options, literal: literal, source: source, nodes: map[string]meta.Node{}}
	p := &planner{Options: options, plan: plan, format: cmp.Or(options.Format, 3), selection: chosen}
	found, err := p.survey(ctx)
	if err != nil {
		return nil, err
	}
	digest := sha256.New()
	fmt.Fprintln(digest, cmp.Or(options.ChunkOrder, "lexicographic"))
	for _, at := range slices.Sorted(maps.Keys(found)) {
		if err := p.add(ctx, found[at]); err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(at, "the root"), err)
		}
		documents, err := plan.nodes[at].Documents()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", cmp.Or(at, "the root"), err)
		}
		fmt.Fprintf(digest, "%q %q\n", at, documents)
		if found[at].Array != nil {
			added := plan.arrays[len(plan.arrays)-1]
			fmt.Fprintf(digest, "%q %v\n", found[at].Array.Document.JSON(), added.window)
		}
	}
	for at := range options.Nested {
		if plan.nodes[at].Array == nil {
			return nil, fmt.Errorf("nested shards are given for %q, which is no chosen array", at)
		}
	}
	plan.digest = fmt.Sprintf("%x", digest.Sum(nil))
	return plan, nil
}

// Digest is the same for two plans only if they read sources with the same
// metadata, and write the same store.
func (p *Plan) Digest() string { return p.digest }

// survey returns the chosen arrays and groups, and the directories above them.
func (p *planner) survey(ctx context.Context) (map[string]catalog.Found, error) {
	walk := catalog.Walk
	if len(p.Arrays) > 0 {
		walk = p.selection.Walk
	}
	found := map[string]catalog.Found{}
	for node, err := range walk(ctx, p.plan.source) {
		switch {
		case errors.Is(err, store.ErrUnlistable):
			return nil, option.Errorf("%w; name each array with --array", err)
		case err != nil:
			return nil, fmt.Errorf("%s: %w", cmp.Or(node.Path, "the root"), err)
		case node.Key != "":
			found[node.Path] = node
		}
	}
	if len(found) == 0 {
		return nil, option.Errorf("there is no Zarr array or group to convert; to join the netCDF, HDF5 or TIFF files of a folder, give --concat, and unpack those of a zip first")
	}
	for _, at := range slices.Collect(maps.Keys(found)) {
		for group := range catalog.Above(at) {
			if _, known := found[group]; known {
				continue
			}
			dir := store.Sub(p.plan.source, group)
			node, err := catalog.Read(ctx, dir)
			if err != nil {
				return nil, err
			}
			found[group] = catalog.Found{Path: group, Dir: dir, Node: node}
		}
	}
	return found, p.findFiles(ctx, found)
}

// findFiles looks at what else the groups hold.
func (p *planner) findFiles(ctx context.Context, found map[string]catalog.Found) error {
	var left []string
	for at, node := range found {
		if node.Array != nil || len(p.Arrays) > 0 {
			continue
		}
		for entry, err := range node.Dir.List(ctx) {
			key := store.Join(at, entry.Name)
			switch _, isNode := found[key]; {
			case err != nil:
				return fmt.Errorf("%s: %w", cmp.Or(at, "the root"), err)
			case entry.Name == omeXML && !entry.IsDir && !p.selection.Sliced():
				p.plan.files = append(p.plan.files, key)
			case entry.Name == "OME" && entry.IsDir && !isNode && !p.selection.Sliced():
				// Older releases of bioformats2raw put the XML in a folder that is no group.
				_, err := store.Stat(ctx, p.plan.source, store.Join(key, omeXML))
				switch {
				case errors.Is(err, store.ErrNotFound):
					left = append(left, key)
				case err != nil:
					return err
				default:
					p.plan.files = append(p.plan.files, store.Join(key, omeXML))
				}
			case !isNode && !strings.HasPrefix(entry.Name, ".") && !meta.IsDocument(entry.Name):
				left = append(left, key)
			}
		}
	}
	if len(left) > 0 {
		p.note("what is neither array nor group is left out: %d in all, such as %q", len(left), slices.Min(left))
	}
	return nil
}

func (p *planner) add(ctx context.Context, found catalog.Found) error {
	reserved := append(meta.DocumentKeys(), store.WorkFolder)
	switch {
	case found.Invalid != nil:
		return option.Errorf("%s: %w; repair it, or choose the other arrays with --array", found.Key, found.Invalid)
	case found.Path != "" && (!store.ValidKey(found.Path) || slices.Contains(reserved, path.Base(found.Path))):
		return option.Errorf("an array or group cannot have that name; choose the other arrays with --array")
	}
	attributes, err := p.selection.Attributes(ctx, catalog.TreeOf(p.plan.source), found.Path, found.Node.Node)
	if err != nil {
		return err
	}
	if found.Array == nil {
		group := &meta.Group{Format: cmp.Or(formatOf(found.Group), p.format), Attributes: attributes}
		p.plan.nodes[found.Path] = meta.Node{Group: translate.Group(group, found.Path, p.format)}
		return nil
	}
	source := *found.Array
	source.Attributes = attributes
	window, err := p.selection.Window(ctx, found.Path, found.Array)
	if err != nil {
		return err
	}
	a, err := p.planArray(found, &source, window.Box)
	if err != nil {
		return err
	}
	p.plan.arrays, p.plan.nodes[found.Path] = append(p.plan.arrays, a), meta.Node{Array: a.target}
	return nil
}

func formatOf(group *meta.Group) int {
	if group == nil {
		return 0
	}
	return group.Format
}
