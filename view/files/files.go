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
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/netcdf"
	"github.com/zarrfs/zarrfs/internal/format/plain"
	"github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/view/internal/notes"
)

// Options configure the view.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// TTL is how long metadata and decoded chunks are used without a check.
	TTL time.Duration
	// Log is told once of each thing that cannot be shown. Nil means [slog.Default].
	Log *slog.Logger
	// Formats are some of [FormatNames]. None means all but tif32, which rounds values.
	Formats []string
	// Arrays, Slices and Chunks are spelled as the flags --array, --slice and
	// --chunks are. The chunks are those of netCDF variables.
	Arrays, Slices, Chunks []string
}

func allFormats() []filemap.Format {
	return []filemap.Format{plain.NPY(), plain.Raw(), plain.JSON(), netcdf.Format(), tiff.Format(), tiff.Rounded()}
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
	selection  *selection.Selection
	account    *cache.Account // of all its arrays
	arrayFiles []filemap.ArrayFile
	groupFiles []filemap.GroupFile
	// id sets the view's versions apart. Those of its metadata cannot, because
	// two stores with the same metadata hold different values.
	id      string
	started time.Time

	nodes  keeper[node]
	files  keeper[file]
	logged notes.Once
}

func newView(ctx context.Context, source store.Dir, options Options, formats []filemap.Format) (store.Dir, error) {
	chosen, err := selection.Resolve(ctx, source, selection.Flags{Arrays: options.Arrays, Slices: options.Slices, Chunks: options.Chunks})
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	v := &view{Options: options, source: source, selection: chosen, account: options.Cache.NewAccount(), id: rand.Text(), started: time.Now()}
	for _, format := range formats {
		v.arrayFiles = append(v.arrayFiles, format.Arrays...)
		v.groupFiles = append(v.groupFiles, format.Groups...)
	}
	return &dir{view: v}, nil
}

// metadataTTL is half of the TTL, because a file that is being read checks its
// metadata as often, and the two ages add up.
func (v *view) metadataTTL() time.Duration { return v.TTL / 2 }

func (v *view) logOnce(path, note string) { v.logged.Warn(v.Log, path, note) }
