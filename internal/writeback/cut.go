package writeback

import (
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
)

// A family is the held versions that reach the store together, oldest first: those
// of a group's arrays, and all that are below a group whose own document is held.
//
// A writer appends in rounds, each of which grows and fills some arrays. A cut is
// the family as it stood at the end of a round.
type family []*version

// families divides a history, which is oldest first.
func families(history []*version) map[string]family {
	heldGroups := map[string]bool{}
	for _, v := range history {
		if v.growth == nil {
			heldGroups[v.dir] = true
		}
	}
	byTop := map[string]family{}
	for _, v := range history {
		top := v.dir
		if v.growth != nil {
			top = catalog.Parent(v.dir)
		}
		for above := range catalog.Above(v.dir) {
			if heldGroups[above] {
				top = above
			}
		}
		byTop[top] = append(byTop[top], v)
	}
	return byTop
}

// overdue reports whether a version has waited as long as any change may.
func (f family) overdue(now time.Time) bool { return now.Sub(f[0].written) >= maxWait }

// idle reports whether the writer has paused.
func (f family) idle(now time.Time) bool {
	return !slices.ContainsFunc(f, func(v *version) bool { return now.Sub(v.active) <= idleTime })
}

// stalled reports whether no array has grown, or been given a chunk that it
// lacked, for as long as any change may wait.
func (f family) stalled(now time.Time) bool {
	return !slices.ContainsFunc(f, func(v *version) bool { return v.growth != nil && now.Sub(v.growth.progress) < maxWait })
}

// ready returns the versions of the latest cut whose data has been written.
func (f family) ready(now time.Time) family {
	filled := f.filled(now)
	whole := len(f)
	if first := slices.Index(filled, false); first >= 0 {
		whole = first
	}
	agree := f.agreement()
	if whole == len(f) && f.finished(now, agree[whole-1]) {
		return f
	}
	ends := f.roundEnds(agree)
	for i := whole - 1; i >= 0; i-- {
		if ends[i] {
			return f[:i+1]
		}
	}
	return f.readyApart(filled)
}

// finished reports whether the writer seems to have ended its last round. A pause
// is enough, unless something shows that the round is still under way.
func (f family) finished(now time.Time, agree bool) bool {
	unfinished := map[string]bool{} // by array or group
	growing := slices.ContainsFunc(f, func(v *version) bool { return v.growth != nil })
	for _, v := range f {
		if v.growth == nil {
			unfinished[v.dir] = growing && !v.endsRound
		} else if v.growth.grows() {
			unfinished[v.dir] = v.growth.missing > 0
		}
	}
	midRound := !agree || slices.Contains(slices.Collect(maps.Values(unfinished)), true)
	return f.stalled(now) || !midRound && f.idle(now)
}

// filled says of each version whether its data has been written.
//
// That is certain once every chunk that it affects was. But writers skip chunks
// that hold only the fill value. So a version also counts as filled if the writer
// has moved on to the data of a later round, or has given up on this one.
func (f family) filled(now time.Time) []bool {
	f.relateProgress()
	filled := make([]bool, len(f))
	lastTouched := -1
	nextGrowth := map[string]int{} // by array
	for i, v := range slices.Backward(f) {
		g := v.growth
		if g == nil {
			filled[i] = true
			continue
		}
		next, grownAgain := nextGrowth[v.dir]
		movedOn := grownAgain && lastTouched >= next && now.Sub(g.progress) > idleTime
		filled[i] = g.missing == 0 || movedOn || now.Sub(g.relatedProgress) >= maxWait
		if g.touched {
			lastTouched = max(lastTouched, i)
		}
		if g.grows() {
			nextGrowth[v.dir] = i
		}
	}
	return filled
}

// relateProgress keeps a growth waiting while the writer is busy with an earlier
// one, or one of the same moment: dask resizes all arrays, and then fills each.
func (f family) relateProgress() {
	const sameMoment = 2 * time.Second
	var latest time.Time
	next := 0
	for _, v := range f {
		for ; next < len(f) && f[next].written.Sub(v.written) <= sameMoment; next++ {
			if g := f[next].growth; g != nil && g.progress.After(latest) {
				latest = g.progress
			}
		}
		if v.growth != nil && latest.After(v.growth.relatedProgress) {
			v.growth.relatedProgress = latest
		}
	}
}

// roundEnds says of each version whether it ends a round. Consolidated metadata
// does. Where there is none, a round ends before an array grows once more.
func (f family) roundEnds(agree []bool) []bool {
	ends := make([]bool, len(f))
	for i, v := range f {
		ends[i] = v.endsRound
	}
	if slices.Contains(ends, true) {
		return ends
	}
	grown := map[string]bool{}
	for i, v := range f {
		if v.growth == nil || !v.growth.grows() {
			continue
		}
		if grown[v.dir] && agree[i-1] {
			ends[i-1] = true
			clear(grown)
		}
		grown[v.dir] = true
	}
	return ends
}

// agreement says of each version whether, once it was written, the arrays of each
// group had the same length along every named dimension in which they grow.
func (f family) agreement() []bool {
	type dimension struct{ group, name string }
	lengths := map[dimension]map[string]int64{} // by array
	eachGrownAxis := func(v *version, do func(d dimension, axis int)) {
		if g := v.growth; g != nil && len(g.dimensions) == len(g.to) {
			for axis, name := range g.dimensions {
				if name != "" && g.to[axis] != g.from[axis] {
					do(dimension{catalog.Parent(v.dir), name}, axis)
				}
			}
		}
	}
	for _, v := range slices.Backward(f) { // so that the first length of each array stays
		eachGrownAxis(v, func(d dimension, axis int) {
			if lengths[d] == nil {
				lengths[d] = map[string]int64{}
			}
			lengths[d][v.dir] = v.growth.from[axis]
		})
	}
	agree := make([]bool, len(f))
	for i, v := range f {
		eachGrownAxis(v, func(d dimension, axis int) { lengths[d][v.dir] = v.growth.to[axis] })
		agree[i] = true
		for _, byArray := range lengths {
			agree[i] = agree[i] && allEqual(byArray)
		}
	}
	return agree
}

func allEqual(lengths map[string]int64) bool {
	common := int64(-1)
	for _, length := range lengths {
		if common >= 0 && length != common {
			return false
		}
		common = length
	}
	return true
}

// readyApart is for a family without a cut. If one array has been through several
// rounds all the same, its writer is not the others', and each array goes as far as
// it is filled. A group's document never passes an array that stays behind.
func (f family) readyApart(filled []bool) (ready family) {
	const roundsApart = 3
	rounds, behind := map[string]int{}, map[string]bool{}
	apart := false
	for i, v := range f {
		switch {
		case v.growth == nil:
			if v.endsRound && len(behind) == 0 {
				ready = append(ready, v)
			}
		case !filled[i] || behind[v.dir]:
			behind[v.dir] = true
		default:
			ready = append(ready, v)
			if v.growth.grows() {
				rounds[v.dir]++
			}
			apart = apart || rounds[v.dir] >= roundsApart
		}
	}
	if !apart {
		return nil
	}
	return ready
}
