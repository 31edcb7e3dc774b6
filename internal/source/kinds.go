package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/kerchunk"
	"github.com/zarrfs/zarrfs/internal/source/n5"
	"github.com/zarrfs/zarrfs/internal/source/precomputed"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/zipfs"
)

// kinds is the table of what a SOURCE can be. To add a kind, write a package
// below this one that shows it as a [store.Dir], and add a row here.
//
// A node is offered to the rows in order, until one does not answer errOtherKind.
// If some rows have the extension of its name, it is offered to those first. A new
// kind of file goes before "a layout file", which would take its nodes. A kind of
// directory has marks, and its place decides only among those that have some.
func kinds() []kind {
	return []kind{
		{name: "a directory", openDir: openDirectory},
		{name: "an Icechunk repository", marks: icechunk.Marks(), openDir: openIcechunk},
		{name: "a netCDF-3 file", extensions: netCDF3Extensions, openFile: openNetCDF3},
		{name: "a precomputed volume", marks: []string{precomputed.InfoKey}, claims: isLabelledPrecomputed, openDir: openPrecomputed},
		{name: "an N5 container", marks: []string{n5.AttributesKey, n5.FirstLevelKey}, claims: isInN5, openDir: openN5},
		{name: "a TIFF", extensions: tiffExtensions, openFile: openTIFF},
		{name: "Kerchunk references in JSON", extensions: []string{".json"}, openFile: openKerchunkJSON},
		{name: "Kerchunk references in Parquet", marks: []string{kerchunk.ParquetKey}, openDir: openKerchunkParquet},
		{name: "a zip", extensions: location.ArchiveExtensions, openFile: openArchive},
		{name: "a netCDF-4 or HDF5 file", extensions: hdf5Extensions, openFile: openHDF5},
		{name: "a layout file", extensions: location.LayoutExtensions, takesAny: true, openFile: openLayout},
	}
}

// A kind is one row of the table. It has either openDir or openFile.
type kind struct {
	// name is what help and errors call it.
	name string
	// extensions, in lower case, are those that files of this kind usually have.
	extensions []string
	// takesAny says that openFile never answers errOtherKind.
	takesAny bool
	// marks are the keys of files by which a kind of directory is known. Only a directory
	// that has one of them, and no Zarr metadata at its top, is offered to openDir.
	marks []string
	// claims, unless nil, reports whether a directory is of this kind by its location, marked or not.
	claims   func(ctx context.Context, c candidate) bool
	openDir  func(ctx context.Context, c candidate, dir store.Dir) (opened, error)
	openFile func(ctx context.Context, c candidate, file store.File) (opened, error)
}

// errOtherKind is how a row passes a node on to the next.
var errOtherKind = errors.New("another kind of source")

// A candidate is a node that is offered to a row. Through the opener, the row can
// reach the cache and other locations. It records in the visit each location that
// its tree reads, so that no command overwrites one.
type candidate struct {
	*opener
	visit
	at location.Location
}

// Kinds lists what a SOURCE can be, for help and errors.
func Kinds() string {
	var names []string
	for _, k := range kinds() {
		names = append(names, k.name)
	}
	return strings.Join(names, ", ") + " or a URL"
}

// NamesFile reports whether at has the extension of a kind of source that is a file.
// Without that, a URL on a server that cannot list is taken for a directory.
func NamesFile(at location.Location) bool { return len(kindsNamed(at)) > 0 }

func kindsNamed(at location.Location) []kind {
	extension := at.Ext()
	return slices.DeleteFunc(kinds(), func(k kind) bool { return !slices.Contains(k.extensions, extension) })
}

// openAsItsKind returns the tree of the first row that takes node.
func (c candidate) openAsItsKind(ctx context.Context, node store.Node) (opened, error) {
	if file, isFile := node.(store.File); isFile {
		return c.openFile(ctx, file)
	}
	dir := node.(store.Dir)
	rows, err := c.kindsOfDir(ctx, dir)
	if err != nil {
		return opened{}, err
	}
	for _, k := range rows {
		if k.openDir == nil {
			continue
		}
		if result, err := k.openDir(ctx, c, dir); !errors.Is(err, errOtherKind) {
			return result, err
		}
	}
	return opened{}, fmt.Errorf("%s is no source; give %s", c.at, Kinds())
}

// openFile goes by a file's content. Its name only decides what is tried first, and which
// error is given.
func (c candidate) openFile(ctx context.Context, file store.File) (opened, error) {
	if !NamesFile(c.at) {
		return c.offerFile(ctx, file, kinds())
	}
	result, err := c.offerFile(ctx, file, kindsNamed(c.at))
	if err == nil {
		return result, nil
	}
	others := slices.DeleteFunc(kinds(), func(k kind) bool { return k.takesAny || slices.Contains(k.extensions, c.at.Ext()) })
	result, otherErr := c.offerFile(ctx, file, others)
	switch {
	case otherErr == nil:
		return result, nil
	case !errors.Is(err, errOtherKind):
		return opened{}, err
	case !errors.Is(otherErr, errOtherKind):
		return opened{}, otherErr
	case file.Info().Size == 0:
		return opened{}, fmt.Errorf("%s is empty", c.at)
	}
	return opened{}, cmp.Or(refuseForeign(ctx, c.at, file), errUnknownFormat(c.at))
}

// offerFile returns the answer of the first row that takes a file, or errOtherKind.
func (c candidate) offerFile(ctx context.Context, file store.File, rows []kind) (opened, error) {
	for _, k := range rows {
		if k.openFile == nil {
			continue
		}
		if result, err := k.openFile(ctx, c, file); !errors.Is(err, errOtherKind) {
			return result, err
		}
	}
	return opened{}, errOtherKind
}

func openDirectory(_ context.Context, c candidate, dir store.Dir) (opened, error) {
	c.used[c.at] = true
	return opened{dir: dir, isPlain: true}, nil
}

// openArchive recognises a zip by its end, since anything may come before one.
func openArchive(ctx context.Context, c candidate, file store.File) (opened, error) {
	o, at := c.opener, c.at
	findAgain := func(ctx context.Context) (store.File, error) { return o.findFile(ctx, at) }
	dir, err := c.zips.Open(ctx, at.String(), file, findAgain)
	if errors.Is(err, zipfs.ErrNotZip) && !at.IsArchive() && !hasSignature(startOf(ctx, file), []string{"PK"}) {
		return opened{}, errOtherKind
	}
	c.used[at] = true
	if err != nil {
		return opened{}, err
	}
	result, err := c.openInArchive(ctx, dir)
	result.version = file.Info().Version
	return result, err
}
