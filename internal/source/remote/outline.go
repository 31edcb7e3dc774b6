package remote

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An outline is what metadata says about one directory.
type outline struct {
	// documents names the metadata files that are there, and versions holds their versions
	// in the same order.
	documents, versions []string
	// unasked names the metadata files that were not requested, because the outline does
	// not depend on them. Only a listing looks for them.
	unasked []string
	isGroup bool
	// below holds the keys of the nodes that metadata names below, sorted.
	below []string
	// consolidated is set if consolidated metadata covers the directory.
	consolidated bool
	// arrays are the grids in its own consolidated metadata, by key.
	arrays map[string]*chunkDir
	// convention is what the group's attributes say of its children.
	convention catalog.Convention
	// described is set if metadata is meant to name what is here, so that the
	// directory can be listed even if none of that exists.
	described bool
	// inOptional is set at and below one of the [catalog.OptionalOMEMembers].
	inOptional bool
	// chunks is set in an array's directory and in those of its chunks.
	chunks *chunkDir
	// refusal is the server's permission error for a document, which may or may not exist.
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
	if own.convention.NumbersImages {
		ome, err := d.child(catalog.OMEFolder).ownOutline(ctx)
		if err != nil {
			return nil, err
		}
		inherited = append(inherited, ome.convention.Series...)
	}
	joined := *own
	if len(inherited) > 0 {
		joined.below = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.below, inherited))))
	}
	joined.consolidated = own.consolidated || above.consolidated && above.hasDir(name)
	joined.inOptional = above.inOptional || above.hasOptionalMembers() && slices.Contains(catalog.OptionalOMEMembers(), name)
	joined.described = own.convention.IsOME || joined.consolidated || joined.inOptional || len(inherited) > 0
	if joined.consolidated && len(own.documents) == 0 {
		joined.chunks, err = d.consolidatedGrid(ctx)
	}
	return &joined, err
}

// hasOptionalMembers reports whether the group is one in which [catalog.OptionalOMEMembers] are looked for.
func (o *outline) hasOptionalMembers() bool { return o.convention.IsOME || o.arrays != nil }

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
		return true, nil //nolint:nilerr // a refusal counts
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
	ctx = d.tree.acceptRecent(ctx)
	if previous != nil && previous.refusal == nil {
		// Consolidated metadata may be large, so it is read again only if it changed.
		current, _, err := d.probe(ctx, func(name string) (store.File, []byte, error) {
			return d.Fetch(ctx, name, store.Range{})
		})
		if err != nil || current.refusal == nil && slices.Equal(current.versions, previous.versions) {
			return previous, err
		}
	}
	o, texts, err := d.probe(ctx, func(name string) (store.File, []byte, error) {
		return catalog.ReadDocument(ctx, d, name)
	})
	if err != nil {
		return nil, err
	}
	o.learn(catalog.ContentsOf(texts))
	return o, nil
}

// probe finds the directory's metadata files, and returns their texts by name. It
// asks in rounds, and stops as soon as the rest could make no difference.
func (d *dir) probe(ctx context.Context, fetch func(name string) (store.File, []byte, error)) (*outline, map[string][]byte, error) {
	o, texts := &outline{unasked: meta.DocumentKeys()}, map[string][]byte{}
	for names := d.nextToProbe(o); len(names) > 0; names = d.nextToProbe(o) {
		files, found := make([]store.File, len(names)), make([][]byte, len(names))
		failures := parallel.All(names, func(i int, name string) (err error) {
			if name == catalog.OMEXML {
				files[i], err = store.Stat(ctx, d.Dir, name)
			} else {
				files[i], found[i], err = fetch(name)
			}
			return err
		})
		for i, name := range names {
			switch err := failures[i]; {
			case err == nil:
				o.documents = append(o.documents, name)
				o.versions = append(o.versions, files[i].Info().Version)
				texts[name] = found[i]
			case errors.Is(err, fs.ErrPermission):
				o.refusal = cmp.Or(o.refusal, err)
			case !errors.Is(err, store.ErrNotFound):
				return nil, nil, err
			}
		}
		o.unasked = slices.DeleteFunc(o.unasked, func(name string) bool { return slices.Contains(names, name) })
	}
	return o, texts, nil
}

// nextToProbe returns the files to ask for next, given those that were found.
func (d *dir) nextToProbe(o *outline) []string {
	unasked := func(name string) bool { return slices.Contains(o.unasked, name) }
	found := func(name string) bool { return slices.Contains(o.documents, name) }
	name := path.Base(d.key)
	switch {
	case unasked(meta.V3Key) && name == catalog.OMEFolder:
		return []string{meta.V3Key, catalog.OMEXML}
	case unasked(meta.V3Key):
		return []string{meta.V3Key}
	case found(meta.V3Key) || found(meta.V2ArrayKey):
		return nil
	case unasked(meta.V2ArrayKey):
		return []string{meta.V2ArrayKey, meta.V2GroupKey}
	// Some stores have a .zmetadata or .zattrs without a .zgroup.
	case unasked(meta.V2AttributesKey) && (found(meta.V2GroupKey) || d.parent == nil || looksLikeAFolder(name)):
		return []string{meta.V2AttributesKey, meta.V2ConsolidatedKey}
	}
	return nil
}

// learn keeps what the tree needs of a directory's contents, which may be large.
func (o *outline) learn(contents catalog.Contents) {
	if contents.Array != nil {
		o.chunks = newChunkDir(contents.Array)
		return
	}
	o.isGroup, o.convention, o.below = contents.Group != nil, contents.Convention, contents.Below
	if contents.Consolidated == nil {
		return
	}
	o.consolidated, o.arrays = true, map[string]*chunkDir{}
	for key, entry := range contents.Consolidated {
		if entry.Array != nil {
			o.arrays[key] = newChunkDir(entry.Array)
		}
	}
}
