package transcode

import (
	"bytes"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// fillSlack allows for the headers of any codec.
const fillSlack = 256

// A fillTest recognises the stored bytes of a chunk that holds only the target's fill
// value. Encoders differ, so comparing bytes is not enough: any chunk that is small
// enough is decoded, unless it equals one already known to be fill.
type fillTest struct {
	*array
	// ours is what our encoder makes of the fill value, if it can.
	ours    []byte
	longest int64

	mu      sync.Mutex
	theirs  []byte
	decoded []byte
}

// newFillTest returns nil if chunks of fill values must be stored, or if chunks are
// too large to inspect.
func (j *job) newFillTest() *fillTest {
	size := j.bytes(grid.Product(j.chunks...))
	if j.target.NullFill || size > j.batchSize() {
		return nil
	}
	const leastRatio, encodersDiffer = 32, 4
	t := &fillTest{array: j.array, longest: size/leastRatio + fillSlack}
	if ours, err := j.filler(j.moved, j.target.Fill); err == nil {
		t.ours, t.longest = ours, min(t.longest, encodersDiffer*int64(len(ours))+fillSlack)
	}
	return t
}

// mayMatch reports whether a stored chunk of that length is worth the test.
func (t *fillTest) mayMatch(length int64) bool {
	return t != nil && length > 0 && (length <= t.longest || length == int64(len(t.ours)))
}

func (t *fillTest) matches(stored []byte) bool {
	switch {
	case !t.mayMatch(int64(len(stored))):
		return false
	case bytes.Equal(stored, t.ours):
		return true
	case int64(len(stored)) > t.longest:
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !bytes.Equal(stored, t.theirs) {
		if !t.decodesToFill(stored) {
			return false
		}
		t.theirs = bytes.Clone(stored)
	}
	return true
}

func (t *fillTest) decodesToFill(stored []byte) bool {
	if t.target.Type.Variable() {
		elements, err := t.moved.DecodeElements(stored)
		return err == nil && !slices.ContainsFunc(elements, func(element []byte) bool { return !bytes.Equal(element, t.target.Fill) })
	}
	if t.decoded == nil {
		t.decoded = make([]byte, t.moved.Size())
	}
	return t.moved.Decode(t.decoded, stored) == nil && strided.Repeats(t.decoded, t.target.Fill)
}

// filler returns the stored bytes of a chunk of one value, if the chain can write
// them exactly.
func (a *array) filler(chain *codec.Chain, fill []byte) ([]byte, error) {
	return translate.FilledChunk(chain, a.source.Type, a.chunks, fill)
}
