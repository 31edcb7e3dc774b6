package source

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/kerchunk"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// dataSignatures are how netCDF, HDF5 and TIFF files start.
var dataSignatures = []string{"CDF\x01", "CDF\x02", "CDF\x05", "\x89HDF", "II*\x00", "MM\x00*", "II+\x00", "MM\x00+"}

// sourcesIn returns what a folder offers for joining, in the natural order of the names:
// its stores and archives, or else its files of data, or else its files of references. With
// stores, all other files are passed over, since they are likely to be a grid or a preview.
func (o *opener) sourcesIn(ctx context.Context, folder location.Location) (found, passedOver []location.Location, _ error) {
	entries, err := o.list(ctx, folder)
	if err != nil {
		return nil, nil, err
	}
	var stores, named, texts, others []location.Location
	for _, entry := range entries {
		switch at := folder.Join(entry.Name); {
		case !location.MatchName("*", entry.Name):
		case entry.IsDir || at.IsArchive():
			stores = append(stores, at)
		case !NamesFile(at):
			others = append(others, at)
		case !at.IsLayout():
			named = append(named, at)
		default:
			texts = append(texts, at)
		}
	}
	hasStores := len(stores) > 0
	if hasStores && len(named)+len(texts)+len(others) > 0 {
		if hasStores, err = o.anyIsStore(ctx, stores); err != nil {
			return nil, nil, err
		}
	}
	switch {
	case hasStores:
		found, passedOver = stores, slices.Concat(named, texts, others)
	case len(named) > 0:
		// Files such as a.tif.ovr and a.nc.part stand beside them, and are no further data.
		found = named
	default:
		found, err = o.filesThat(ctx, others, holdsData)
	}
	if err == nil && len(found) == 0 {
		found, err = o.filesThat(ctx, append(texts, others...), kerchunk.IsJSON)
	}
	if err == nil && len(found) == 0 && len(texts) == 0 {
		found = stores // which may hold stores further down
	}
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%s is no Zarr store, and has none in it, nor netCDF, HDF5 or TIFF files", folder)
	}
	sortNaturally(found)
	return found, passedOver, err
}

// sourcesAmong returns the files that a pattern could join.
func (o *opener) sourcesAmong(ctx context.Context, files []location.Location) []location.Location {
	var named, others []location.Location
	for _, at := range files {
		if NamesFile(at) && !at.IsLayout() {
			named = append(named, at)
		} else {
			others = append(others, at)
		}
	}
	references, _ := o.filesThat(ctx, others, kerchunk.IsJSON) // they are only for a warning
	sortNaturally(references)
	return append(named, references...)
}

// anyIsStore reports whether one of some folders and archives is more than a plain folder.
func (o *opener) anyIsStore(ctx context.Context, candidates []location.Location) (bool, error) {
	for _, at := range candidates {
		if isPlain, err := o.isFolderOfStores(ctx, at); err != nil || !isPlain {
			return err == nil, err
		}
	}
	return false, nil
}

// holdsData goes by a file's content, as it must for the output of many models, which has no extension.
func holdsData(ctx context.Context, file store.File) (bool, error) {
	start, err := store.ReadRange(ctx, file, store.Range{Length: sniffSize})
	return hasSignature(start, dataSignatures), err
}

// filesThat returns the files that pass a test.
func (o *opener) filesThat(ctx context.Context, files []location.Location, test func(context.Context, store.File) (bool, error)) (found []location.Location, _ error) {
	var mu sync.Mutex
	err := parallel.Slice(ctx, parallel.Requests, files, func(ctx context.Context, at location.Location) error {
		file, err := o.findFile(ctx, at)
		if err != nil {
			return err
		}
		passes, err := test(ctx, file)
		if passes {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, at)
		}
		return err
	})
	return found, err
}

// dataVersion returns [joined.Input.FileVersion] for a location. Unlike references, a
// netCDF or HDF5 file depends on nothing else, and a TIFF only on its sidecars.
func (o *opener) dataVersion(at location.Location) func(context.Context) (string, error) {
	var known string // the last version that was found to be such a file
	var isTIFF bool
	return func(ctx context.Context) (string, error) {
		file, err := o.findFile(ctx, at)
		if err != nil {
			return "", err
		}
		if version := file.Info().Version; version != known {
			known = ""
			if start := startOf(ctx, file); hasSignature(start, dataSignatures) {
				known, isTIFF = version, ifd.HasSignature(start)
			}
		}
		if known == "" || !isTIFF {
			return known, nil
		}
		bundle, err := o.withSidecars(ctx, at, file)
		if err != nil {
			return "", err
		}
		return bundle.Info().Version, nil
	}
}
