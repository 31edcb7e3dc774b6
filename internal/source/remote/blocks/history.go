package blocks

const (
	// historyLength is enough to follow some dozens of readers at once.
	historyLength = 256
	// Two reads are neighbours within nearFactor times their length, which
	// takes in chunks stored in Morton order, but within nearLimit at most.
	nearFactor = 8
	nearLimit  = 256 << 10
	// After a chain of this many neighbours, small or large blocks are fetched.
	chainForSmall, chainForLarge = 3, 5
	// After this many recent misses in one window, in any order, large blocks are too.
	crowdForLarge = 7
)

// A density is how much is worth fetching around a read.
type density int

const (
	scattered density = iota // only the read itself
	local                    // its small block
	dense                    // its large block, and the others of its window
)

// A miss is a read that found nothing in the cache.
type miss struct {
	version string
	window  int64 // the index of the first large block in its window
	span
	chain int // how many misses, each a neighbour of the next, end in this one
}

// history holds the latest reads that found nothing in the cache. It is common
// to all files, so that random reads over more data than the cache can hold
// rarely meet in a window, however long they go on.
type history struct {
	ring [historyLength]miss
	next int
	// recent is how many of the latest misses are counted towards crowdForLarge.
	recent int
}

// note records a miss, and returns how densely the file is being read around it,
// judging by the earlier misses.
func (h *history) note(version string, window int64, s span) density {
	reach := min(nearFactor*s.length(), nearLimit)
	chain, crowd := 1, 1
	for age := 1; age <= historyLength; age++ {
		earlier := &h.ring[(h.next-age+historyLength)%historyLength]
		if earlier.version != version || earlier.span == s {
			continue
		}
		if earlier.window == window && age <= h.recent {
			crowd++
		}
		if max(s.start-earlier.end, earlier.start-s.end) <= reach {
			chain = max(chain, earlier.chain+1)
		}
	}
	h.ring[h.next] = miss{version, window, s, chain}
	h.next = (h.next + 1) % historyLength
	switch {
	case chain >= chainForLarge || crowd >= crowdForLarge:
		return dense
	case chain >= chainForSmall:
		return local
	}
	return scattered
}

// widen records that the latest miss fetched s, so that the next can adjoin it.
func (h *history) widen(s span) { h.ring[(h.next-1+historyLength)%historyLength].span = s }
