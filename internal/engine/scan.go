package engine

import (
	"math"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// maxScans is how many scans a Reader tells apart.
	maxScans = 256
	// A scan that pauses hands its decoded chunks to the cache after memoryIdle,
	// and gives up what it has spilled after diskIdle.
	memoryIdle, diskIdle = time.Second, time.Minute
)

// A scan is a series of reads, each near the end of the one before. The [Reader]'s
// lock guards it, and is held by the callers of all methods in this file but
// beginRead, endRead and sweep.
type scan struct {
	// begin and next are the lowest offset that was read, and the end of the highest.
	begin, next int64
	// length is how much has been read. Neither gaps nor repeats count.
	length int64
	// reordered says that a read has not started just where the one before it ended.
	reordered bool
	// repeats says that it began within what another scan had read. Then the reader is
	// likely to come back again, as one of Zarr v2 does to a layer for each of its steps.
	repeats bool
	// decodedBefore is how many chunks the array had decoded when the scan began.
	decodedBefore int64
	lastUsed      time.Time
	activeReads   int

	// blocks is nil until the scan is long enough to be given any.
	blocks map[int64]scanBlock
	// firstEnd is an offset before which none of the blocks ends.
	firstEnd int64
	// neededBytes counts the memory of all blocks that its reads have reached,
	// and aheadBytes that of the blocks that it has and they have not reached yet.
	neededBytes, aheadBytes int64
	// upcoming are the positions of the next blocks, as far as searchedTo in the stream.
	upcoming   []int64
	searchedTo int64
}

// A scanBlock is a block as one scan has it.
type scanBlock struct {
	*block
	// needed is set once a read of the scan has reached the block.
	needed bool
}

// beginRead notes a read. If that is part of a scan, it returns the scan and the
// blocks in which the targets lie, which the caller must pass to endRead.
func (r *Reader) beginRead(off, end int64, targets []target) (*scan, map[int64]*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slack := r.plan.slack + 2*min(end-off, maxReordering) // long reads overtake each other by more
	s := r.scanNear(off, slack)
	thrashes := r.thrashes(s)
	s.reordered = s.reordered || off != s.next
	s.begin, s.next = min(s.begin, off), max(s.next, end)
	s.length = min(s.length+end-off, s.next-s.begin)
	s.lastUsed = time.Now()
	if s.isSparse() && !thrashes {
		r.restart(s, off, end)
	}
	if s.blocks == nil {
		if s.length < r.plan.minScan && !thrashes {
			return nil, nil
		}
		s.blocks = map[int64]scanBlock{}
	}
	if r.sweeper == nil {
		r.sweeper = time.AfterFunc(memoryIdle/2, r.sweep)
		r.array.chunks.scanning.Store(r.layout, r)
	}
	if !s.reordered {
		slack = r.plan.slack
	}
	r.dropPassed(s, min(off, s.next-slack))
	used := r.useBlocks(s, targets)
	if !s.isSparse() {
		r.readAhead(s)
	}
	s.activeReads++
	return s, used
}

// isSparse reports whether s has skipped more than it has read. Blocks would then
// decode many chunks that it never needs.
func (s *scan) isSparse() bool { return s.next-s.begin > 2*s.length }

// restart makes s a scan that begins with the read from off to end.
func (r *Reader) restart(s *scan, off, end int64) {
	if r.plan.spills && s.blocks != nil {
		return // its blocks are all that keeps it from decoding the slab again
	}
	for position := range s.blocks {
		r.dropBlock(s, position, true)
	}
	*s = scan{begin: off, next: end, length: end - off, decodedBefore: s.decodedBefore, lastUsed: s.lastUsed, activeReads: s.activeReads}
}

// thrashes reports whether a scan that is still short has decoded so much that it
// could push its own chunks out of the cache. That happens where each read takes
// little from each of many chunks.
func (r *Reader) thrashes(s *scan) bool {
	t := r.array.chunks
	return s.length > 0 && r.plan.spills && t.decoded.Load()-s.decodedBefore >= t.Cache.Size()/4/t.chunkCost
}

// useBlocks makes a read a user of the blocks in which its targets lie, as far as
// there is room for them. It returns them by position.
func (r *Reader) useBlocks(s *scan, targets []target) map[int64]*block {
	used := map[int64]*block{}
	for _, to := range targets {
		for index := range r.blocksIn(to.box).Points() {
			position := r.plan.position(index)
			if used[position] != nil {
				continue
			}
			if b := r.addBlock(s, position, true); b != nil {
				used[position] = b
				b.users++
			}
		}
	}
	return used
}

func (r *Reader) endRead(s *scan, used map[int64]*block) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.activeReads--
	s.lastUsed = time.Now()
	for _, b := range used {
		r.removeUser(b)
	}
	if s.next == r.length {
		r.pause(s)
	}
}

// scanNear returns the scan that a read at off continues, or a new one.
func (r *Reader) scanNear(off, slack int64) *scan {
	var nearest, victim *scan
	for _, s := range r.scans {
		gap := distance(off, s.next)
		if gap <= slack && (nearest == nil || gap < distance(off, nearest.next)) {
			nearest = s
		}
		if victim == nil || s.evictBefore(victim) {
			victim = s
		}
	}
	if nearest != nil {
		return nearest
	}
	if len(r.scans) == maxScans {
		r.endScan(victim)
	}
	s := &scan{begin: off, next: off, decodedBefore: r.array.chunks.decoded.Load()}
	s.repeats = slices.ContainsFunc(r.scans, func(other *scan) bool { return other.begin <= off && off < other.next })
	r.scans = append(r.scans, s)
	return s
}

// evictBefore prefers a scan without blocks, so that scattered reads push out no
// real scan, and otherwise the least recently used.
func (s *scan) evictBefore(other *scan) bool {
	empty, otherEmpty := len(s.blocks) == 0, len(other.blocks) == 0
	if empty != otherEmpty {
		return empty
	}
	return s.lastUsed.Before(other.lastUsed)
}

// addBlock gives s the block at position, or returns nil if there is no room for it.
// needed says that a read has reached it.
func (r *Reader) addBlock(s *scan, position int64, needed bool) *block {
	b, found := s.blocks[position]
	if found && b.outdated.Load() {
		r.dropBlock(s, position, true)
		found = false
	}
	if !found {
		b = scanBlock{block: r.block(position, needed)}
		if b.block == nil {
			return nil
		}
		b.scans++
		s.aheadBytes += b.cost
		s.firstEnd = min(s.firstEnd, b.end)
	}
	if needed && !b.needed {
		b.needed = true
		s.aheadBytes -= b.cost
		s.neededBytes += b.cost
	}
	s.blocks[position] = b
	return b.block
}

// dropBlock takes a block from s. With keep, its chunks go to the cache.
func (r *Reader) dropBlock(s *scan, position int64, keep bool) {
	b := s.blocks[position]
	delete(s.blocks, position)
	if !b.needed {
		s.aheadBytes -= b.cost
	}
	b.scans--
	if b.scans == 0 {
		r.abandon(b.block, keep)
	}
}

// dropPassed drops the blocks that end before off. A long scan of a large array
// recycles their buffers, since caching them would only push everything else out.
func (r *Reader) dropPassed(s *scan, off int64) {
	if off < s.firstEnd {
		return
	}
	keep := s.length <= r.plan.maxCached || s.repeats
	s.firstEnd = math.MaxInt64
	for position, b := range s.blocks {
		if b.end <= off {
			r.dropBlock(s, position, keep)
		} else {
			s.firstEnd = min(s.firstEnd, b.end)
		}
	}
}

// readAhead starts the blocks that s will need next. The scan may stop at any time,
// so two limits keep the waste in proportion to what it has read. No more bytes are
// decoded ahead than it has needed so far, and the search for blocks reaches only a
// multiple of its length ahead.
func (r *Reader) readAhead(s *scan) {
	const maxSteps = 256
	multiple, mostAhead := int64(16), s.neededBytes/4
	if s.begin < r.plan.slack { // a scan from the start is likely to go on to the end
		multiple, mostAhead = 256, s.neededBytes
	}
	horizon := s.next + min(grid.Product(multiple, s.length), r.length-s.next)
	s.searchedTo = max(s.searchedTo, s.next)
	for steps := 0; s.aheadBytes < min(r.plan.maxAhead, mostAhead); {
		if len(s.upcoming) > 0 {
			position := s.upcoming[0]
			if r.blockEnd(position) > s.next && r.addBlock(s, position, false) == nil {
				return
			}
			s.upcoming = s.upcoming[1:]
			continue
		}
		stop := min(s.searchedTo+r.plan.searchStep, r.length)
		steps++
		if stop > horizon || stop == s.searchedTo || steps > maxSteps {
			return
		}
		r.findUpcoming(s, stop)
	}
}

// findUpcoming searches the stream up to stop for the blocks that s lacks.
func (r *Reader) findUpcoming(s *scan, stop int64) {
	bounds := r.array.bounds()
	for box := range r.tiling.Span(s.searchedTo/r.elementSize, stop/r.elementSize) {
		for index := range r.blocksIn(box.Shift(r.array.corner).Intersect(bounds)).Points() {
			position := r.plan.position(index)
			if _, found := s.blocks[position]; !found {
				s.upcoming = append(s.upcoming, position)
			}
		}
	}
	s.searchedTo = stop
}

// pause gives the blocks that s has in memory to the cache. Those on disk stay.
func (r *Reader) pause(s *scan) {
	for position, b := range s.blocks {
		if !b.forDisk {
			r.dropBlock(s, position, true)
		}
	}
	s.upcoming, s.searchedTo = nil, s.next
}

func (r *Reader) endScan(s *scan) {
	for position := range s.blocks {
		r.dropBlock(s, position, true)
	}
	r.scans = slices.DeleteFunc(r.scans, func(other *scan) bool { return other == s })
}

// sweep takes back what idle scans hold. That includes a scan whose read is
// waiting, because it may be waiting for that very memory.
func (r *Reader) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.array.chunks.warnOnce(parallel.Safely(func() error {
		for _, s := range slices.Clone(r.scans) {
			idle, finished := time.Since(s.lastUsed), s.next == r.length
			if s.activeReads == 0 && (idle >= diskIdle || idle >= memoryIdle && finished) {
				r.endScan(s)
			} else if idle >= memoryIdle {
				r.pause(s)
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
