package kerchunk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/format/parquet"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ParquetKey is the file of a directory of Parquet references that has its metadata.
const ParquetKey = meta.V2ConsolidatedKey

var errNotParquet = errors.New(ParquetKey + ` has no "record_size", as that of Parquet references does`)

// ReadParquet returns the root of the references in dir, whose file at [ParquetKey] is given.
// It reads no other.
func (r *Reader) ReadParquet(ctx context.Context, dir store.Dir, file store.File) (*hierarchy.Node, error) {
	documents, recordSize, err := readParquetMetadata(ctx, file)
	if err != nil {
		return nil, err
	}
	o := newOutline(r, file.Info())
	for key, text := range documents.All() {
		if !isDocument(key) {
			continue
		}
		v, err := parseValue(text)
		if err != nil || !v.isInline {
			return nil, fmt.Errorf("the key %.200q in %s must have an object", key, ParquetKey)
		}
		if err := o.add(key, v.inline); err != nil {
			return nil, err
		}
	}
	if err := o.parse(); err != nil {
		return nil, err
	}
	var tables parquetTables
	oversized := new(atomic.Pointer[checkedFile])
	for _, at := range slices.Sorted(maps.Keys(o.folders)) {
		if f := o.folders[at]; f.array != nil {
			table := &parquetTable{
				options: &r.options, dir: dir, path: at, count: grid.Product(f.counts...), recordSize: recordSize,
				oversized: oversized, seen: map[int64]bool{},
			}
			table.onAbsent = func(key string) {
				if len(f.counts) > 0 { // a scalar often has only attributes, as a grid mapping does
					r.warnOfAbsent(key)
				}
			}
			f.chunks, tables = table, append(tables, table)
		}
	}
	r.listings.Store(&references.Format{All: tables.locations, Sample: tables.sample})
	return o.root(ctx, 0)
}

// warnOfAbsent tells of the first Parquet file that does not exist, and of which nothing
// shows whether it was lost or had no reference.
func (r *Reader) warnOfAbsent(key string) {
	r.absentOnce.Do(func() {
		r.options.Log.Warn(fmt.Sprintf("the references have no %s, so its chunks read as fill values; "+
			"that is right if they were never written, and otherwise this copy of the references is incomplete", key))
	})
}

// IsParquet reports whether a file at [ParquetKey] belongs to references. If it is damaged,
// the error says so: as a plain directory, the references would pass for empty.
func IsParquet(ctx context.Context, file store.File) (bool, error) {
	_, _, err := readParquetMetadata(ctx, file)
	if errors.Is(err, errNotParquet) {
		return false, nil
	}
	return err == nil, err
}

func readParquetMetadata(ctx context.Context, file store.File) (documents meta.Object, recordSize int64, _ error) {
	if file.Info().Size > MaxMetadataSize {
		return documents, 0, errMetadataTooLarge
	}
	text, err := store.ReadRange(ctx, file, store.Range{Length: MaxMetadataSize})
	if err != nil {
		return documents, 0, err
	}
	top, err := meta.ParseObject(text)
	if err == nil && !top.Has("record_size") {
		return documents, 0, errNotParquet
	}
	if err = cmp.Or(err, top.Require("record_size", &recordSize), top.Require("metadata", &documents)); err != nil {
		return documents, 0, fmt.Errorf("%s: %w", ParquetKey, err)
	}
	if recordSize < 1 || recordSize > parquet.MaxRows {
		return documents, 0, fmt.Errorf(`%s: "record_size" is %d, and must be from 1 to %d`, ParquetKey, recordSize, parquet.MaxRows)
	}
	return documents, recordSize, nil
}

// parquetTables are those of all arrays.
type parquetTables []*parquetTable

// locations is a [references.Listing] of all targets.
func (tables parquetTables) locations(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for _, table := range tables {
			for file, err := range table.files(ctx, 0, table.count) {
				if err != nil {
					yield("", err)
					return
				}
				for _, at := range file.paths.Values {
					if !yield(string(at), nil) {
						return
					}
				}
			}
		}
	}
}

// sample is a [references.Listing] of the first and the last file of each array.
func (tables parquetTables) sample(ctx context.Context) iter.Seq2[string, error] {
	var mu sync.Mutex
	var s sampler
	err := parallel.Slice(ctx, parallel.Cores(), tables, func(ctx context.Context, table *parquetTable) error {
		for _, number := range slices.Compact([]int64{0, max(table.count-1, 0) / table.recordSize}) {
			file, err := table.load(ctx, number)
			if err != nil {
				return err
			}
			mu.Lock()
			for _, at := range file.paths.Values {
				s.add(string(at))
			}
			mu.Unlock()
		}
		return nil
	})
	if err != nil {
		return func(yield func(string, error) bool) { yield("", err) }
	}
	return references.ListOf(s.locations())(ctx)
}
