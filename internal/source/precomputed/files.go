package precomputed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// chunkFiles are the chunks of a scale that is not sharded.
type chunkFiles struct {
	dir   store.Dir
	scale *scale
}

// name returns the name of a chunk: the ranges of x, y and z that it covers, as in "-5-3_11-19_0-4".
func (f chunkFiles) name(index []int64) string {
	s, ranges := f.scale, make([]string, 3)
	for axis := range ranges {
		start := index[3-axis] * s.chunkSize[axis]
		ranges[axis] = fmt.Sprint(s.offset[axis]+start, "-", s.offset[axis]+min(start+s.chunkSize[axis], s.size[axis]))
	}
	return strings.Join(ranges, "_")
}

// survey is a [volume.Survey]. It also finds the chunks of other chunk sizes, which does no harm.
func (f chunkFiles) survey(ctx context.Context, found func(index []int64) error) error {
	for entry, err := range f.dir.List(ctx) {
		if err != nil {
			return err
		}
		var start [3]int64
		var stop int64
		if _, err := fmt.Sscanf(entry.Name, "%d-%d_%d-%d_%d-%d", &start[0], &stop, &start[1], &stop, &start[2], &stop); err != nil {
			continue
		}
		for axis := range start {
			start[axis] = (start[axis] - f.scale.offset[axis]) / f.scale.chunkSize[axis]
		}
		if err := found(czyx(0, start[:])); err != nil {
			return err
		}
	}
	return nil
}

// A suffixedDir finds a chunk also under the names that CloudVolume gives it on a disk, where
// a suffix stands for the Content-Encoding that it would have in a bucket. Folders get
// uploaded as they are, so buckets and servers may have such names too.
type suffixedDir struct{ store.Dir }

// A suffixedFile is a chunk whose name says that it is compressed.
type suffixedFile struct {
	store.File
	suffix string
}

// Fetch implements [store.Fetcher]. It tries the usual names in turn, and then all rare ones at once.
func (d suffixedDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	for _, round := range [][]compression{{{}}, compressions[:1], compressions[1:]} {
		files, data := make([]store.File, len(round)), make([][]byte, len(round))
		failures := parallel.All(round, func(i int, c compression) (err error) {
			files[i], data[i], err = store.Fetch(ctx, d.Dir, key+c.suffix, r)
			return err
		})
		i := slices.IndexFunc(failures, func(err error) bool { return !errors.Is(err, store.ErrNotFound) })
		switch {
		case i < 0:
		case failures[i] != nil || round[i].suffix == "":
			return files[i], data[i], failures[i]
		default:
			return suffixedFile{files[i], round[i].suffix}, data[i], nil
		}
	}
	return nil, nil, store.NotFound(key)
}
