package remote

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/vfs"
)

// RemoveMarkers implements [vfs.MarkerRemover].
func (d *dir) RemoveMarkers(ctx context.Context, key string) error {
	return vfs.RemoveMarkers(ctx, d.backendDir, key)
}
