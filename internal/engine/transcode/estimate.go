package transcode

import (
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Estimate says what a run does to one array, and what that takes at most.
type Estimate struct {
	Path   string  `json:"path"`
	Shape  []int64 `json:"shape"`
	Chunks []int64 `json:"chunks"`
	Shards []int64 `json:"shards,omitempty"`
	// Moved is set if stored bytes are moved, and nothing is decoded.
	Moved bool `json:"moved"`
	// Objects counts shards or chunks, as if none were empty.
	Objects int64 `json:"objects"`
	// Bytes is the size of the values before compression.
	Bytes int64 `json:"bytes"`
	// Memory is above the budget only if single chunks are too large for it.
	Memory int64 `json:"-"`
	// Scratch is the size of the temporary store, and Rounds how often that is
	// filled, each of which may read the whole source. Both are 0 without one.
	Scratch int64 `json:"-"`
	Rounds  int64 `json:"-"`
}

// Estimate describes the arrays in which the run has a share. It does no I/O,
// and takes no longer for many chunks than for few.
func (p *Plan) Estimate(run Run) ([]Estimate, error) {
	jobs, err := p.jobs(run)
	if err != nil {
		return nil, err
	}
	estimates := make([]Estimate, len(jobs))
	for i, j := range jobs {
		if estimates[i], err = j.estimate(); err != nil {
			return nil, err
		}
	}
	return estimates, nil
}

func (j *job) estimate() (Estimate, error) {
	e := Estimate{Path: j.path, Shape: j.target.Shape, Chunks: j.chunks, Moved: j.moved != nil, Bytes: j.size()}
	if j.layout != nil {
		e.Shards = j.target.Chunks
	}
	for _, objects := range j.share {
		e.Objects += objects.Len()
	}
	if e.Moved {
		count, each := j.movers()
		e.Memory = min(int64(count), e.Objects) * each
		return e, nil
	}
	p, err := j.newPass()
	if err != nil {
		return e, err
	}
	blocks := grid.CeilDiv(e.Bytes, j.clipped(p.block))
	e.Memory = min(int64(j.workers(p.blockMemory())), blocks) * p.blockMemory()
	if j.layout != nil {
		e.Memory += min(j.clipped(j.target.Chunks), j.Cache.Size()/8)
	}
	if p.slab != nil {
		e.Memory = max(e.Memory, int64(j.workers(p.slabMemory()))*p.slabMemory())
		e.Scratch, e.Rounds = min(e.Bytes, j.tileRoom()), grid.CeilDiv(e.Bytes, j.tileRoom())
	}
	return e, nil
}
