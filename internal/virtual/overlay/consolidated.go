package overlay

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// withConsolidated returns a group's zarr.json or .zmetadata. If any node below
// cannot be read there is no consolidated metadata, and so readers list the tree
// and meet the failure for themselves.
func (o *Overlay) withConsolidated(ctx context.Context, g group) (document meta.Object, exists bool) {
	nodes, err := o.storedListing(o.stored.AcceptRecent(ctx), g)
	if err == nil && nodes != nil {
		err = o.addListing(ctx, nodes, g, "")
	}
	if err == nil && nodes != nil {
		dropOrphans(nodes)
		return nodes.Document(g.format), true
	}
	if g.format == 2 {
		return meta.Object{}, false
	}
	document, _ = meta.WithoutConsolidated(g.documents[meta.V3Key])
	return document, true
}

// storedListing returns the documents of the stored nodes below a group, or nil if the
// group is to have no consolidated metadata.
func (o *Overlay) storedListing(ctx context.Context, g group) (meta.Listing, error) {
	base := store.Sub(o.base, g.key)
	entries, err := catalog.Consolidated(ctx, base, g.stored)
	if err != nil {
		return nil, err
	} else if entries == nil {
		if wanted, err := o.wantsConsolidated(ctx, g); err != nil || !wanted {
			return nil, err
		}
		return walk(ctx, base, g.format)
	}
	nodes := meta.Listing{}
	for key, entry := range entries {
		if entry.Err != nil {
			return nil, entry.Err
		}
		nodes[key] = entry.ParsedDocuments()
	}
	return nodes, nil
}

// wantsConsolidated reports whether the tree should be walked to make consolidated
// metadata for a group. A stored group that never had any is not worth the walk. The top
// of a v2 store is the exception, since only readers of .zmetadata wait for it.
func (o *Overlay) wantsConsolidated(ctx context.Context, g group) (bool, error) {
	original := store.Sub(o.Original, g.key)
	node, err := o.original.Node(ctx, g.key)
	if err != nil || node.Group == nil || g.format == 2 && g.key == "" {
		return true, err
	}
	entries, err := catalog.Consolidated(ctx, original, node)
	return entries != nil, err
}

// walk lists the nodes that a reader of that format would find.
func walk(ctx context.Context, dir store.Dir, format int) (meta.Listing, error) {
	nodes := meta.Listing{}
	for found, err := range catalog.Walk(ctx, dir) {
		switch {
		case err != nil:
			return nil, err
		case found.Invalid != nil:
			return nil, found.Invalid
		case found.Key != "" && found.Format() == format:
			nodes[found.Path] = found.ParsedDocuments()
		}
	}
	return nodes, nil
}

// addListing lists a group at key, and all that is added below it.
func (o *Overlay) addListing(ctx context.Context, nodes meta.Listing, top group, key string) error {
	whole := store.Join(top.key, key)
	if open := o.Opener(whole); open != nil {
		array, err := open(ctx)
		if err == nil && array.Metadata.Format == top.format {
			nodes[key], err = array.Objects()
		}
		return err
	}
	g, err := o.group(ctx, whole)
	if err != nil || g.format != top.format {
		return err
	}
	nodes[key] = g.documents
	for _, name := range o.children(whole) {
		if err := o.addListing(ctx, nodes, top, store.Join(key, name)); err != nil {
			return err
		}
	}
	return nil
}

// dropOrphans removes the nodes that lie in no group, which zarr-python refuses.
func dropOrphans(nodes meta.Listing) {
	for key := range nodes {
		for group := range catalog.Above(key) {
			if group != "" && nodes[group] == nil {
				delete(nodes, key)
			}
		}
	}
}
