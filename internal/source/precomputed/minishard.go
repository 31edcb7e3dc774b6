package precomputed

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
)

const (
	// entrySize is what a chunk takes in the index of its minishard.
	entrySize = 24
	// maxMinishardIndex is the size of the largest such index, stored or decoded.
	maxMinishardIndex = 64 << 20
)

// An entry says where a chunk is. Its offset counts from the end of the shard index.
type entry struct{ id, offset, length uint64 }

// A minishardIndex has the entries of a minishard, sorted by id.
type minishardIndex []entry

// parseMinishardIndex parses the stored index of a minishard. That is three columns: the
// differences between ids, the gaps between chunks, and their lengths.
func (s *sharding) parseMinishardIndex(stored []byte, minishard uint64) (_ minishardIndex, err error) {
	if s.gzippedIndex {
		stored, err = compress.Gzip(nil, stored, maxMinishardIndex)
		if err != nil {
			return nil, err
		}
	}
	if len(stored)%entrySize != 0 {
		return nil, fmt.Errorf("its %d bytes are not whole entries", len(stored))
	}
	index := make(minishardIndex, len(stored)/entrySize)
	cell := func(column, row int) uint64 { return binary.LittleEndian.Uint64(stored[8*(column*len(index)+row):]) }
	var last entry
	for row := range index {
		// The sums may wrap around, which is how a writer goes backwards.
		last = entry{id: last.id + cell(0, row), offset: last.offset + last.length + cell(1, row), length: cell(2, row)}
		// An id that is damaged would otherwise make its chunk read as absent.
		if s.minishardOf(last.id) != minishard {
			return nil, fmt.Errorf("it lists the id %d, which belongs to another minishard", last.id)
		}
		index[row] = last
	}
	slices.SortFunc(index, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	for row := 1; row < len(index); row++ {
		if index[row].id == index[row-1].id {
			return nil, fmt.Errorf("it lists the id %d twice", index[row].id)
		}
	}
	return index, nil
}

func (m minishardIndex) find(id uint64) (_ entry, found bool) {
	row, found := slices.BinarySearchFunc(m, id, func(e entry, id uint64) int { return cmp.Compare(e.id, id) })
	if !found {
		return entry{}, false
	}
	return m[row], true
}
