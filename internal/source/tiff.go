package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/tiff"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
)

var tiffExtensions = []string{".tif", ".tiff", ".btf", ".tf2", ".tf8", ".geotiff"}

func openTIFF(ctx context.Context, c candidate, file store.File) (opened, error) {
	isTIFF, err := ifd.IsTIFF(ctx, file, c.Cache)
	if err != nil {
		return opened{}, err
	}
	if !isTIFF {
		return opened{}, errOtherKind
	}
	options := tiff.Options{Cache: c.Cache, TTL: c.TTL, Log: c.Log, Name: c.at.Base(), JoinedAlong: c.joinedAlong}
	o, at := c.opener, c.at
	bundle, err := o.withSidecars(ctx, at, file)
	if err != nil {
		return opened{}, err
	}
	for name := range bundle.Sidecars {
		c.used[at.Join("../"+name)] = true
	}
	find := func(ctx context.Context) (store.File, error) {
		file, err := o.findFile(ctx, at)
		if err != nil {
			return nil, err
		}
		return o.withSidecars(ctx, at, file)
	}
	result, err := c.openFoundAs(ctx, bundle, find, func(ctx context.Context, file store.File) (*hierarchy.Node, error) {
		return tiff.Read(ctx, file, options)
	})
	result.version = file.Info().Version // the tree itself follows the sidecars
	result.isTIFF = true
	return result, err
}

// withSidecars returns the TIFF at a location with the files beside it that describe it.
func (o *opener) withSidecars(ctx context.Context, at location.Location, file store.File) (*hierarchy.Bundle, error) {
	names, err := tiff.SidecarNames(ctx, file, at.Base(), at.IsURL(), o.Cache)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", at, err)
	}
	found := make([]store.File, len(names))
	failures := parallel.All(names, func(i int, name string) (err error) {
		found[i], err = o.findSidecar(ctx, at, name)
		return err
	})
	bundle := &hierarchy.Bundle{File: file, Sidecars: map[string]store.File{}}
	for i, name := range names {
		if failures[i] != nil {
			return nil, fmt.Errorf("%s: looking for %s beside it: %w", at, name, failures[i])
		}
		if found[i] != nil {
			bundle.Sidecars[name] = found[i]
		}
	}
	return bundle, nil
}

// findSidecar returns nil if there is no file of that name beside at.
func (o *opener) findSidecar(ctx context.Context, at location.Location, name string) (store.File, error) {
	if !at.IsURL() {
		node, err := o.find(ctx, at.Join("../"+name))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
			return nil, nil
		}
		file, _ := node.(store.File)
		return file, err
	}
	if o.RemoteTargets == nil || !store.ValidName(name) {
		return nil, nil
	}
	folder, err := o.RemoteTargets(at.Join("..").AsFolder(), at, func(location.Location) error { return nil })
	if err != nil {
		return nil, err
	}
	file, err := store.Stat(ctx, folder, name)
	// Many servers refuse whatever they do not have, and a signed URL opens only its own file.
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return file, err
}
