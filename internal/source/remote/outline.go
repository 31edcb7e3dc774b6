package remote

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var documentNames = [...]string{meta.V3Key, meta.V2ArrayKey, meta.V2GroupKey, meta.V2AttributesKey, meta.V2ConsolidatedKey}

// An outline is what metadata says about one directory.
type outline struct {
	// documents are the metadata files that are there, and versions theirs.
	documents, versions []string
	isGroup             bool
	// below holds the keys of the nodes that metadata names below, sorted.
	below []string
	// consolidated is set if consolidated metadata covers the directory.
	consolidated bool
	// arrays are the grids in its own consolidated metadata, by key.
	arrays map[string]*chunkDir
	// convention is what the group's attributes say of its children.
	convention convention
	// described is set if metadata is meant to name what is here, so that the
	// directory can be listed even if none of that exists.
	described bool
	// inAnnex is set at and below one of the [annexes].
	inAnnex bool
	// chunks is set in an array's directory and in those of its chunks.
	chunks *chunkDir
	// refusal is how the server refused a document that may or may not exist.
	refusal error
}

// within returns the keys that lie below the child name, relative to it.
func (o *outline) within(name string) []string {
	var keys []string
	first, _ := slices.BinarySearch(o.below, name+"/")
	for _, key := range o.below[first:] {
		rest, ok := strings.CutPrefix(key, name+"/")
		if !ok {
			break
		}
		keys = append(keys, rest)
	}
	return keys
}

// namedChildren returns those of the keys below that lie directly in the directory.
func (o *outline) namedChildren() []string {
	return slices.DeleteFunc(slices.Clone(o.below), func(key string) bool { return strings.Contains(key, "/") })
}

func (o *outline) hasDir(name string) bool {
	if o.chunks != nil {
		return o.chunks.child(name) != nil
	}
	_, found := slices.BinarySearch(o.below, name)
	return found
}

// outline joins what the directory's own metadata says to what its ancestors' does.
func (d *dir) outline(ctx context.Context) (*outline, error) {
	above, name := &outline{}, path.Base(d.key)
	if d.parent != nil {
		var err error
		if above, err = d.parent.outline(ctx); err != nil {
			return nil, err
		}
	}
	if above.chunks != nil {
		return &outline{chunks: above.chunks.child(name)}, nil
	}
	own, err := d.ownOutline(ctx)
	if err != nil || own.chunks != nil {
		return own, err
	}
	inherited := above.within(name)
	if own.convention.numbersImages {
		ome, err := d.child(omeFolder).ownOutline(ctx)
		if err != nil {
			return nil, err
		}
		inherited = append(inherited, withAncestors(ome.convention.series)...)
	}
	joined := *own
	if len(inherited) > 0 {
		joined.below = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.below, inherited))))
	}
	joined.consolidated = own.consolidated || above.consolidated && above.hasDir(name)
	joined.inAnnex = above.inAnnex || above.hasAnnexes() && slices.Contains(annexes, name)
	joined.described = own.convention.isOME || joined.consolidated || joined.inAnnex || len(inherited) > 0
	if joined.consolidated && len(own.documents) == 0 {
		joined.chunks, err = d.consolidatedGrid(ctx)
	}
	return &joined, err
}

// hasAnnexes reports whether the group is one in which [annexes] are looked for.
func (o *outline) hasAnnexes() bool { return o.convention.isOME || o.arrays != nil }

// consolidatedGrid returns the grid of an array that only the consolidated
// metadata of a group above describes, or nil.
func (d *dir) consolidatedGrid(ctx context.Context) (*chunkDir, error) {
	for group := d.parent; group != nil; group = group.parent {
		o, err := group.ownOutline(ctx)
		if err != nil {
			return nil, err
		}
		if chunks := o.arrays[strings.TrimPrefix(d.key[len(group.key):], "/")]; chunks != nil {
			return chunks, nil
		}
	}
	return nil, nil
}

// exists reports whether the directory has metadata, or leads to some. A refusal
// counts, so that whoever goes on to read it gets the error.
func (d *dir) exists(ctx context.Context) (bool, error) {
	o, err := d.outline(ctx)
	if err != nil {
		return false, err
	}
	if len(o.documents) > 0 || o.refusal != nil {
		return true, nil
	}
	for _, name := range o.namedChildren() {
		if found, err := d.child(name).exists(ctx); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

type outlineKey struct {
	tree *tree
	key  string
}

func (d *dir) ownOutline(ctx context.Context) (*outline, error) {
	return cache.Fresh(ctx, d.tree.cache, outlineKey{d.tree, d.key}, d.tree.ttl, func(ctx context.Context, previous *outline) (*outline, int64, error) {
		o, err := d.readOutline(ctx, previous)
		if err != nil {
			return nil, 0, err
		}
		size := int64(1024 + 160*len(o.arrays))
		for _, key := range o.below {
			size += int64(len(key)) + 16
		}
		return o, size, nil
	})
}

func (d *dir) readOutline(ctx context.Context, previous *outline) (*outline, error) {
	if previous != nil {
		// Consolidated metadata may be large, so it is read again only if it changed.
		current, _, err := d.probe(ctx, func(name string) (store.File, []byte, error) {
			return store.Fetch(ctx, d.Dir, name, store.Range{})
		})
		if err != nil || slices.Equal(current.versions, previous.versions) && current.refusal == nil && previous.refusal == nil {
			return previous, err
		}
	}
	o, documents, err := d.probe(ctx, func(name string) (store.File, []byte, error) {
		return store.ReadFile(ctx, d.Dir, name, meta.MaxDocumentSize)
	})
	if err == nil {
		o.learn(documents)
	}
	return o, err
}

// probe asks for every kind of document at once.
func (d *dir) probe(ctx context.Context, fetch func(name string) (store.File, []byte, error)) (*outline, map[string][]byte, error) {
	names := documentNames[:]
	if path.Base(d.key) == omeFolder {
		names = append(slices.Clone(names), omeXML)
	}
	files, texts := make([]store.File, len(names)), make([][]byte, len(names))
	failures := inParallel(names, func(i int, name string) (err error) {
		if name == omeXML {
			files[i], err = store.Stat(ctx, d.Dir, name)
		} else {
			files[i], texts[i], err = fetch(name)
		}
		return err
	})
	o, documents := &outline{}, map[string][]byte{}
	for i, name := range names {
		switch err := failures[i]; {
		case err == nil:
			o.documents = append(o.documents, name)
			o.versions = append(o.versions, files[i].Info().Version)
			documents[name] = texts[i]
		case errors.Is(err, fs.ErrPermission):
			o.refusal = cmp.Or(o.refusal, err)
		case !errors.Is(err, store.ErrNotFound):
			return nil, nil, err
		}
	}
	return o, documents, nil
}

// learn takes what it can from documents. Those that are damaged add nothing
// here, and are reported by whoever reads them as Zarr.
func (o *outline) learn(documents map[string][]byte) {
	var node meta.Node
	var listed map[string]meta.Entry
	if text, ok := documents[meta.V3Key]; ok {
		node, _ = meta.ParseV3(text)
		if node.Group != nil {
			listed, _ = node.Group.Consolidated()
		}
	} else if text, ok := documents[meta.V2ArrayKey]; ok {
		node.Array, _ = meta.ParseV2Array(text, nil)
	} else {
		node.Group, _ = meta.ParseV2Group(documents[meta.V2GroupKey], documents[meta.V2AttributesKey])
		listed, _ = meta.ParseV2Consolidated(documents[meta.V2ConsolidatedKey])
	}
	if node.Array != nil {
		o.chunks = newChunkDir(node.Array)
		return
	}
	if node.Group != nil {
		o.isGroup, o.convention = true, conventionOf(node.Group.Attributes)
	}
	o.below = withAncestors(slices.AppendSeq(slices.Clone(o.convention.named), maps.Keys(listed)))
	if listed == nil {
		return
	}
	o.consolidated, o.arrays = true, map[string]*chunkDir{}
	for key, entry := range listed {
		if entry.Array != nil {
			o.arrays[key] = newChunkDir(entry.Array)
		}
	}
}

// withAncestors returns the valid keys and the directories on the way to them, sorted.
func withAncestors(keys []string) []string {
	var all []string
	for _, key := range keys {
		for key = strings.Trim(key, "/"); store.ValidKey(key); key = key[:max(strings.LastIndex(key, "/"), 0)] {
			all = append(all, key)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
