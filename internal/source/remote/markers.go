package remote

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/vfs/routing"
)

// RemoveMarkers implements [routing.MarkerRemover].
func (d *dir) RemoveMarkers(ctx context.Context, key string) error {
	return routing.RemoveMarkers(ctx, d.backendDir, key)
}
