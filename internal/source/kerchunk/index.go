package kerchunk

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	entrySize = 16
	// pageEntries entries of an index are read together.
	pageEntries = 128
)

// An entry says at which position the record of a chunk is.
type entry struct{ number, position int64 }

// A foundChunk is an entry of any array. It is no larger than an entry, because those of all
// references are in memory together.
type foundChunk struct {
	number int64
	// arrayAndPosition has the position in its lowest positionBits, and the array above them.
	arrayAndPosition int64
}

// positionBits leaves room for the number of folders that MaxMetadataSize allows.
const positionBits = 44

func (c foundChunk) array() int      { return int(c.arrayAndPosition >> positionBits) }
func (c foundChunk) position() int64 { return c.arrayAndPosition & (1<<positionBits - 1) }

// A recordIndex is the [chunkTable] of an array in JSON. Its entries lie behind the records,
// in the order of their numbers.
type recordIndex struct {
	records      *records
	holder       *store.Info
	start, count int64
	// firsts has the first number of each page.
	firsts []int64
}

// index gives each array of an outline its table, and returns the memory that all of them hold.
func (r *records) index(ctx context.Context, o *outline) (held int64, _ error) {
	var arrays []*folder
	arrayNumbers := map[*folder]int64{}
	for _, f := range o.folders {
		if f.array != nil {
			arrayNumbers[f] = int64(len(arrays))
			arrays = append(arrays, f)
		}
	}
	// A slice that grew step by step would need more than twice this memory.
	chunks := make([]foundChunk, 0, r.count)
	var strays []string
	strayCount := 0
	err := r.scan(ctx, func(item record, position int64) bool {
		if item.kind == locationRecord || item.text == meta.V2ConsolidatedKey {
			return true
		}
		if f, number := o.chunkAt(item.text); f != nil {
			chunks = append(chunks, foundChunk{number, arrayNumbers[f]<<positionBits | position})
			return true
		}
		strayCount++
		if len(strays) < 3 {
			strays = append(strays, item.text)
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	if strayCount > 0 {
		top := o.folders[""]
		top.notes = append(top.notes, fmt.Sprintf("keys that are neither metadata nor chunks of an array are not shown: %d, such as %.100q", strayCount, strays))
	}
	// Of two values for one key the later counts, as it does in Python.
	slices.SortFunc(chunks, func(a, b foundChunk) int {
		return cmp.Or(cmp.Compare(a.array(), b.array()), cmp.Compare(a.number, b.number), cmp.Compare(b.position(), a.position()))
	})
	chunks = slices.CompactFunc(chunks, func(a, b foundChunk) bool { return a.array() == b.array() && a.number == b.number })
	for i, f := range arrays {
		count := sort.Search(len(chunks), func(n int) bool { return chunks[n].array() > i })
		if f.chunks, err = r.writeIndex(chunks[:count], &o.info); err != nil {
			return 0, err
		}
		chunks = chunks[count:]
	}
	r.recent = nil
	err = r.buffer.Flush()
	return r.buffer.Memory() + 8*int64(r.count/pageEntries), err
}

// writeIndex stores the chunks of one array, which are in order.
func (r *records) writeIndex(chunks []foundChunk, holder *store.Info) (*recordIndex, error) {
	x := &recordIndex{records: r, holder: holder, start: r.buffer.Size(), count: int64(len(chunks))}
	for page := range slices.Chunk(chunks, pageEntries) {
		x.firsts, r.scratch = append(x.firsts, page[0].number), r.scratch[:0]
		for _, c := range page {
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, uint64(c.number))
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, uint64(c.position()))
		}
		if _, err := r.buffer.Write(r.scratch); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// entries yields those whose numbers are from start up to stop.
func (x *recordIndex) entries(start, stop int64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		page, startsPage := slices.BinarySearch(x.firsts, start)
		if !startsPage {
			page = max(page-1, 0)
		}
		var buffer [pageEntries * entrySize]byte
		for ; page < len(x.firsts) && x.firsts[page] < stop; page++ {
			first := int64(page) * pageEntries
			data := buffer[:min(x.count-first, pageEntries)*entrySize]
			if _, err := x.records.buffer.ReadAt(data, x.start+first*entrySize); err != nil {
				yield(entry{}, err)
				return
			}
			for stored := range slices.Chunk(data, entrySize) {
				e := entry{int64(binary.LittleEndian.Uint64(stored)), int64(binary.LittleEndian.Uint64(stored[8:]))}
				if e.number >= stop || e.number >= start && !yield(e, nil) {
					return
				}
			}
		}
	}
}

func (x *recordIndex) find(_ context.Context, number int64) (value, bool, error) {
	for e, err := range x.entries(number, number+1) {
		if err != nil {
			return value{}, false, err
		}
		v, err := x.records.valueAt(e.position)
		v.holder = x.holder
		return v, true, err
	}
	return value{}, false, nil
}

func (x *recordIndex) numbers(_ context.Context, start, stop int64) iter.Seq2[int64, error] {
	return func(yield func(int64, error) bool) {
		for e, err := range x.entries(start, stop) {
			if !yield(e.number, err) {
				return
			}
		}
	}
}
