package kerchunk

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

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
	entries := map[*folder][]entry{}
	var strays []string
	strayCount := 0
	err := r.scan(ctx, func(item record, position int64) bool {
		if item.kind == locationRecord || item.text == meta.V2ConsolidatedKey {
			return true
		}
		if f, number := o.chunkAt(item.text); f != nil {
			entries[f] = append(entries[f], entry{number, position})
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
	for _, f := range o.folders {
		if f.array == nil {
			continue
		}
		if f.chunks, err = r.writeIndex(entries[f], &o.info); err != nil {
			return 0, err
		}
		delete(entries, f)
	}
	r.recent = nil
	err = r.buffer.Flush()
	return r.buffer.Memory() + 8*int64(r.count/pageEntries), err
}

func (r *records) writeIndex(entries []entry, holder *store.Info) (*recordIndex, error) {
	// Of two values for one key the later counts, as it does in Python.
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(b.position, a.position))
	})
	entries = slices.CompactFunc(entries, func(a, b entry) bool { return a.number == b.number })
	x := &recordIndex{records: r, holder: holder, start: r.buffer.Size(), count: int64(len(entries))}
	for page := range slices.Chunk(entries, pageEntries) {
		x.firsts, r.scratch = append(x.firsts, page[0].number), r.scratch[:0]
		for _, e := range page {
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, uint64(e.number))
			r.scratch = binary.LittleEndian.AppendUint64(r.scratch, uint64(e.position))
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
