package writeback

// The writable v2 view is the chunks view under other names. The tree and its journal hold
// the keys and documents of v3, so all that follows a write is the same for both views.
//
// This file shows a v3 node as the documents of v2, v2keys.go does so for its chunks, and
// v2write.go turns the documents that are written into a zarr.json. A node that is stored
// as v2 needs none of that.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A v2Node is one version of a v3 array or group, as the v2 view has it. It is not changed.
type v2Node struct {
	path string
	// Node has the chunks and codecs of the chunks view. It is empty for invalid metadata.
	meta.Node
	// file is the zarr.json. It is nil for an array that has been set aside.
	file store.File
	// readOnly says why the node cannot be changed. An array is then shown decoded.
	readOnly error
	v2Form
}

// A v2Form is the v2 metadata of a node.
//
// The translation to v3 drops spellings, the private attributes of NCZarr, and whether a
// fill value was null. So the tree remembers the form that was written, and shows that for
// as long as the zarr.json is the one that came of it.
type v2Form struct {
	// digest identifies the zarr.json: see [digestOf].
	digest [sha256.Size]byte
	// documents are by name. A .zmetadata that has to be worked out is nil.
	documents map[string][]byte
	nullFill  bool
	// created says that this mount made the node.
	created bool
	// beforeShrinking, unless nil, reads the sharded array in the shape that the last edit cut
	// down. zarr-python 2 deletes the chunks beyond a new shape only after it has stored that.
	// If it did not find them, they would come back when the array grows.
	beforeShrinking *shards.Reader
}

func isV2Document(name string) bool { return meta.IsDocument(name) && name != meta.V3Key }

// owns reports whether a name in the node's directory is that of a document which its
// zarr.json stands for, or rules out.
func (n *v2Node) owns(name string) bool {
	return n.file != nil && isV2Document(name) && (n.Array == nil || name != meta.V2ConsolidatedKey)
}

// v2NodeOf returns the v3 array that key lies in, or the v3 node that it lies directly in.
// It returns nil if there is none, and outside the v2 view.
func (t *Tree) v2NodeOf(ctx context.Context, key string) (*v2Node, error) {
	if t.Decoded == nil {
		return nil, nil
	}
	nearest, err := t.Chunks.Nearest(ctx, key)
	if err != nil || nearest.Document == nil && (nearest.Node.Array == nil || nearest.Node.Array.Format != 3) {
		return nil, err
	}
	n := v2Node{path: nearest.Path, Node: nearest.Node, file: nearest.Document}
	if n.Node == (meta.Node{}) {
		n.readOnly = errors.New("its zarr.json is invalid")
		return &n, nil
	}
	type formKey struct {
		tree *Tree
		node meta.Node // which the view keeps until the metadata changes
	}
	translated, found := cache.Get[*v2Node](t.Cache, formKey{t, n.Node})
	if !found {
		if translated, err = t.translateNode(ctx, n); err != nil {
			return nil, err
		}
		t.Cache.Put(cache.Index, formKey{t, n.Node}, translated, 1024+3*int64(documentOf(n.Node).TextSize()))
	}
	n = *translated
	t.mu.Lock()
	defer t.mu.Unlock()
	if written, found := t.v2Written[n.path]; found && written.digest == n.digest {
		n.v2Form = written
	}
	return &n, nil
}

// v2NodeAt is [Tree.v2NodeOf] for the node that has that path.
func (t *Tree) v2NodeAt(ctx context.Context, dir string) (*v2Node, error) {
	n, err := t.v2NodeOf(ctx, store.Join(dir, meta.V3Key))
	if n != nil && n.path != dir {
		return nil, nil
	}
	return n, err
}

// translateNode fills in the v2 form.
func (t *Tree) translateNode(ctx context.Context, n v2Node) (*v2Node, error) {
	groups, err := t.groupsAbove(ctx, n.path)
	if err != nil {
		return nil, err
	}
	n.digest = digestOf(n.Node)
	shown, err := inV2(n.Node, n.path, groups)
	if err == nil {
		n.documents, err = shown.Documents()
	}
	if n.readOnly = err; err != nil {
		return &n, nil //nolint:nilerr // the node is shown all the same
	}
	n.nullFill = shown.Array != nil && shown.Array.NullFill
	if attributes, _ := meta.ParseObject(n.documents[meta.V2AttributesKey]); attributes.Len() == 0 {
		delete(n.documents, meta.V2AttributesKey)
	}
	if n.Group != nil && n.Group.Document.Value("consolidated_metadata") != nil {
		n.documents[meta.V2ConsolidatedKey] = nil
	}
	return &n, nil
}

// inV2 translates a v3 node without shards. groups has those above it, by path.
func inV2(node meta.Node, at string, groups map[string]meta.Node) (meta.Node, error) {
	if node.Group != nil {
		return meta.Node{Group: translate.Group(node.Group, at, 2)}, nil
	}
	// Names that only OME-NGFF 0.5 demands would cost an image its fill value.
	source, fitted := *node.Array, *node.Array
	fitted.DimensionNames = nil
	translate.FitToImage(&fitted, at, groups)
	if slices.Equal(fitted.DimensionNames, source.DimensionNames) && !source.Attributes.Has(cf.FillValueKey) {
		source.DimensionNames = nil
	}
	array, err := translate.SameChunksInV2(&source)
	return meta.Node{Array: array}, err
}

// groupsAbove returns the metadata above a node, by path.
func (t *Tree) groupsAbove(ctx context.Context, at string) (map[string]meta.Node, error) {
	groups := map[string]meta.Node{}
	for dir := range catalog.Above(at) {
		nearest, err := t.Chunks.Nearest(ctx, store.Join(dir, meta.V3Key))
		if err != nil {
			return nil, err
		}
		groups[dir] = nearest.Node
	}
	return groups, nil
}

// withoutShards returns a v3 array as the chunks view shows it.
func withoutShards(array *meta.Array) *meta.Array {
	shown := *array
	if layout, _ := shards.LayoutOf(array); layout != nil {
		shown.Chunks, shown.Codecs = layout.ChunkShape, layout.Codecs
	}
	return &shown
}

// documentOf returns a copy of the zarr.json of a v3 node, in which no array has shards.
func documentOf(node meta.Node) meta.Object {
	if node.Array != nil {
		shown := withoutShards(node.Array)
		if shown.IsRectilinear() {
			return shown.Document.Clone()
		}
		return shown.DocumentWith(shown.Chunks, shown.Codecs)
	}
	document, _, _ := meta.EditConsolidated(node.Group.Document, func(_ string, array *meta.Array) (meta.Object, error) {
		return documentOf(meta.Node{Array: array}), nil
	})
	return document.Clone()
}

// digestOf is the same for a v3 node however it is sharded, and its fields are ordered.
func digestOf(node meta.Node) [sha256.Size]byte {
	return sha256.Sum256(exactly(documentOf(node)))
}

// exactly spells a JSON value without space, and whatever the order of its keys.
func exactly(value any) []byte {
	var parts [][]byte
	switch value := value.(type) {
	case meta.Object:
		for key := range value.All() {
			parts = append(parts, fmt.Appendf(nil, "%q:%s", key, exactly(value.Value(key))))
		}
		slices.SortFunc(parts, bytes.Compare)
		return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
	case []any:
		for _, element := range value {
			parts = append(parts, exactly(element))
		}
		return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
	case string:
		return fmt.Appendf(nil, "%q", value)
	}
	return fmt.Append(nil, value)
}

// shownInV2 answers for a key that the v2 view does not take from the chunks view.
func (t *Tree) shownInV2(ctx context.Context, key string) (_ store.Node, answered bool, _ error) {
	n, err := t.v2NodeOf(ctx, key)
	if n == nil {
		return nil, err != nil, err
	}
	name := relative(key, n.path)
	switch {
	case n.isDecoded():
		node, err := store.Resolve(ctx, t.Decoded, key)
		return node, true, err
	case n.isUnprefixed(name):
		return nil, true, store.ErrChanged // the name was looked up before the array's keys were known
	case n.beforeShrinking != nil && chunkname.Is(path.Base(key)):
		return t.shownCutOff(ctx, key)
	case !n.owns(name) || name != path.Base(key):
		return nil, false, nil
	case n.readOnly != nil:
		return nil, true, fmt.Errorf("/%s cannot be shown as Zarr v2: %w", n.path, n.readOnly)
	}
	text, err := t.v2Document(ctx, n, name)
	if err != nil {
		return nil, true, err
	}
	return store.Bytes(text, n.file.Info().ModTime), true, nil
}

// isDecoded reports whether the node is an array that is taken from [Options.Decoded].
func (n *v2Node) isDecoded() bool { return n.Array != nil && n.file != nil && n.readOnly != nil }

// isWritableArray reports whether the node, which may be nil, is an array that can be edited.
func (n *v2Node) isWritableArray() bool {
	return n != nil && n.Array != nil && n.file != nil && n.readOnly == nil
}

// v2Document returns the text of one of the node's documents.
func (t *Tree) v2Document(ctx context.Context, n *v2Node, name string) ([]byte, error) {
	text, exists := n.documents[name]
	if !exists {
		return nil, store.NotFound(store.Join(n.path, name))
	}
	if text != nil {
		return text, nil
	}
	type listingKey struct {
		tree  *Tree
		group *meta.Group
	}
	return cache.Load(ctx, t.Cache, cache.Index, listingKey{t, n.Group}, func(ctx context.Context) ([]byte, int64, error) {
		text, err := t.v2Listing(ctx, n)
		return text, int64(len(text) + n.Group.Document.TextSize()), store.Required(err)
	})
}

// v2Listing translates the consolidated metadata of a group.
func (t *Tree) v2Listing(ctx context.Context, n *v2Node) ([]byte, error) {
	entries, err := n.Group.Consolidated()
	if err != nil {
		return nil, err
	}
	groups, err := t.groupsAbove(ctx, n.path)
	if err != nil {
		return nil, err
	}
	maps.Insert(groups, listedGroups(n.path, entries))
	listing := meta.Listing{}
	for name, entry := range entries {
		at := store.Join(n.path, name)
		if entry.Err != nil {
			continue
		}
		if entry.Array != nil {
			entry.Array = withoutShards(entry.Array)
		}
		if shown, untranslatable := inV2(entry.Node, at, groups); untranslatable == nil {
			err = listing.Add(name, shown)
		} else if isDecodable(entry.Array) {
			listing[name], err = t.decodedDocuments(ctx, at)
		}
		if err != nil {
			return nil, err
		}
	}
	return meta.EncodeDocument(listing.Document(2), 2), nil
}

// listedGroups yields the groups in the consolidated metadata of dir, by path.
func listedGroups(dir string, entries map[string]meta.Entry) iter.Seq2[string, meta.Node] {
	return func(yield func(string, meta.Node) bool) {
		for name, entry := range entries {
			if entry.Group != nil && !yield(store.Join(dir, name), entry.Node) {
				return
			}
		}
	}
}

func chainOf(array *meta.Array) (*codec.Chain, error) {
	return codec.NewChain(codec.Spec{Format: array.Format, Codecs: array.Codecs, Type: array.Type, Shape: array.Chunks, Fill: array.Fill})
}

func isDecodable(array *meta.Array) bool {
	if array.Unsupported != nil {
		return false
	}
	_, err := chainOf(array)
	return err == nil
}

// decodedDocuments returns those of an array in [Options.Decoded], or none if it has gone.
func (t *Tree) decodedDocuments(ctx context.Context, array string) (map[string]meta.Object, error) {
	node, err := catalog.Read(ctx, store.Sub(t.Decoded, array))
	if err != nil || node.Array == nil {
		return nil, err
	}
	return node.ParsedDocuments(), nil
}
