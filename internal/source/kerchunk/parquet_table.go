package kerchunk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/parquet"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// MaxParquetSize is the size in bytes of the largest Parquet file.
const MaxParquetSize = 256 << 20

const parquetPrefix, parquetSuffix = "refs.", ".parq"

// A parquetTable is the [chunkTable] of an array in Parquet. Its count chunks are the rows of
// numbered files, recordSize in each.
//
// fsspec's writer, which Kerchunk and VirtualiZarr use, leaves out a file that would have no
// reference, and does not record which files it wrote. But it never deletes one, and it makes
// the array's folder only to write one. So a file is known to be lost if it was there before,
// or if the folder has none.
type parquetTable struct {
	options           *Options
	dir               store.Dir
	path              string
	count, recordSize int64
	// oversized is the last file that was too large for the cache, and would otherwise be
	// loaded again for each chunk. All tables of a source share it.
	oversized *atomic.Pointer[checkedFile]
	// onAbsent is called with the key of a file that does not exist.
	onAbsent func(key string)

	mu sync.Mutex
	// seen has the numbers of the files that have been read.
	seen map[int64]bool
}

// A parquetFile is one version of the rows of a file. For an absent file it has no version.
type parquetFile struct {
	info store.Info
	// first is the number of the chunk in row 0.
	first          int64
	paths, raw     parquet.Column[[]byte]
	offsets, sizes parquet.Column[int64]
	cost           int64
}

type parquetKey struct {
	table  *parquetTable
	number int64
}

// A checkedFile was current at a time.
type checkedFile struct {
	*parquetFile
	key parquetKey
	at  time.Time
}

func (t *parquetTable) load(ctx context.Context, number int64) (*parquetFile, error) {
	c, key := t.options.Cache, parquetKey{t, number}
	kept := t.oversized.Load()
	isKept := kept != nil && kept.key == key
	if isKept && t.options.TTL > 0 && !kept.at.Before(c.PeriodStart(t.options.TTL)) {
		return kept.parquetFile, nil
	}
	return cache.Fresh(ctx, c, key, t.options.TTL, func(ctx context.Context, previous *parquetFile) (file *parquetFile, _ int64, err error) {
		if isKept {
			previous = kept.parquetFile
		}
		began := time.Now()
		name := store.Join(t.path, fmt.Sprint(parquetPrefix, number, parquetSuffix))
		err = store.RetryRead(ctx, func() error {
			file, err = t.read(ctx, name, number, previous)
			return err
		})
		if err != nil {
			return nil, 0, fmt.Errorf("%s: %w", name, err)
		}
		if file.cost > c.Size()/4 {
			t.oversized.Store(&checkedFile{file, key, began})
		}
		return file, file.cost, nil
	})
}

// read returns previous, which may be nil, if the file at key is still that.
func (t *parquetTable) read(ctx context.Context, key string, number int64, previous *parquetFile) (*parquetFile, error) {
	first := number * t.recordSize
	if previous != nil && previous.info.Version != "" {
		if current, err := store.Stat(ctx, t.dir, key); err == nil && current.Info().Version == previous.info.Version {
			return previous, nil
		}
	}
	stored, data, err := store.ReadFile(ctx, t.dir, key, MaxParquetSize)
	if errors.Is(err, store.ErrNotFound) {
		if err := t.checkNotLost(ctx, number); err != nil {
			return nil, err
		}
		t.onAbsent(key)
		return &parquetFile{first: first, cost: folderCost}, nil
	} else if err != nil {
		return nil, err
	}
	file, err := parseParquet(data, min(t.recordSize, t.count-first), t.recordSize)
	if err != nil {
		return nil, err
	}
	file.info, file.first = stored.Info(), first
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen[number] = true
	return file, nil
}

// checkNotLost fails if a file that does not exist is known to have been written.
func (t *parquetTable) checkNotLost(ctx context.Context, number int64) error {
	t.mu.Lock()
	wasSeen, anySeen := t.seen[number], len(t.seen) > 0
	t.mu.Unlock()
	if wasSeen {
		return errors.New("this file of references was there before, and is gone; restore it")
	}
	if anySeen {
		return nil
	}
	isEmptied, err := t.isEmptied(ctx)
	switch {
	case isEmptied:
		return errors.New("this file of references is missing, as are all of its folder; restore them, or remove the folder if the array has no chunks")
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrUnlistable), errors.Is(err, fs.ErrPermission):
		return nil
	}
	return err
}

// isEmptied reports whether the array's folder exists, and has no file of references.
func (t *parquetTable) isEmptied(ctx context.Context) (bool, error) {
	if t.path == "" { // that folder was made for the metadata
		return false, nil
	}
	folder, err := store.ResolveDir(ctx, t.dir, t.path)
	if err != nil {
		return false, err
	}
	for entry, err := range folder.List(ctx) {
		if _, isFile := parseFileName(entry.Name); isFile || err != nil {
			return false, err
		}
	}
	return true, nil
}

// parseFileName returns the number of a file of references.
func parseFileName(name string) (number int64, isFile bool) {
	return grid.ParseIndex(strings.TrimSuffix(strings.TrimPrefix(name, parquetPrefix), parquetSuffix))
}

// parseParquet reads a file that must have a row for each of its chunks, and may be padded.
func parseParquet(data []byte, chunks, recordSize int64) (*parquetFile, error) {
	table, err := parquet.Parse(data)
	if err != nil {
		return nil, err
	}
	if rows := int64(table.Rows); rows < chunks || rows > recordSize {
		return nil, fmt.Errorf(`it has %d rows, but there are %d chunks for it, and "record_size" is %d`, rows, chunks, recordSize)
	}
	f := &parquetFile{}
	var failures [4]error
	f.paths, failures[0] = table.Bytes("path")
	f.raw, failures[1] = table.Bytes("raw")
	f.offsets, failures[2] = table.Integers("offset")
	f.sizes, failures[3] = table.Integers("size")
	if err := cmp.Or(failures[:]...); err != nil {
		return nil, err
	}
	if !table.Has("path") && !table.Has("raw") {
		return nil, errors.New(`it has neither the column "path" nor "raw"`)
	}
	const rowCost, bytesCost = 4 * 4, 32
	f.cost = folderCost + int64(len(data)+rowCost*table.Rows+8*(len(f.offsets.Values)+len(f.sizes.Values)))
	for _, bytes := range slices.Concat(f.paths.Values, f.raw.Values) {
		f.cost += bytesCost + int64(len(bytes))
	}
	return f, nil
}

func (f *parquetFile) has(number int64) bool {
	_, isInline := f.raw.At(int(number - f.first))
	_, hasPath := f.paths.At(int(number - f.first))
	return isInline || hasPath
}

func (t *parquetTable) find(ctx context.Context, number int64) (value, bool, error) {
	f, err := t.load(ctx, number/t.recordSize)
	if err != nil || !f.has(number) {
		return value{}, false, err
	}
	v, err := f.valueAt(int(number - f.first))
	v.holder = &f.info
	return v, true, err
}

func (f *parquetFile) valueAt(row int) (value, error) {
	if raw, isInline := f.raw.At(row); isInline {
		return inlineValue(raw)
	}
	path, _ := f.paths.At(row)
	offset, hasOffset := f.offsets.At(row)
	size, hasSize := f.sizes.At(row)
	if hasOffset != hasSize {
		return value{}, errors.New("its reference has only one of an offset and a size")
	}
	return value{Reference: references.Reference{Location: string(path), Offset: offset, Length: size, Whole: offset == 0 && size == 0}}, nil
}

func (t *parquetTable) numbers(ctx context.Context, start, stop int64) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for f, err := range t.files(ctx, start, stop) {
			if err != nil {
				yield(0, err)
				return
			}
			for number := max(start, f.first); number < min(stop, f.first+t.recordSize); number++ {
				if f.has(number) && !yield(number, nil) {
					return
				}
			}
		}
	}
}

// files yields in order the files that exist for the chunks from start up to stop.
func (t *parquetTable) files(ctx context.Context, start, stop int64) iter.Seq2[*parquetFile, error] {
	return func(yield func(*parquetFile, error) bool) {
		for number := range t.fileNumbers(ctx, start/t.recordSize, grid.CeilDiv(stop, t.recordSize)) {
			f, err := t.load(ctx, number)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			if f.info.Version != "" && !yield(f, nil) {
				return
			}
		}
	}
}

// fileNumbers yields those from start up to stop that may have a file. Of very many it takes
// the ones in the directory's listing, if there is a whole one, and those whose loss would show.
func (t *parquetTable) fileNumbers(ctx context.Context, start, stop int64) iter.Seq[int64] {
	const maxUnlisted = 64
	all := func(yield func(int64) bool) {
		for number := start; number < stop; number++ {
			if !yield(number) {
				return
			}
		}
	}
	if stop-start <= maxUnlisted {
		return all
	}
	t.mu.Lock()
	numbers := slices.AppendSeq([]int64{start}, maps.Keys(t.seen))
	t.mu.Unlock()
	for entry, err := range store.Sub(t.dir, t.path).List(ctx) {
		if err != nil {
			return all
		}
		if number, isFile := parseFileName(entry.Name); isFile {
			numbers = append(numbers, number)
		}
	}
	numbers = slices.DeleteFunc(numbers, func(number int64) bool { return number < start || number >= stop })
	slices.Sort(numbers)
	return slices.Values(slices.Compact(numbers))
}
