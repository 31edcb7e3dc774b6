package attrs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// document returns the file that is shown at a key for which [Tree.edits] holds.
func (t *Tree) document(ctx context.Context, key string) (shown store.File, err error) {
	err = store.RetryRead(ctx, func() error {
		inputs, err := t.inputsOf(ctx, key)
		if err == nil {
			shown, err = t.editedFile(ctx, key, inputs)
		}
		return err
	})
	return shown, err
}

// inputsOf returns, by name, the stored documents that the one at key is made from.
func (t *Tree) inputsOf(ctx context.Context, key string) (map[string]store.File, error) {
	names := []string{path.Base(key)}
	if names[0] == meta.V2ArrayKey || names[0] == meta.V2AttributesKey {
		names = []string{meta.V2AttributesKey, meta.V2ArrayKey, meta.V2GroupKey}
	}
	inputs := map[string]store.File{}
	for _, name := range names {
		file, err := store.Stat(ctx, t.stored, store.Join(catalog.Parent(key), name))
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		inputs[name] = file
		if meta.IsNodeKey(name) {
			break
		}
	}
	return inputs, nil
}

type documentKey struct {
	tree          *Tree
	key, versions string
}

func (t *Tree) editedFile(ctx context.Context, key string, inputs map[string]store.File) (store.File, error) {
	var versions string
	var model store.File // a .zattrs that is not stored is like the node's document
	for _, name := range meta.DocumentKeys() {
		if file := inputs[name]; file != nil {
			versions, model = versions+name+file.Info().Version, file
		}
	}
	stored := inputs[path.Base(key)]
	if stored != nil {
		model = stored
	} else if model == nil || path.Base(key) != meta.V2AttributesKey {
		return nil, store.NotFound(key)
	}
	edited, err := cache.Load(ctx, t.Cache, cache.Index, documentKey{t, key, versions}, func(ctx context.Context) (store.File, int64, error) {
		text, err := t.editedText(ctx, key, inputs)
		if text == nil {
			return nil, int64(len(versions)), err
		}
		return store.Bytes(text, t.ModTime), int64(len(versions) + len(text)), nil
	})
	switch {
	case err != nil:
		return nil, store.Required(err)
	case edited != nil:
		return replace(model, edited), nil
	case stored == nil:
		return nil, store.NotFound(key)
	}
	return stored, nil
}

// editedText returns nil if the document is shown as it is stored. That includes one that
// is invalid, which is for its reader to report.
func (t *Tree) editedText(ctx context.Context, key string, inputs map[string]store.File) ([]byte, error) {
	texts := map[string][]byte{}
	for name, file := range inputs {
		size := file.Info().Size
		if size > meta.MaxDocumentSize {
			return nil, fmt.Errorf("%s is %w: it has %d bytes", key, store.ErrTooLarge, size)
		}
		var err error
		if texts[name], err = store.ReadRange(ctx, file, store.Range{Length: size}); err != nil {
			return nil, err
		}
	}
	return t.editDocument(key, texts, t.apply)
}

// editDocument calls edit for the affected nodes that the document at key describes, with
// their paths from the top. Texts has that document by name and, in v2, the node's other one.
// The result is nil if nothing changed.
func (t *Tree) editDocument(key string, texts map[string][]byte, edit meta.ListedEdit) ([]byte, error) {
	at, name := catalog.Parent(key), path.Base(key)
	var document meta.Object
	var changed bool
	if name == meta.V2ConsolidatedKey {
		document, _ = meta.ParseObject(texts[name]) // an invalid one lists nothing
	} else if node, invalid := meta.ParseDocuments(texts); invalid == nil && (node.Array != nil || node.Group != nil) {
		var err error
		if node, changed, err = edit(at, node); err != nil {
			return nil, fmt.Errorf("the layout's attrs for %q: %w", "/"+at, err)
		}
		document = node.ParsedDocuments()[name]
	}
	format := 2
	if name == meta.V3Key {
		format = 3
	}
	if name == meta.ConsolidatedKey(format) {
		isAffected := func(below string) bool { return t.affected[store.Join(at, below)] }
		listing, changedBelow, err := meta.EditListed(document, format, isAffected, func(below string, node meta.Node) (meta.Node, bool, error) {
			return edit(store.Join(at, below), node)
		})
		if err != nil {
			return nil, fmt.Errorf("the layout's attrs in %s: %w", key, err)
		}
		document, changed = listing, changed || changedBelow
	}
	if !changed {
		return nil, nil
	}
	return meta.EncodeDocument(document, format), nil
}

// An editedFile has the bytes of an edited document, and the facts of a stored one.
type editedFile struct {
	store.File
	info store.Info
}

func (f editedFile) Info() store.Info { return f.info }

// replace returns edited in the place of stored. The metadata file of a generated or
// joined array goes on carrying its values, and that of an indexed array its index.
func replace(stored, edited store.File) store.File {
	info, own := stored.Info(), edited.Info()
	info.Size = own.Size
	info.Version = fmt.Sprintf("attrs:%x", sha256.Sum256([]byte(own.Version+info.Version)))
	if own.ModTime.After(info.ModTime) {
		info.ModTime = own.ModTime
	}
	file := editedFile{edited, info}
	if values, carriesValues := stored.(engine.Computed); carriesValues {
		return struct {
			editedFile
			engine.Computed
		}{file, values}
	}
	if index, carriesIndex := stored.(engine.Indexed); carriesIndex {
		return struct {
			editedFile
			engine.Indexed
		}{file, index}
	}
	return file
}
