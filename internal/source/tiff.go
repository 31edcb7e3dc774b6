package source

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/source/tiff"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
)

var tiffExtensions = []string{".tif", ".tiff", ".btf", ".tf2", ".tf8", ".geotiff"}

func openTIFF(ctx context.Context, c candidate, file store.File) (opened, error) {
	start, err := store.ReadRange(ctx, file, store.Range{Length: ifd.SignatureSize})
	if err != nil {
		return opened{}, err
	}
	if !ifd.HasSignature(start) {
		return opened{}, errOtherKind
	}
	options := tiff.Options{Cache: c.Cache, TTL: c.TTL, Log: c.Log, Name: c.at.Base(), JoinedAlong: c.joinedAlong}
	return c.openFileAs(ctx, file, func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
		return tiff.Read(ctx, file, options)
	})
}
