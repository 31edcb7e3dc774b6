package netcdf

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// notATime is NumPy's NaT.
const notATime = math.MinInt64

func isNumPyTime(kind meta.Kind) bool { return kind == meta.Datetime || kind == meta.Timedelta }

// splitUnit takes apart a NumPy unit such as "10ms".
func splitUnit(unit string) (multiple int64, base string) {
	base = strings.TrimLeft(unit, "0123456789")
	multiple, _ = strconv.ParseInt(strings.TrimSuffix(unit, base), 10, 64) // 0 if there is none
	return max(multiple, 1), strings.Replace(base, "μ", "u", 1)
}

// timeEncoding maps NumPy's times to CF's, which have no multiples of a unit.
func timeEncoding(t meta.DataType) encoding {
	e := numberEncoding(meta.DataType{Kind: meta.Int, Size: 8})
	multiple, base := splitUnit(t.Unit)
	units := map[string]string{
		"Y": "years", "M": "months", "W": "days", "D": "days", "h": "hours", "m": "minutes", "s": "seconds",
		"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "ps": "picoseconds", "fs": "femtoseconds", "as": "attoseconds",
	}[base]
	switch {
	case units == "":
		return e
	case t.Kind == meta.Datetime && (base == "Y" || base == "M"):
		if base == "Y" {
			multiple *= 12
		}
		units, e.convert = "days", eachTime(func(n int64) int64 { return monthsToDays(multiplyTime(n, multiple)) })
	case base == "W":
		e.convert = eachTime(func(n int64) int64 { return multiplyTime(n, 7*multiple) })
	case multiple > 1:
		e.convert = eachTime(func(n int64) int64 { return multiplyTime(n, multiple) })
	}
	switch {
	case t.Kind == meta.Datetime:
		e.attributes = []attribute{textAttribute("units", units+" since 1970-01-01 00:00:00"), textAttribute("calendar", "proleptic_gregorian")}
	case ticksPerSecond(base) > 1:
		e.attributes = []attribute{textAttribute("units", units), textAttribute("dtype", "timedelta64["+base+"]")}
	case slices.Contains([]string{"W", "D", "h", "m", "s"}, base):
		e.attributes = []attribute{textAttribute("units", units), textAttribute("dtype", "timedelta64[s]")}
	default: // which xarray cannot hold
		e.attributes = []attribute{textAttribute("units", units)}
	}
	return e
}

// ticksPerSecond is 0 for all but the fractions of a second that xarray knows.
func ticksPerSecond(base string) int64 {
	return map[string]int64{"ms": 1e3, "us": 1e6, "ns": 1e9}[base]
}

func eachTime(change func(int64) int64) converter {
	return each(8, 8, func(dst, src []byte) {
		n := int64(binary.LittleEndian.Uint64(src))
		if n != notATime {
			n = change(n)
		}
		binary.LittleEndian.PutUint64(dst, uint64(n))
	})
}

// multiplyTime multiplies a time. One that overflows is missing rather than wrong.
func multiplyTime(n, multiple int64) int64 {
	if n > math.MaxInt64/multiple || n < math.MinInt64/multiple {
		return notATime
	}
	return n * multiple
}

func monthsToDays(months int64) int64 {
	const limit, secondsPerDay = math.MaxInt32, 24 * 60 * 60
	if months < -limit || months >= limit {
		return notATime
	}
	return time.Date(1970, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// mayCountSeconds reports whether a variable is a time axis in fractions of a
// second, which cdo and cftime do not know, and is quick to read.
func (v *variable) mayCountSeconds() bool {
	const maxChunks = 64
	t := v.source.Type()
	return t.Kind == meta.Datetime && ticksPerSecond(t.Unit) > 1 && v.isCoordinate() && v.chunkCount() <= maxChunks
}

// defineInSeconds shows a time axis in seconds, if all its times are whole ones.
func (v *variable) defineInSeconds() bool {
	if v.loaded == nil || v.loaded.err != nil {
		return false // reading the variable then shows what is wrong with it
	}
	e, whole := v.inLongerUnit("s")
	if whole {
		v.encoding = e
		e.convert(v.loaded.bytes, v.loaded.bytes)
		v.storeInline(hdf5.List(e.Type, v.loaded.bytes))
	}
	return whole
}

// inLongerUnit returns the encoding of loaded times, which count fractions of a second,
// in a unit of at most a second. It reports whether they are all whole numbers of that.
func (v *variable) inLongerUnit(unit string) (e encoding, whole bool) {
	t := v.source.Type()
	ticks := ticksPerSecond(t.Unit) / max(ticksPerSecond(unit), 1)
	if ticks <= 1 {
		return e, false
	}
	missing, _ := v.meaning.FillValue()
	for element := range slices.Chunk(slices.Concat(v.loaded.bytes, missing), t.Size) {
		if n := int64(binary.LittleEndian.Uint64(element)); n != notATime && n%ticks != 0 {
			return e, false
		}
	}
	e = timeEncoding(meta.DataType{Kind: t.Kind, Unit: unit})
	e.convert = eachTime(func(n int64) int64 { return n / ticks })
	return e, true
}

// maxUnlimitedWork bounds what an unlimited dimension costs a reader. Whenever one
// wants the shape of a variable on that dimension, netCDF-C finds its length by asking
// every variable in and below its group. The cost is the product of the two counts.
const maxUnlimitedWork = 250_000

// chooseUnlimited makes those dimensions unlimited that are recorded as such, or else the
// time axis of each group, as NCO's record operators need.
func (f *file) chooseUnlimited() {
	below := map[*group]int{}
	for _, g := range slices.Backward(f.groups) {
		below[g] += len(g.variables)
		below[g.parent] += below[g]
	}
	for _, g := range f.groups {
		unlimited := g.recordedUnlimited()
		if d := g.timeAxis(); len(unlimited) == 0 && d != nil && !g.schema.hasDimension(d.name) && g.allowsRecordDimension(d) {
			unlimited = append(unlimited, d)
		}
		for _, d := range unlimited {
			if len(d.axes)*below[g] > maxUnlimitedWork || !d.makeUnlimited() {
				f.note(store.Join(g.source.Path(), d.name), "the dimension is not unlimited, because it is too long or has too many variables; --slice and --array help")
			}
		}
	}
}

// makeUnlimited reports whether that was possible. Only the scale says so: the other
// datasets keep a fixed size, and with it the implicit index.
func (d *dimension) makeUnlimited() bool {
	v := d.coordinate
	if v == nil {
		// Readers take the length from the variables.
		d.scale.Shape, d.scale.Chunk = []int64{0}, []int64{1}
		return true
	}
	// Whole chunks of the source are merged until the index has room for them.
	merged := grid.CeilDiv(grid.CeilDiv(d.length, v.dataset.Chunk[0]), hdf5.MaxUnlimitedChunks)
	if merged > 1 {
		chunk := v.dataset.Chunk[0] * merged
		if v.encoding.Type == hdf5.String() || grid.Product(chunk, int64(v.encoding.elementSize())) > hdf5.MaxChunkSize {
			return false
		}
		v.store([]int64{chunk})
	}
	v.dataset.Unlimited = true
	return true
}

// allowsRecordDimension reports whether netCDF-3 could hold the group with d unlimited.
// It has one such dimension, which comes first in every variable that has it, and any
// dimension of length 0 is unlimited already.
func (g *group) allowsRecordDimension(d *dimension) bool {
	return d.comesFirst() && !slices.ContainsFunc(g.dimensions, func(other *dimension) bool { return other != d && other.length == 0 })
}

// timeAxis returns the group's one dimension that is most plainly time, or nil.
func (g *group) timeAxis() *dimension {
	var best *dimension
	for _, d := range g.dimensions {
		v := d.coordinate
		if v == nil || !v.isTime() {
			continue
		}
		if best == nil || v.attributes.Value("axis") == "T" || v.name == "time" && best.coordinate.attributes.Value("axis") != "T" {
			best = d
		}
	}
	return best
}

func (v *variable) isTime() bool {
	kind := v.source.Type().Kind
	return kind == meta.Datetime || isNumber(kind) && cf.IsTime(v.attributes)
}

// hasTime reports whether the group, or one above it, has a time coordinate of that name.
func (g *group) hasTime(name string) bool {
	for ; g != nil; g = g.parent {
		if g.times[name] {
			return true
		}
	}
	return false
}
