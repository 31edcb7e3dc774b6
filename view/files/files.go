// Package files is the "files" view: each array appears as plain files, such as
// a.npy and a.raw, whose bytes are decoded as they are read.
package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/netcdf"
	"github.com/zarrfs/zarrfs/internal/format/npy"
	"github.com/zarrfs/zarrfs/internal/format/plain"
	"github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure the view.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// TTL is how long metadata and decoded chunks are used without a check.
	TTL time.Duration
	// Log is told once of each thing that cannot be shown. Nil means [slog.Default].
	Log *slog.Logger
	// Formats are some of [FormatNames]. None means all but tif32 and nc3, which are for older programs.
	Formats []string
	// Arrays are the paths or globs of the arrays to show. None means all.
	// Slices are windows on dimensions, such as "time=0:365,lat=100:".
	// Select are windows by coordinate values, such as "time=1990:2019,level=500".
	// Chunks are chunk shapes for netCDF variables, such as "time=1,lat=-1", "1,512" or "path=1,-1".
	Arrays, Slices, Select, Chunks []string
}

// allFormats is the table of formats. A new one is a package with a [filemap.Format],
// and an entry here.
func allFormats() []filemap.Format {
	return []filemap.Format{npy.Format(), plain.Raw(), plain.JSON(), netcdf.Format(), netcdf.Classic(), tiff.Format(), tiff.Rounded()}
}

// FormatNames returns the formats that the view can show.
func FormatNames() []string {
	var names []string
	for _, format := range allFormats() {
		names = append(names, format.Name)
	}
	return names
}

// New returns the view of source. It reads only what it takes to check the selection.
func New(ctx context.Context, source store.Dir, options Options) (store.Dir, error) {
	for _, name := range options.Formats {
		if !slices.Contains(FormatNames(), name) {
			return nil, fmt.Errorf("there is no format %q; the formats are %s", name, strings.Join(FormatNames(), ", "))
		}
	}
	formats := slices.DeleteFunc(allFormats(), func(format filemap.Format) bool {
		return (len(options.Formats) > 0 || format.OnRequest) && !slices.Contains(options.Formats, format.Name)
	})
	return newView(ctx, source, options, formats)
}

type view struct {
	Options
	source     store.Dir
	catalog    *catalog.Catalog
	selection  *selection.Selection
	account    *cache.Account // of all its arrays
	arrayFiles []filemap.ArrayFile
	groupFiles []filemap.GroupFile
	// id sets the view's versions apart. Those of its metadata cannot, because
	// two stores with the same metadata hold different values.
	id      string
	started time.Time

	nodes weakCache[node]
	files weakCache[file]
	notes *describe.Log
}

func newView(ctx context.Context, source store.Dir, options Options, formats []filemap.Format) (store.Dir, error) {
	nodes := catalog.New(source, options.Cache, options.TTL)
	chosen, err := selection.Resolve(nodes.AcceptRecent(ctx), selection.Source{Root: source, Cache: options.Cache, TTL: options.TTL, Growing: true},
		selection.Flags{Arrays: options.Arrays, Slices: options.Slices, Select: options.Select, Chunks: options.Chunks})
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	for _, note := range chosen.Notes() {
		options.Log.Warn(note)
	}
	v := &view{
		Options: options, source: source, catalog: nodes, selection: chosen, account: options.Cache.NewAccount(),
		id: rand.Text(), started: time.Now(), notes: describe.NewLog(options.Log),
	}
	for _, format := range formats {
		v.arrayFiles = append(v.arrayFiles, format.Arrays...)
		v.groupFiles = append(v.groupFiles, format.Groups...)
	}
	return &dir{view: v}, nil
}
