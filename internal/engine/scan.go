package engine

import (
	"math"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// maxScans is how many runs of reads a Reader tells apart.
	maxScans = 256
	// A scan that pauses hands its decoded chunks to the cache after memoryIdle,
	// and gives up what it has spilled after diskIdle.
	memoryIdle, diskIdle = time.Second, time.Minute
	// longScan is the length from which a scan is taken not to come back.
	longScan = 16 << 20
)

// A scan is a run of reads, each near the end of the one before. It has blocks
// only once it is long enough. The [Reader]'s lock guards it.
type scan struct {
	begin, next   int64
	length        int64
	decodedBefore int64 // the array's count when the run began
	used          time.Time
	reading       int

	blocks  map[int64]claim
	nextEnd int64 // no block ends before this
	// asked and unasked count the decoded bytes that reads have and have not got to.
	asked, unasked int64
	// planned are the positions of the blocks to come, found up to cursor.
	planned []int64
	cursor  int64
}

type claim struct {
	*block
	asked bool
}

// follow notes a read. If that is part of a scan, it returns the scan and the
// blocks of the pieces, for the caller to pass to finish.
func (r *Reader) follow(off, end int64, pieces []piece) (*scan, map[int64]*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, s := r.array.chunks, r.scanNear(off)
	// Where little of each chunk is read at a time, even a short run could push
	// its own chunks out of the cache.
	crowds := s.length > 0 && r.plan.spills && t.decoded.Load()-s.decodedBefore >= t.Cache.Size()/4/t.chunkBytes
	s.begin, s.next, s.used = min(s.begin, off), max(s.next, end), time.Now()
	s.length = min(s.length+end-off, s.next-s.begin) // neither gaps nor repeats count
	if s.blocks == nil {
		if s.length < r.plan.start && !crowds {
			return nil, nil
		}
		s.blocks = map[int64]claim{}
	}
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(memoryIdle/2, r.sweep)
		t.scanning.Store(r.layout, r)
	}
	r.dropPassed(s, min(off, s.next-r.plan.slack))
	held := map[int64]*block{}
	for _, p := range pieces {
		for index := range p.box.Chunks(r.plan.blockShape).Points() {
			if position := r.plan.position(index); held[position] == nil {
				if b := r.claim(s, position, true); b != nil {
					held[position] = b
					b.users++
				}
			}
		}
	}
	r.decodeAhead(s)
	s.reading++
	return s, held
}

// finish ends a read that follow began.
func (r *Reader) finish(s *scan, held map[int64]*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.reading--
	s.used = time.Now()
	for _, b := range held {
		r.unuse(b)
	}
	if s.next == r.length {
		r.rest(s, false)
	}
}

// scanNear returns the scan that a read at off continues, or a new one.
func (r *Reader) scanNear(off int64) *scan {
	var nearest, weakest *scan
	distance := func(s *scan) int64 { return max(off-s.next, s.next-off) }
	for _, s := range r.scans {
		if distance(s) <= r.plan.slack && (nearest == nil || distance(s) < distance(nearest)) {
			nearest = s
		}
		if weakest == nil || s.weakerThan(weakest) {
			weakest = s
		}
	}
	if nearest != nil {
		return nearest
	}
	if len(r.scans) == maxScans {
		r.end(weakest)
	}
	s := &scan{begin: off, next: off, decodedBefore: r.array.chunks.decoded.Load()}
	r.scans = append(r.scans, s)
	return s
}

// weakerThan keeps scattered reads from pushing out a scan.
func (s *scan) weakerThan(other *scan) bool {
	if idle := len(s.blocks) == 0; idle != (len(other.blocks) == 0) {
		return idle
	}
	return s.used.Before(other.used)
}

// claim gives s the block at position, unless there is no room for it.
func (r *Reader) claim(s *scan, position int64, asked bool) *block {
	c, found := s.blocks[position]
	if found && c.outdated.Load() {
		r.drop(s, position, true)
		found = false
	}
	if !found {
		c = (claim{block: r.block(position, asked)})
		if c.block == nil {
			return nil
		}
		c.scans++
		s.unasked, s.nextEnd = s.unasked+c.decoded, min(s.nextEnd, c.end)
	}
	if asked && !c.asked {
		s.asked, s.unasked, c.asked = s.asked+c.decoded, s.unasked-c.decoded, true
	}
	s.blocks[position] = c
	return c.block
}

// drop takes a block from s. With keep, its chunks go to the cache.
func (r *Reader) drop(s *scan, position int64, keep bool) {
	c := s.blocks[position]
	delete(s.blocks, position)
	if !c.asked {
		s.unasked -= c.decoded
	}
	c.scans--
	if c.scans == 0 {
		r.abandon(c.block, keep)
	}
}

// dropPassed drops the blocks that end before off. A long scan of a large array
// recycles their buffers: caching them would only push everything else out.
func (r *Reader) dropPassed(s *scan, off int64) {
	if off < s.nextEnd {
		return
	}
	budget := r.array.chunks.Cache.Size()
	keep := s.length < min(longScan, budget/4) || r.length <= budget/4
	s.nextEnd = math.MaxInt64
	for position, c := range s.blocks {
		if c.end <= off {
			r.drop(s, position, keep)
		} else {
			s.nextEnd = min(s.nextEnd, c.end)
		}
	}
}

// decodeAhead starts the blocks that s will need next. A guess may be wrong, so
// it stakes no more than the scan has asked for, and looks only a multiple of
// the scan's length ahead: a large one if the scan began at the beginning.
func (r *Reader) decodeAhead(s *scan) {
	const maxSteps = 256
	trust := int64(16)
	if s.begin < r.plan.slack {
		trust = 256
	}
	horizon := s.next + min(grid.Product(trust, s.length), r.length-s.next)
	s.cursor = max(s.cursor, s.next)
	for steps := 0; s.unasked < min(r.plan.ahead, s.asked); {
		if len(s.planned) > 0 {
			if r.blockEnd(s.planned[0]) > s.next && r.claim(s, s.planned[0], false) == nil {
				return
			}
			s.planned = s.planned[1:]
			continue
		}
		stop := min(s.cursor+r.plan.step, r.length)
		steps++
		if stop > horizon || stop == s.cursor || steps > maxSteps {
			return
		}
		r.planBlocks(s, stop)
	}
}

// planBlocks moves the cursor to stop, noting the blocks on the way that s lacks.
func (r *Reader) planBlocks(s *scan, stop int64) {
	bounds := r.array.bounds()
	for box := range r.tiling.Span(s.cursor/r.size, stop/r.size) {
		for index := range box.Shift(r.array.corner).Intersect(bounds).Chunks(r.plan.blockShape).Points() {
			if position := r.plan.position(index); s.blocks[position].block == nil {
				s.planned = append(s.planned, position)
			}
		}
	}
	s.cursor = stop
}

// rest drops the blocks of s that are in memory, or all of them.
func (r *Reader) rest(s *scan, all bool) {
	for position, c := range s.blocks {
		if all || !c.forDisk {
			r.drop(s, position, true)
		}
	}
	s.planned, s.cursor = nil, s.next
}

func (r *Reader) end(s *scan) {
	r.rest(s, true)
	r.scans = slices.DeleteFunc(r.scans, func(other *scan) bool { return other == s })
}

// sweep takes back what idle scans hold. That includes a scan whose read is
// waiting, because it may be waiting for that very memory.
func (r *Reader) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.array.chunks.report(parallel.Safely(func() error {
		for _, s := range slices.Clone(r.scans) {
			idle := time.Since(s.used)
			if s.reading == 0 && (idle >= diskIdle || idle >= memoryIdle && s.next == r.length) {
				r.end(s)
			} else if idle >= memoryIdle {
				r.rest(s, false)
			}
		}
		return nil
	}))
	r.sweeper = nil
	if len(r.blocks) > 0 {
		r.sweeper = time.AfterFunc(memoryIdle/2, r.sweep)
	} else {
		r.array.chunks.scanning.CompareAndDelete(r.layout, r)
	}
}
