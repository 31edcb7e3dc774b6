package n5

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ErrNoContainer says that nothing shows a directory to be N5.
var ErrNoContainer = errors.New("it is not N5")

// IsRoot reports whether dir has the attributes of a container's root.
func IsRoot(ctx context.Context, dir store.Dir) bool {
	found, err := readDocument(ctx, dir, AttributesKey)
	return err == nil && found.attributes.Has(versionKey)
}

// recognise looks for a sure sign of N5. Any program may write an attributes.json, and a
// container may have been made by accident of a folder that holds other things.
func (c *container) recognise(ctx context.Context) error {
	top, err := c.document(ctx, "")
	var invalid invalidDocument
	switch {
	case errors.As(err, &invalid) && !invalid.mentionsN5 || errors.Is(err, store.ErrTooLarge):
		return ErrNoContainer
	case err != nil:
		return err
	case top.attributes.Has(versionKey) || isDataset(top.attributes):
		return nil
	}
	levels, err := (&group{container: c, document: top}).pyramid(ctx)
	if err != nil || len(levels) > 0 {
		return err
	}
	return c.findDataset(ctx)
}

// findDataset searches a few directories, depth first, for a dataset. It gives up at a Zarr store.
func (c *container) findDataset(ctx context.Context) error {
	pending := []string{""}
	for examined := 0; len(pending) > 0 && examined < maxExamined; examined++ {
		path := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		found, err := c.document(ctx, path)
		if err == nil && isDataset(found.attributes) || err != nil && !isLasting(err) {
			return err
		}
		entries, err := c.entries(ctx, path)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if meta.IsNodeKey(entry.Name) {
				return ErrNoContainer
			}
			if entry.IsDir {
				pending = append(pending, store.Join(path, entry.Name))
			}
		}
	}
	return ErrNoContainer
}
