package coarse

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// Once more than this has been read from a file, waiting for the end of its tick
// is better than reading it all again and again.
const (
	maxRanges = 8
	maxBytes  = 4 << 20
)

var (
	errRewritten = fmt.Errorf("written twice within one tick of its clock, and so %w", store.ErrChanged)
	seed         = maphash.MakeSeed()
)

// A version starts as provisional, and ends in one of the other states.
type state int32

const (
	provisional state = iota
	// settled says that the bytes which were read were still there after the tick.
	settled
	// retired says that they were not.
	retired
)

// A record is one version of a file, shared by all lookups that found it.
type record struct {
	version string
	tickEnd time.Time
	state   atomic.Int32

	// locked is a mutex for which a caller can stop waiting. It guards the changes
	// of state, and the fields below.
	locked chan struct{}
	served []servedRange
	cause  error // of its retirement
}

type servedRange struct {
	store.Range
	checksum uint64
}

func newRecord(version string, tickEnd time.Time) *record {
	return &record{version: version, tickEnd: tickEnd, locked: make(chan struct{}, 1)}
}

func (r *record) is(s state) bool { return state(r.state.Load()) == s }

func (r *record) end(s state) {
	r.state.Store(int32(s))
	r.served = nil
}

// lock locks the record. If much has been served, it also waits out the tick.
func (r *record) lock(ctx context.Context) error {
	select {
	case r.locked <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var bytes int64
	for _, s := range r.served {
		bytes += s.Length
	}
	if len(r.served) <= maxRanges && bytes <= maxBytes {
		return nil
	}
	err := Wait(ctx, r.tickEnd)
	if err != nil {
		r.unlock()
	}
	return err
}

func (r *record) unlock() { <-r.locked }

// check fails unless file still has all the bytes that were served.
func (r *record) check(ctx context.Context, file store.File) error {
	if err := r.lock(ctx); err != nil {
		return err
	}
	defer r.unlock()
	return r.compare(ctx, file, time.Now())
}

// compare is check for a caller that has held the lock since began.
func (r *record) compare(ctx context.Context, file store.File, began time.Time) error {
	if r.is(retired) {
		return r.cause
	}
	for _, s := range r.served {
		var hash maphash.Hash
		hash.SetSeed(seed)
		err := store.Copy(ctx, &hash, file, s.Range)
		if err == nil && hash.Sum64() != s.checksum {
			err = errRewritten
		}
		if errors.Is(err, store.ErrChanged) {
			r.cause = err
			r.end(retired)
		}
		if err != nil {
			return err
		}
	}
	if !began.Before(r.tickEnd) {
		r.end(settled)
	}
	return nil
}

// guarded is a file as one lookup found it.
type guarded struct {
	file   store.File
	record *record
}

func (g *guarded) Info() store.Info {
	info := g.file.Info()
	info.Version = g.record.version
	if !g.record.is(settled) {
		info.TrustedFrom = g.record.tickEnd
	}
	return info
}

func (g *guarded) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	r := g.record
	if r.is(settled) {
		return g.file.ReadAt(ctx, p, off)
	}
	if err := r.lock(ctx); err != nil {
		return 0, err
	}
	if r.is(settled) {
		r.unlock()
		return g.file.ReadAt(ctx, p, off)
	}
	defer r.unlock()
	began := time.Now()
	n, end := g.file.ReadAt(ctx, p, off)
	if end != nil && !errors.Is(end, io.EOF) {
		return 0, end
	}
	// Comparing afterwards shows that these bytes belong with the earlier ones.
	if err := r.compare(ctx, g.file, began); err != nil {
		return 0, err
	}
	read := servedRange{store.Range{Offset: off, Length: int64(n)}, maphash.Bytes(seed, p[:n])}
	if r.is(provisional) && n > 0 && !slices.Contains(r.served, read) {
		r.served = append(r.served, read)
	}
	return n, end
}
