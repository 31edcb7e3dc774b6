package writeback

// Zarr v2 describes a node in up to three files, which come in any order. A .zarray or a
// .zgroup makes the node, and from then on each of them is an edit of its zarr.json. While
// there is no node, .zattrs and .zmetadata are stored as plain files.
//
// The functions of this file are called with Tree.structure held for writing.

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// errEditedMeanwhile says that another writer has replaced the zarr.json that an edit started from.
var errEditedMeanwhile = errors.New("another writer keeps changing the metadata")

// writeV2Document writes or deletes one of a node's v2 documents.
func (t *Tree) writeV2Document(ctx context.Context, e *entry) error {
	dir := catalog.Parent(string(e.Key))
	var text []byte
	if e.Content != nil {
		var err error
		if text, err = readWhole(ctx, e.Content); err != nil {
			return err
		}
	}
	return t.editNode(ctx, dir, func(n *v2Node, base *store.Condition) error {
		if n == nil || !n.owns(path.Base(string(e.Key))) {
			return t.writeWithoutNode(ctx, n, *e, text, base)
		}
		return t.writeToNode(ctx, n, e, text, base)
	})
}

// editNode calls edit with the node that is at dir now, if any, and the condition under
// which to replace its zarr.json. It does so again if that fails: in v2 the writers of
// two different documents would both succeed.
func (t *Tree) editNode(ctx context.Context, dir string, edit func(*v2Node, *store.Condition) error) error {
	var failed *store.Condition
	return store.RetryWrite(ctx, func() error {
		stored, err := store.Current(ctx, t.Source, store.Join(dir, meta.V3Key))
		if err != nil {
			return err
		}
		if err := t.Chunks.Recheck(ctx, dir); err != nil {
			return err
		}
		n, err := t.v2NodeAt(ctx, dir)
		if err != nil {
			return err
		}
		base := new(store.Unchanged(stored))
		if failed != nil && *failed == *base { // a composite may show another version than it stores
			base = nil
		}
		if err = edit(n, base); errors.Is(err, errEditedMeanwhile) {
			failed = base
			return errors.Join(err, store.ErrConflict)
		}
		return err
	})
}

// writeToNode is for a document of a node that exists.
func (t *Tree) writeToNode(ctx context.Context, n *v2Node, e *entry, text []byte, base *store.Condition) error {
	name := path.Base(string(e.Key))
	_, exists := n.documents[name]
	documents := maps.Clone(n.documents)
	switch {
	case n.readOnly != nil:
		return t.checkInV2(ctx, target{key: string(e.Key)})
	case e.exclusive && exists:
		return vfs.Refusal{Errno: syscall.EEXIST}
	case e.Content == nil && !exists:
		return nil
	case e.Content == nil && meta.IsNodeKey(name):
		return t.deleteV2Node(ctx, n)
	case e.Content == nil:
		delete(documents, name)
	case meta.IsNodeKey(name) && !exists:
		return refuse(syscall.EINVAL, "/%s cannot be both an array and a group; delete it first", n.path)
	case name == meta.V2ArrayKey:
		documents[name] = withSeparatorOf(n.Array, text)
	default:
		documents[name] = append([]byte{}, text...) // which is not nil
	}
	return t.saveV2Node(ctx, n.path, n, documents, base)
}

// withSeparatorOf returns a .zarray that is written over an array's. zarr-python 2.13 leaves
// "dimension_separator" out when it resizes an array, and goes on writing chunks in folders.
func withSeparatorOf(array *meta.Array, zarray []byte) []byte {
	const field = "dimension_separator"
	document, err := meta.ParseObject(zarray)
	if err != nil || document.Has(field) || array.Keys.Separator == "." {
		return zarray
	}
	document.Set(field, array.Keys.Separator)
	return meta.EncodeDocument(document, 2)
}

// writeWithoutNode is for a document that no zarr.json stands for yet. n is nil, or an
// array that has been set aside or has no use for the document.
func (t *Tree) writeWithoutNode(ctx context.Context, n *v2Node, e entry, text []byte, base *store.Condition) error {
	key := string(e.Key)
	dir, name := catalog.Parent(key), path.Base(key)
	if e.Content == nil {
		return t.deleteFile(ctx, target{key: key})
	}
	isV2, err := t.staysV2(ctx, dir)
	if err != nil {
		return err
	}
	if n == nil && isV2 || !meta.IsNodeKey(name) {
		e.kind = plain
		t.warnIfV2Array(ctx, &e)
		return t.writeFile(ctx, &e, writeOptions{undoOnFailure: true})
	}
	documents := map[string][]byte{name: text}
	early := []string{meta.V2AttributesKey}
	if name == meta.V2GroupKey {
		early = append(early, meta.V2ConsolidatedKey)
	}
	for _, other := range early {
		_, text, err := store.ReadFile(ctx, t.Source, store.Join(dir, other), meta.MaxDocumentSize)
		if err == nil {
			documents[other] = append([]byte{}, text...)
		} else if !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	if err := t.checkFlatKeys(ctx, dir, describe(key, text).array); err != nil {
		return err
	}
	if err := t.saveV2Node(ctx, dir, n, documents, base); err != nil {
		return err
	}
	for _, other := range early {
		if documents[other] == nil {
			continue
		}
		if err := t.deleteFile(ctx, target{key: store.Join(dir, other)}); err != nil {
			return err
		}
	}
	return nil
}

// staysV2 reports whether a node at dir is, or would lie in, one that is stored as v2.
// Readers would not find a v3 node there.
func (t *Tree) staysV2(ctx context.Context, dir string) (bool, error) {
	for at := range catalog.Above(store.Join(dir, meta.V3Key)) {
		nearest, err := t.Chunks.Nearest(ctx, store.Join(at, meta.V3Key))
		if err != nil {
			return false, err
		}
		if nearest.Node != (meta.Node{}) {
			return nearest.Node.Format() == 2, nil
		}
	}
	return false, nil
}

// checkFlatKeys refuses a new array, unless that is nil, whose chunks came in folders that
// its metadata does not mention.
func (t *Tree) checkFlatKeys(ctx context.Context, dir string, array *meta.Array) error {
	if array == nil || !array.MayBeNested() {
		return nil
	}
	for entry, err := range t.list(ctx, dir) {
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if entry.IsDir && chunkname.IsIndex(entry.Name) {
			return refuseSeparator(dir, array)
		}
	}
	return nil
}

// deleteV2Node deletes the zarr.json, and leaves the other documents that it stood for as
// plain files. Their writer goes on to delete them, or puts the node back.
func (t *Tree) deleteV2Node(ctx context.Context, n *v2Node) error {
	for _, name := range []string{meta.V2AttributesKey, meta.V2ConsolidatedKey} {
		if !n.owns(name) {
			continue
		}
		key := store.Join(n.path, name)
		text, err := t.v2Document(ctx, n, name)
		if err == nil {
			err = store.PutBytes(ctx, t.Source, key, store.Condition{}, text)
		} else if errors.Is(err, store.ErrNotFound) {
			err = store.Delete(ctx, t.Source, key, store.Condition{}) // which a crash may have left
		}
		if err != nil {
			return err
		}
	}
	t.forgetV2Form(n.path)
	return t.deleteFile(ctx, target{key: store.Join(n.path, meta.V3Key), kind: document})
}

func (t *Tree) forgetV2Form(dir string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.v2Written, dir)
}

// saveV2Node gives the node at dir, which is n or nil, these documents.
func (t *Tree) saveV2Node(ctx context.Context, dir string, n *v2Node, documents map[string][]byte, base *store.Condition) error {
	written, err := meta.ParseDocuments(documents)
	if err != nil {
		return refuse(syscall.EINVAL, "the Zarr v2 metadata of /%s is invalid: %v", dir, err)
	}
	groups, err := t.groupsAbove(ctx, dir)
	if err != nil {
		return err
	}
	stored, err := editedDocument(dir, n, written, groups)
	if err != nil {
		return err
	}
	switch listing, isListed := documents[meta.V2ConsolidatedKey]; {
	case !isListed && written.Group != nil:
		stored, _ = meta.WithoutConsolidated(stored)
	case listing != nil && (n == nil || !bytes.Equal(listing, n.documents[meta.V2ConsolidatedKey]) || len(listing) == 0):
		if stored, err = t.withListing(ctx, dir, stored, listing, groups); err != nil {
			return err
		}
	}
	node, err := meta.ParseV3(stored.JSON())
	if err != nil {
		return refuse(syscall.EINVAL, "the metadata of /%s has no valid form in Zarr v3: %v", dir, err)
	}
	form := v2Form{
		digest: digestOf(node), documents: documents,
		nullFill: written.Array != nil && written.Array.NullFill, created: n == nil || n.created,
	}
	if n.isWritableArray() && difference(n.Array, nil, node.Array) == "" && shrinks(n.Array.Shape, node.Array.Shape) {
		form.beforeShrinking = t.uncachedReader(dir, n.Array)
	}
	if n == nil || n.file == nil || form.digest != n.digest {
		// The names of the dimensions follow the .zarray, and say where the array will grow.
		isNamed := n.isWritableArray() && n.created && n.Array.DimensionNames == nil && stored.Has("dimension_names")
		if err := t.writeText(ctx, dir, stored.JSON(), &entry{base: base, shardsAnew: isNamed}); err != nil {
			return err
		}
	}
	t.mu.Lock()
	t.v2Written[dir] = form
	t.mu.Unlock()
	if node.Group == nil {
		return nil
	}
	return t.nameImageAxes(ctx, dir, node.Group)
}

// uncachedReader returns a reader for an array of the chunks view, or nil if it has no shards.
func (t *Tree) uncachedReader(dir string, shown *meta.Array) *shards.Reader {
	stored, _ := meta.ParseV3(shown.Document.JSON()) // as it has been before
	layout, _ := shards.LayoutOf(stored.Array)
	if layout == nil {
		return nil
	}
	return shards.NewReader(store.Sub(t.Source, dir), stored.Array, layout, t.Cache, 0)
}

// writeText writes the zarr.json of dir, as a client of the chunks view would.
func (t *Tree) writeText(ctx context.Context, dir string, text []byte, e *entry) error {
	content := t.journal.NewContent()
	defer content.Release()
	if _, err := content.WriteAt(text, 0); err != nil {
		return err
	}
	if err := content.Seal(ctx); err != nil {
		return err
	}
	e.Key, e.Content, e.kind, e.modTime = journal.Key(store.Join(dir, meta.V3Key)), content, document, time.Now()
	return t.writeDocument(ctx, e)
}

// inV3 translates a v2 node, and returns it as it is parsed from its zarr.json.
func inV3(node meta.Node, at string) (translated meta.Node, err error) {
	if node.Group != nil {
		translated.Group = translate.Group(node.Group, at, 3)
	} else if translated.Array, err = translate.SameChunksInV3(node.Array); err != nil {
		return meta.Node{}, err
	}
	documents, err := translated.Documents()
	if err != nil {
		return meta.Node{}, err
	}
	return meta.ParseDocuments(documents)
}

// editedDocument returns the zarr.json, without shards, for a v2 node that is written where
// n is, which may be nil. groups has those above it, by path.
func editedDocument(at string, n *v2Node, written meta.Node, groups map[string]meta.Node) (meta.Object, error) {
	after, err := inV3(written, at)
	if err != nil {
		return meta.Object{}, refuse(syscall.EINVAL, "/%s cannot be stored as Zarr v3 without encoding it anew: %v. Choose other settings, "+
			"or write it as v2 through --view chunks and then run `zarrfs convert`", at, err)
	}
	document := documentOf(after)
	if n != nil && n.readOnly == nil {
		if document, err = n.withChanges(written, after); err != nil {
			return meta.Object{}, err
		}
	}
	if after.Array != nil && !document.Has("dimension_names") {
		translate.FitToImage(after.Array, at, groups)
		if after.Array.DimensionNames != nil {
			document.Set("dimension_names", after.Array.DimensionNames)
		}
	}
	return document, nil
}

// withChanges returns the node's zarr.json with what the writer has changed. So all that v2
// cannot say stays as it is. after is the translation of written.
func (n *v2Node) withChanges(written, after meta.Node) (meta.Object, error) {
	shown, err := meta.ParseDocuments(n.documents)
	if err != nil {
		return meta.Object{}, err
	}
	before, err := inV3(shown, n.path)
	if err != nil {
		return meta.Object{}, err
	}
	isArray := after.Array != nil
	if isArray != (before.Array != nil) || isArray && (!before.Array.Type.Equal(after.Array.Type) || len(before.Array.Shape) != len(after.Array.Shape)) {
		return documentOf(after), nil // it is another node
	}
	document := applyChanges(documentOf(n.Node), documentOf(before), documentOf(after))
	if attributes := applyChanges(n.Attributes().Clone(), before.Attributes(), after.Attributes()); attributes.Len() > 0 || document.Has("attributes") {
		document.Set("attributes", attributes)
	}
	if isArray && !written.Array.NullFill && shown.Array.NullFill { // null translates to the same as zero
		fill, _ := after.Array.Document.Get("fill_value")
		document.Set("fill_value", fill)
	}
	return document, nil
}

// applyChanges gives object those fields in which after differs from before.
func applyChanges(object, before, after meta.Object) meta.Object {
	for key := range before.All() {
		if _, stays := after.Get(key); !stays {
			object.Delete(key)
		}
	}
	for key, text := range after.All() {
		if _, existed := before.Get(key); !existed || !bytes.Equal(exactly(before.Value(key)), exactly(after.Value(key))) {
			object.Set(key, text)
		}
	}
	return object
}

// withListing returns the zarr.json of the group at dir with a .zmetadata in it.
func (t *Tree) withListing(ctx context.Context, dir string, group meta.Object, zmetadata []byte, groups map[string]meta.Node) (meta.Object, error) {
	entries, err := meta.ParseV2Consolidated(zmetadata)
	if err != nil {
		return meta.Object{}, refuse(syscall.EINVAL, "%s is invalid: %v", store.Join(dir, meta.V2ConsolidatedKey), err)
	}
	maps.Insert(groups, listedGroups(dir, entries))
	listing := meta.Listing{"": {meta.V3Key: group}}
	for name, entry := range entries {
		at := store.Join(dir, name)
		if name == "" {
			continue
		}
		if entry.Err != nil || !store.ValidKey(at) {
			return meta.Object{}, refuse(syscall.EINVAL, "the consolidated metadata of %q is invalid: %v", at, entry.Err)
		}
		n, err := t.v2NodeAt(ctx, at)
		if err != nil {
			return meta.Object{}, err
		}
		isV2, err := t.staysV2(ctx, at)
		var document meta.Object
		switch {
		case err != nil:
		case isV2 && n == nil:
			continue // a v3 group cannot list it
		case n != nil && n.isDecoded():
			document = documentOf(n.Node)
		default:
			document, err = editedDocument(at, n, entry.Node, groups)
		}
		if err != nil {
			return meta.Object{}, err
		}
		listing[name] = map[string]meta.Object{meta.V3Key: document}
	}
	return listing.Document(3), nil
}

// nameImageAxes gives the levels of a group's images the dimension names that OME-NGFF 0.5
// demands. Writers describe an image after its levels.
func (t *Tree) nameImageAxes(ctx context.Context, dir string, group *meta.Group) error {
	images, _ := ome.Parse(group.Attributes) // what is invalid demands nothing
	for _, image := range images {
		for _, level := range image.Levels {
			at := store.Join(dir, level.Path)
			if !store.ValidKey(at) {
				continue
			}
			err := t.editNode(ctx, at, func(n *v2Node, base *store.Condition) error {
				if !n.isWritableArray() || n.Array.DimensionNames != nil {
					return nil
				}
				return t.saveV2Node(ctx, at, n, n.documents, base)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
