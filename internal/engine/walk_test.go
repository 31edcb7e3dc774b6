package engine_test

import (
	"testing"
	"testing/synctest"

	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
)

const page = 4096

// A plane of these arrays is no whole number of pages.
const planeBytes = 40 * 100 * 8

func openField(t *testing.T, chunks ...int64) fixture {
	t.Helper()
	return open(t, zarrtest.Array{Shape: []int64{120, 40, 100}, Chunks: chunks, Size: 8}, 64<<20)
}

// readSeries reads the page that has one point in each of the planes, as a mapped file does.
func (f fixture) readSeries(t *testing.T, from, to, step int) {
	t.Helper()
	want, r := f.model.Values(box(0, 120, 0, 40, 0, 100)), f.reader(t)
	for plane := from; plane != to; plane += step {
		off := (plane*planeBytes + (25*100+50)*8) / page * page
		f.scan(t, r, want, off, off+page, page)
	}
	synctest.Wait()
}

func TestASeriesDecodesOnlyTheChunksOfItsPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openField(t, 30, 20, 20)
		f.readSeries(t, 0, 120, 1)
		f.settle(t)
		if f.Decoded() != 4*5 {
			t.Errorf("%d of 40 chunks were decoded, want those of the lower half", f.Decoded())
		}
	})
}

func TestAWalkIsReadAheadInProportion(t *testing.T) {
	for _, c := range []struct {
		from, to, step int
		least, most    int64
	}{
		{0, 2, 1, 2, 2},
		{0, 10, 1, 14, 15},
		{0, 30, 3, 14, 15},
		{119, 109, -1, 14, 15},
		{100, 120, 1, 20, 20},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := openField(t, 1, 40, 100)
			f.readSeries(t, c.from, c.to, c.step)
			f.settle(t)
			if f.Decoded() < c.least || f.Decoded() > c.most {
				t.Errorf("%+v: %d chunks were decoded", c, f.Decoded())
			}
		})
	}
}

func TestScatteredReadsAreNotReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openField(t, 1, 40, 100)
		want, r := f.model.Values(box(0, 120, 0, 40, 0, 100)), f.reader(t)
		planes := []int{5, 90, 12, 14, 70, 3, 44, 45, 110}
		for _, plane := range planes {
			f.scan(t, r, want, plane*planeBytes, plane*planeBytes+page, page)
		}
		f.settle(t)
		if f.Decoded() != int64(len(planes)) {
			t.Errorf("%d chunks were decoded for %d reads", f.Decoded(), len(planes))
		}
	})
}
