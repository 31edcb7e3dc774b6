package cf

import (
	"context"
	"path"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Places returns the paths that the array at from can mean by the name of
// another, the nearest first. A plain name is also looked for in the groups above.
func Places(from, name string) []string {
	var places []string
	for group := range catalog.Above(from) {
		switch {
		case path.IsAbs(name):
			return []string{path.Clean(name)[1:]}
		case strings.Contains(name, "/"):
			return []string{path.Join("/", group, name)[1:]}
		case store.ValidName(name):
			places = append(places, store.Join(group, name))
		}
	}
	return places
}

// Find returns the first array among the [Places] with its path, or nil.
func Find(ctx context.Context, tree catalog.Tree, from, name string) (string, *meta.Array, error) {
	for _, place := range Places(from, name) {
		if node, err := tree.Node(ctx, place); err != nil || node.Array != nil {
			return place, node.Array, err
		}
	}
	return "", nil, nil
}
