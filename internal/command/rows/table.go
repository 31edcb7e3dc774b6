package rows

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxValue is the most bytes that Arrow's binary type holds.
	maxValue = math.MaxInt32
	// maxTotal leaves room to add sizes up.
	maxTotal = 1 << 61
	// ttl is long, so that each shard is read in one version and not looked up again.
	ttl = 24 * time.Hour
)

// A Form says what a row is. The zero Form is the long one.
type Form struct {
	// Align makes a row of all arrays for each chunk along axis 0.
	Align bool `json:"align,omitempty"`
	// Overlap extends the values of such a row along that axis.
	Overlap int64 `json:"overlap,omitempty"`
}

// A Table is a range of the rows of some arrays. It holds no values.
type Table struct {
	// Notes are warnings about the request, a sentence each.
	Notes []string

	form     Form
	cache    *cache.Cache
	sections []*section
	// The table is the rows from start to stop of all sections together.
	start, stop int64
	// attributes returns a column's attributes, adjusted for the slices. It is nil in a
	// task.
	attributes func(context.Context, column) (meta.Object, error)
}

// A column is an array that is open for reading.
type column struct {
	Array
	values      *engine.Array
	coordinates []Coordinate
}

// Open returns all rows of the arrays that a request chooses. It reads no chunk but those
// of coordinates.
func Open(ctx context.Context, root store.Dir, c *cache.Cache, request selection.Request, form Form) (*Table, error) {
	chosen, arrays, err := find(ctx, root, c, request)
	if err != nil {
		return nil, err
	}
	columns := make([]column, len(arrays))
	for i, found := range arrays {
		window, err := chosen.Window(ctx, found.Path, found.Array)
		if err != nil {
			return nil, err
		}
		values, err := openWindow(root, c, found.Path, found.Node, window.Box)
		if err != nil {
			return nil, err
		}
		chunks, _ := chosen.Chunks(found.Path, values.DimensionNames(), values.Shape(), values.ChunkShape())
		columns[i] = column{Array{
			Path: found.Path, Type: values.Type().String(), Shape: listed(values.Shape()), Chunks: listed(chunks),
			Origin: listed(window.Start), Objects: listed(found.Array.Grid().Typical()),
		}, values, coordinatesOf(window)}
	}
	t, err := newTable(c, columns, form)
	if err != nil {
		return nil, err
	}
	t.Notes = chosen.Notes()
	t.attributes = func(ctx context.Context, c column) (meta.Object, error) {
		return chosen.Attributes(ctx, catalog.TreeOf(root), c.Path, meta.Node{Array: c.values.Metadata()})
	}
	return t, nil
}

// listed copies lengths into a slice that is never nil, so that its JSON is [] and not
// null.
func listed(lengths []int64) []int64 { return append([]int64{}, lengths...) }

func openWindow(root store.Dir, c *cache.Cache, path string, node *catalog.Node, window grid.Box) (*engine.Array, error) {
	whole, err := engine.OpenNode(store.Sub(root, path), node, engine.Options{Cache: c, TTL: ttl, Widen: true})
	if err != nil {
		return nil, fmt.Errorf("%s: %w; choose other arrays with --array", cmp.Or(path, selection.RootName), err)
	}
	return whole.Window(window), nil
}

func newTable(c *cache.Cache, columns []column, form Form) (*Table, error) {
	t := &Table{form: form, cache: c}
	if form.Align {
		if err := checkAligned(columns); err != nil {
			return nil, err
		}
		t.sections = []*section{wideSection(columns, form.Overlap)}
	} else {
		for _, column := range columns {
			t.sections = append(t.sections, longSection(column))
		}
	}
	var bytes, bound int64
	for _, s := range t.sections {
		for _, column := range s.columns {
			if size := s.largestValue(column); size > maxValue {
				return nil, fmt.Errorf("a row of %q would hold %s, and the limit is 2 GiB; choose smaller rows with --chunks or --slice",
					column.Name(), humanize.IBytes(uint64(size)))
			}
		}
		bound += min(grid.Product(s.order.rows(), s.largestRow()), maxTotal+1)
		if bound > maxTotal {
			return nil, errors.New("the rows come to more than the limit of 2 EiB; take a part with --array or --slice")
		}
		s.firstRow, s.firstByte = t.stop, bytes
		t.stop, bytes = t.stop+s.order.rows(), bytes+s.bytesBefore(s.order.rows())
	}
	return t, nil
}

// Limit drops all but the first n rows.
func (t *Table) Limit(n int64) { t.stop = t.start + min(n, t.stop-t.start) }

func (t *Table) columns() (columns []column) {
	for _, s := range t.sections {
		columns = append(columns, s.columns...)
	}
	return columns
}

func describe(columns []column) []Array {
	arrays := make([]Array, len(columns))
	for i, column := range columns {
		arrays[i] = column.Array
	}
	return arrays
}

func checkAligned(columns []column) error {
	var scalars []string
	for _, c := range columns {
		if len(c.Shape) == 0 {
			scalars = append(scalars, fmt.Sprintf("%q", c.Name()))
		} else if c.Path == startColumn || c.Path == stopColumn {
			return fmt.Errorf("--align has a column %q of its own; leave that array out with --array, or drop --align", c.Path)
		}
	}
	if scalars != nil {
		return fmt.Errorf("--align needs an axis 0, which the 0-D arrays %s lack; choose others with --array, or drop --align", someOf(scalars))
	}
	if lengths := differences(columns, func(c column) int64 { return c.Shape[0] }); lengths != "" {
		return fmt.Errorf("--align needs arrays of one length on axis 0, but there are %s; choose matching ones with --array, or drop --align", lengths)
	}
	if lengths := differences(columns, func(c column) int64 { return min(c.Chunks[0], c.Shape[0]) }); lengths != "" {
		return fmt.Errorf("--align needs one chunk size on axis 0, but there are %s; give all the same with --chunks N", lengths)
	}
	return nil
}

// differences says which arrays have which measure, or "" if all have the same.
func differences(columns []column, measure func(column) int64) string {
	var values []int64
	names := map[int64][]string{}
	for _, c := range columns {
		value := measure(c)
		if names[value] == nil {
			values = append(values, value)
		}
		names[value] = append(names[value], fmt.Sprintf("%q", c.Name()))
	}
	if len(values) < 2 {
		return ""
	}
	var parts []string
	for _, value := range values {
		parts = append(parts, fmt.Sprintf("%d (%s)", value, someOf(names[value])))
	}
	return someOf(parts)
}

func someOf(names []string) string {
	const most = 10
	if len(names) > most {
		names = append(slices.Clone(names[:most]), fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
