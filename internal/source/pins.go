package source

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
)

// A Pin says which snapshot a revision of a repository stood for when it was first opened. A
// source keeps to that, and a job passes its pins to its other processes.
type Pin struct {
	// Part is the repository's location from that of the SOURCE, so that it is the same on a
	// machine which has the source elsewhere. It holds no secret.
	Part     string            `json:"part"`
	Revision icechunk.Revision `json:"revision"`
	Snapshot icechunk.ID       `json:"snapshot"`
}

// Pins are those of one source.
type Pins []Pin

func (p Pins) find(part string, revision icechunk.Revision) int {
	return slices.IndexFunc(p, func(pin Pin) bool { return pin.Part == part && pin.Revision == revision })
}

// Contradiction returns one of the pins of now that would mix commits with what was read under p.
// A snapshot that was opened under another name, such as its id, is no contradiction.
func (p Pins) Contradiction(now Pins) (_ Pin, found bool) {
	for _, pin := range now {
		candidates := p
		if at := p.find(pin.Part, pin.Revision); at >= 0 {
			candidates = p[at : at+1]
		}
		if !slices.ContainsFunc(candidates, func(earlier Pin) bool { return earlier.Snapshot == pin.Snapshot }) {
			return pin, true
		}
	}
	return Pin{}, false
}

// Pins returns those of the repositories that have been opened so far, in order.
func (s *Source) Pins() (pins Pins) {
	if s.opener == nil {
		return nil
	}
	for _, p := range s.opener.pins.all() {
		pins = append(pins, p.Pin)
	}
	return pins
}

// A pinTable has the pins of a source. They are not in the cache, which could evict them.
type pinTable struct {
	top   location.Location
	given Pins

	// mu guards known.
	mu    sync.Mutex
	known map[pinKey]*pinned
}

type pinKey struct {
	at       location.Location
	revision icechunk.Revision
}

type pinned struct {
	Pin
	at         location.Location
	repository *icechunk.Repository
	// commit is nil until the snapshot has been read.
	commit atomic.Pointer[icechunk.Commit]
}

// resolve returns the pin of a revision. Of callers who race to make it, one wins for all.
func (t *pinTable) resolve(ctx context.Context, at location.Location, revision icechunk.Revision, repository *icechunk.Repository) (_ *pinned, err error) {
	key := pinKey{at, revision}
	t.mu.Lock()
	p := t.known[key]
	t.mu.Unlock()
	if p != nil {
		return p, nil
	}
	p = &pinned{Pin: Pin{Part: t.nameOf(at), Revision: revision}, at: at, repository: repository}
	if given := t.given.find(p.Part, revision); given >= 0 {
		p.Snapshot = t.given[given].Snapshot
	} else if p.Snapshot, err = repository.Resolve(ctx, revision); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known[key] == nil {
		t.known[key] = p
	}
	return t.known[key], nil
}

func (t *pinTable) nameOf(at location.Location) string {
	if relative, err := filepath.Rel(t.top.String(), at.String()); err == nil && at.IsURL() == t.top.IsURL() {
		return relative
	}
	return at.String()
}

func (t *pinTable) all() []*pinned {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.SortedFunc(maps.Values(t.known), func(a, b *pinned) int {
		return cmp.Or(cmp.Compare(a.Part, b.Part), cmp.Compare(a.Revision, b.Revision))
	})
}
