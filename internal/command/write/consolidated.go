package write

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/contend"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const consolidatedField = "consolidated_metadata"

// addConsolidated lists new nodes, given by path from root, in the consolidated
// metadata of the group at path if it has any. Readers trust that over the tree.
func addConsolidated(ctx context.Context, root store.Dir, path string, format int, nodes map[string]meta.Node) error {
	key := store.Join(path, map[int]string{2: meta.V2ConsolidatedKey, 3: meta.V3Key}[format])
	return contend.Retry(ctx, engine.Attempts, func() error {
		file, text, err := store.ReadFile(ctx, root, key, meta.MaxDocumentSize)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		text, err = withNodes(text, format, path, nodes)
		if text == nil {
			return err
		}
		return store.PutBytes(ctx, root, key, store.Condition{Version: file.Info().Version}, text)
	})
}

// withNodes returns nil for a document that lists no nodes.
func withNodes(text []byte, format int, path string, nodes map[string]meta.Node) ([]byte, error) {
	document, err := meta.ParseObject(text)
	holder := document
	if format == 3 {
		holder = (meta.Object{})
		if !document.Has(consolidatedField) {
			return nil, err
		}
		err = document.Decode(consolidatedField, &holder)
	}
	var listed meta.Object
	if err = cmp.Or(err, holder.Require("metadata", &listed)); err != nil {
		return nil, err
	}
	entries := maps.Collect(listed.All())
	for at, node := range nodes {
		at = strings.TrimPrefix(at[len(path):], "/")
		documents, err := node.Documents()
		if err != nil {
			return nil, err
		}
		for name, text := range documents {
			name = store.Join(at, name)
			if format == 3 {
				name = at
			}
			if node.Format() == format && (node.Array != nil || entries[name] == nil) {
				entries[name] = json.RawMessage(text)
			}
		}
	}
	// zarr-python expects the children of a group to be next to each other.
	var sorted meta.Object
	for _, name := range slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	}) {
		sorted.Set(name, entries[name])
	}
	holder.Set("metadata", sorted)
	if format == 2 {
		return holder.JSON(), nil
	}
	document.Set(consolidatedField, holder)
	return document.JSON(), nil
}
