package write

import (
	"context"
	"errors"
	"strings"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// addConsolidated lists new nodes, given by path from root, in the consolidated
// metadata of the group at path if it has any. Readers trust that over the tree.
func addConsolidated(ctx context.Context, root store.Dir, path string, format int, nodes map[string]meta.Node) error {
	key := store.Join(path, meta.ConsolidatedKey(format))
	below := map[string]meta.Node{}
	for at, node := range nodes {
		below[strings.TrimPrefix(at[len(path):], "/")] = node
	}
	return store.RetryWrite(ctx, func() error {
		file, text, err := store.ReadFile(ctx, root, key, meta.MaxDocumentSize)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		document, err := meta.ParseObject(text)
		if err != nil {
			return err
		}
		document, changed, err := meta.AddConsolidated(document, format, below)
		if !changed {
			return err
		}
		return store.PutBytes(ctx, root, key, store.Condition{Version: file.Info().Version}, meta.EncodeDocument(document, format))
	})
}
