package write

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/command/record"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A new array's metadata waits under unfinishedKey until its rows are all there,
// so that no reader takes an interrupted write for an array full of fill values.
const unfinishedKey = store.WorkFolder + "-unfinished.json"

var unfinishedFormat = record.Format[unfinishedArray]{Field: "zarrfs_write", Version: 1}

type unfinishedArray struct {
	Documents map[string]string `json:"documents"`
}

func parseDocuments(documents map[string]string) (*meta.Array, error) {
	texts := map[string][]byte{}
	for key, text := range documents {
		texts[key] = []byte(text)
	}
	node, err := meta.ParseDocuments(texts)
	if err == nil && node.Array == nil {
		err = errors.New("the metadata is that of a group")
	}
	return node.Array, err
}

// findArray returns the array in dir, finished or not, or nil.
func findArray(ctx context.Context, dir store.Dir) (_ *meta.Array, unfinished bool, _ error) {
	// Read the record before the metadata. A process that is finishing writes the metadata
	// and then deletes the record, so in this order at least one is seen.
	_, text, err := store.ReadFile(ctx, dir, unfinishedKey, meta.MaxDocumentSize)
	unfinished = err == nil
	if !unfinished && !errors.Is(err, store.ErrNotFound) {
		return nil, false, err
	}
	switch node, err := catalog.Read(ctx, dir); {
	case err != nil:
		return nil, false, err
	case node.Group != nil:
		return nil, false, errors.New("the destination has a group there; name an array in it with --array")
	case node.Array != nil || node.Invalid != nil || !unfinished:
		return node.Array, unfinished, node.Invalid
	}
	saved, err := unfinishedFormat.Decode(text)
	if err != nil {
		return nil, false, fmt.Errorf("its %s cannot be read: %w; delete the array's directory to start again", unfinishedKey, err)
	}
	array, err := parseDocuments(saved.Documents)
	return array, true, err
}

func encodeUnfinished(array *meta.Array) ([]byte, error) {
	documents, err := meta.Node{Array: array}.Documents()
	if err != nil {
		return nil, err
	}
	saved := unfinishedArray{map[string]string{}}
	for key, text := range documents {
		saved.Documents[key] = string(text)
	}
	return unfinishedFormat.Encode(saved)
}

// begin starts the wanted array in dir, or returns the same one if another run has.
func begin(ctx context.Context, dir store.Dir, wanted *meta.Array) (_ *meta.Array, unfinished bool, _ error) {
	encoded, err := encodeUnfinished(wanted)
	if err != nil {
		return nil, false, err
	}
	empty := true
	for entry, err := range dir.List(ctx) {
		if err != nil {
			return nil, false, err
		}
		if !strings.HasPrefix(entry.Name, store.WorkFolder) {
			empty = false
			break
		}
	}
	if empty {
		if err := store.PutBytes(ctx, dir, unfinishedKey, store.Condition{Absent: true}, encoded); !errors.Is(err, store.ErrConflict) {
			return wanted, true, err
		}
	}
	found, unfinished, err := findArray(ctx, dir)
	if err != nil {
		return nil, false, err
	} else if found == nil {
		return nil, false, errors.New("its directory holds files but no array; choose another place, or delete them")
	}
	if other, _ := encodeUnfinished(found); unfinished && !bytes.Equal(other, encoded) {
		return nil, false, errors.New("an unfinished write has begun it with other metadata; delete the array's directory to start again")
	}
	return found, unfinished, nil
}

// publish puts the array's metadata where readers look. It can be repeated.
func (t *target) publish(ctx context.Context, root store.Dir) error {
	dir := store.Sub(root, t.path)
	if err := putMissing(ctx, dir, meta.Node{Array: t.meta}); err != nil {
		return err
	}
	below := map[string]meta.Node{t.path: {Array: t.meta}}
	for path := range catalog.Above(t.path) {
		group, err := ensureGroup(ctx, store.Sub(root, path), t.meta.Format)
		if err == nil {
			err = addConsolidated(ctx, root, path, group.Format, below)
		}
		if err != nil {
			return err
		}
		below[path] = meta.Node{Group: group}
	}
	return store.Delete(ctx, dir, unfinishedKey, store.Condition{})
}

func putMissing(ctx context.Context, dir store.Dir, node meta.Node) error {
	documents, err := node.Documents()
	for _, key := range meta.DocumentKeys() {
		if text, found := documents[key]; found && err == nil {
			if err = store.PutBytes(ctx, dir, key, store.Condition{Absent: true}, text); errors.Is(err, store.ErrConflict) {
				err = nil
			}
		}
	}
	return err
}

func ensureGroup(ctx context.Context, dir store.Dir, format int) (*meta.Group, error) {
	switch node, err := catalog.Read(ctx, dir); {
	case err != nil:
		return nil, err
	case node.Group != nil:
		return node.Group, nil
	case node.Key != "":
		return nil, errors.New("what lies above it is no group")
	}
	group := &meta.Group{Format: format}
	return group, putMissing(ctx, dir, meta.Node{Group: group})
}
