package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Children returns the sorted names of the directories in dir that may be
// arrays or groups. With an error it returns those found until then.
func Children(ctx context.Context, dir store.Dir, node *Node) ([]string, error) {
	if node.isArray() {
		return nil, nil
	}
	var names []string
	var failure error
	for entry, err := range dir.List(ctx) {
		if err != nil {
			failure = err
			break
		}
		if entry.IsDir && !node.mayHoldChunks(entry.Name) {
			names = append(names, entry.Name)
		}
	}
	slices.Sort(names)
	return names, failure
}

// isArray also holds for an invalid .zarray.
func (n *Node) isArray() bool { return n.Array != nil || n.Key == meta.V2ArrayKey }

// mayHoldChunks reports whether a directory of that name may be no member: what
// has an invalid zarr.json may be an array, with its chunks in "c".
func (n *Node) mayHoldChunks(name string) bool { return n.Invalid != nil && name == "c" }

// A Member is a name in a group with what a view makes of it, or why that failed.
type Member[T any] struct {
	Name string
	Node T
	Err  error
}

// ReadMembers calls read for many names at once. One that fails does not stop the
// others, so the error is only for a call that was cancelled.
func ReadMembers[T any](ctx context.Context, names []string, read func(ctx context.Context, name string) (T, error)) ([]*Member[T], error) {
	members := make([]*Member[T], len(names))
	for i, name := range names {
		members[i] = &Member[T]{Name: name}
	}
	err := parallel.Slice(ctx, parallel.Requests, members, func(ctx context.Context, m *Member[T]) error {
		m.Node, m.Err = read(ctx, m.Name)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return members, nil
}

// Consolidated returns the nodes, by path, that the consolidated metadata of the
// node in dir lists. They are nil if it is no group or has none.
func Consolidated(ctx context.Context, dir store.Dir, node *Node) (map[string]meta.Entry, error) {
	if node.Group == nil {
		return nil, nil
	}
	if node.Format() == 3 {
		return node.Group.Consolidated()
	}
	_, text, err := ReadDocument(ctx, dir, meta.V2ConsolidatedKey)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return meta.ParseV2Consolidated(text)
}

// ConsolidatedArrays returns the arrays and groups in the consolidated metadata of root as a
// tree of their documents, which can be walked without a request. It is nil if there
// is no consolidated metadata, or if that is damaged: the real tree then decides.
func ConsolidatedArrays(ctx context.Context, root store.Dir) (store.Dir, error) {
	var entries map[string]meta.Entry
	_, text, err := ReadDocument(ctx, root, meta.V3Key)
	if errors.Is(err, store.ErrNotFound) {
		_, text, err = ReadDocument(ctx, root, meta.V2ConsolidatedKey)
		entries, _ = meta.ParseV2Consolidated(text)
	} else if node, _ := meta.ParseV3(text); node.Group != nil {
		entries, _ = node.Group.Consolidated()
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return treeOfArrays(entries), nil
}

func treeOfArrays(entries map[string]meta.Entry) store.Dir {
	if entries == nil {
		return nil
	}
	files := map[string][]byte{}
	for path, entry := range entries {
		array := entry.Array
		switch {
		case entry.Err != nil || path != "" && !store.ValidKey(path):
			return nil
		case entry.Group != nil:
			documents, err := meta.Node{Group: entry.Group}.Documents()
			if err != nil {
				return nil
			}
			for name, text := range documents {
				files[store.Join(path, name)] = text
			}
		case array == nil:
		case array.Format == 3:
			files[store.Join(path, meta.V3Key)] = array.Document.JSON()
		default:
			attributes := array.Attributes.Clone()
			if array.DimensionNames != nil {
				attributes.Set("_ARRAY_DIMENSIONS", array.DimensionNames)
			}
			files[store.Join(path, meta.V2ArrayKey)] = array.Document.JSON()
			files[store.Join(path, meta.V2AttributesKey)] = attributes.JSON()
		}
	}
	return memory.New(files)
}
