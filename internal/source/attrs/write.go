package attrs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// checkWritable refuses the chunks of a [completeArray].
func (d *dir) checkWritable(ctx context.Context, key string) error {
	if !chunkname.IsExact(path.Base(key)) {
		return nil
	}
	array, within, err := d.tree.completeArrayAbove(ctx, store.Join(d.key, key))
	if array == nil {
		return err
	}
	_, _, err = array.Route(ctx, within)
	return err
}

func (d *dir) Route(ctx context.Context, key string) (store.Dir, string, error) {
	if err := d.checkWritable(ctx, key); err != nil {
		return nil, "", err
	}
	return d.Dir, key, nil
}

func (d *dir) Delete(ctx context.Context, key string, c store.Condition) error {
	c, err := d.prepareWrite(ctx, key, c)
	if err != nil {
		return err
	}
	return store.Delete(ctx, d.Dir, key, c)
}

// Put stores a document without the changes that its writer has only handed back.
func (d *dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	c, err := d.prepareWrite(ctx, key, c)
	if err != nil {
		return err
	}
	whole := store.Join(d.key, key)
	if !d.tree.edits(whole) {
		return store.Put(ctx, d.Dir, key, c, write)
	}
	var written bytes.Buffer
	if err := write(&written); err != nil {
		return err
	}
	text, err := d.tree.withoutChanges(ctx, whole, written.Bytes())
	if err != nil {
		return err
	}
	return store.PutBytes(ctx, d.Dir, key, c, text)
}

// prepareWrite checks that key may be written, and turns a condition on what is shown there
// into one on what is stored.
func (d *dir) prepareWrite(ctx context.Context, key string, c store.Condition) (store.Condition, error) {
	whole := store.Join(d.key, key)
	if err := d.checkWritable(ctx, key); err != nil || !d.tree.edits(whole) || c.Version == "" || c.Absent {
		return c, err
	}
	// In this order, a change in between fails one of the two conditions.
	stored, err := store.Current(ctx, d.Dir, key)
	if err != nil {
		return c, err
	}
	shown, err := store.Current(ctx, d, key)
	if err != nil {
		return c, err
	}
	if shown == nil || !c.Holds(shown.Info().Version) {
		return c, fmt.Errorf("%s: %w", whole, store.ErrConflict)
	}
	return store.Unchanged(stored), nil
}

// withoutChanges returns what is to be stored of a document that was written to key.
func (t *Tree) withoutChanges(ctx context.Context, key string, written []byte) ([]byte, error) {
	texts := map[string][]byte{path.Base(key): written}
	if path.Base(key) == meta.V2AttributesKey {
		texts[meta.V2GroupKey] = []byte(`{"zarr_format": 2}`) // attributes are parsed only as part of a node
	}
	text, err := t.editDocument(key, texts, func(at string, node meta.Node) (meta.Node, bool, error) {
		if t.changes[at].Len() == 0 {
			return node, false, nil
		}
		stored, err := catalog.Read(ctx, store.Sub(t.stored, at))
		if err != nil || stored.Array == nil && stored.Group == nil {
			return node, false, err // all of a new node is its writer's
		}
		return t.revert(at, stored.Node, node)
	})
	if text == nil {
		return written, err
	}
	return text, nil
}

// revert is the reverse of [Tree.apply]. Where a written node says what the stored one is
// shown to, it gets what is stored. Whatever else it says is its writer's, and stays.
func (t *Tree) revert(at string, stored, written meta.Node) (_ meta.Node, changed bool, _ error) {
	shown, _, err := t.apply(at, stored)
	if err != nil {
		return written, false, err
	}
	attributes := written.Attributes().Clone()
	for name := range t.changes[at].All() {
		if !sameValue(attributes.Value(name), shown.Attributes().Value(name)) {
			continue
		}
		if original, found := stored.Attributes().Get(name); found {
			attributes.Set(name, original)
		} else {
			attributes.Delete(name)
		}
	}
	changed = !attributes.Equal(written.Attributes())
	reverted := withAttributes(written, attributes)
	if array := reverted.Array; array != nil && stored.Array != nil && array.Format == 2 && array.Type.Equal(stored.Array.Type) &&
		sameFill(array, shown.Array) && !sameFill(array, stored.Array) {
		original, _ := stored.Array.Document.Get(fillField)
		array.Document = array.Document.Clone()
		array.Document.Set(fillField, original)
		changed = true
	}
	return reverted, changed, nil
}

// sameValue compares parsed JSON, whose writer may have spelled numbers and ordered keys anew.
func sameValue(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, isNumber := b.(json.Number)
		return isNumber && sameNumber(a, b)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, sameValue)
	case meta.Object:
		b, isObject := b.(meta.Object)
		for key := range a.All() {
			if !sameValue(a.Value(key), b.Value(key)) {
				return false
			}
		}
		return isObject && a.Len() == b.Len()
	}
	return a == b
}

func sameNumber(a, b json.Number) bool {
	exactA, isIntegerA := new(big.Int).SetString(string(a), 10)
	exactB, isIntegerB := new(big.Int).SetString(string(b), 10)
	if isIntegerA && isIntegerB {
		return exactA.Cmp(exactB) == 0
	}
	floatA, _ := a.Float64()
	floatB, _ := b.Float64()
	return a == b || floatA == floatB
}
