package fsnode

import (
	"slices"
	"time"
)

const (
	// requestsInScan is how many requests in a row make a scan.
	requestsInScan = 4
	// maxRuns is how many runs are told apart.
	maxRuns = 256
)

// A run is requests that have followed one another, in either direction: memcpy
// often goes backwards.
type run struct {
	in       *inode
	covered  span // by its requests, and the pages that were pushed for them
	requests int
	lastSize int64
	lastUsed time.Time
	// prepared is what its next request is expected to need, or nil.
	prepared *piece
	// walk is nil unless it is the latest run of one.
	walk *walk
}

// A step is how a request continues a run.
type step struct {
	forwards, backwards bool
	// sameSize says that the request before it was as long.
	sameSize bool
}

// runs are those of all files of a mount.
type runs []*run

// note adds a request to the run that it continues, or to a new one.
func (all *runs) note(in *inode, request span) (*run, step) {
	r := all.find(in, request)
	if r == nil {
		r = &run{in: in, covered: request}
		all.add(r)
	}
	s := step{forwards: request.stop > r.covered.stop, backwards: request.start < r.covered.start, sameSize: request.size() == r.lastSize}
	r.covered, r.lastSize, r.lastUsed = r.covered.union(request), request.size(), time.Now()
	r.requests++
	return r, s
}

func (all *runs) find(in *inode, request span) *run {
	// Pages that are cached already leave gaps between requests.
	reach := span{request.start - 4*pageSize, request.stop + 4*pageSize}
	isNear := func(off int64) bool { return reach.start <= off && off <= reach.stop }
	for _, r := range slices.Backward(*all) {
		if r.in == in && (isNear(r.covered.stop) || isNear(r.covered.start)) {
			return r
		}
	}
	return nil
}

// latest returns the run of a file that began last, or nil.
func (all *runs) latest(in *inode) *run {
	for _, r := range slices.Backward(*all) {
		if r.in == in {
			return r
		}
	}
	return nil
}

func (all *runs) add(r *run) {
	if len(*all) == maxRuns {
		oldest := slices.MinFunc(*all, func(a, b *run) int { return a.worthUntil().Compare(b.worthUntil()) })
		*all = slices.DeleteFunc(*all, func(other *run) bool { return other == oldest })
	}
	*all = append(*all, r)
}

func (r *run) isScan() bool { return r.requests >= requestsInScan }

// worthUntil keeps scattered reads from pushing out a scan, whose requests are rare.
func (r *run) worthUntil() time.Time {
	if r.isScan() {
		return r.lastUsed.Add(time.Second)
	}
	return r.lastUsed
}
