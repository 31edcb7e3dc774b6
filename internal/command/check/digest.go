package check

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// digestName starts every text that is hashed. Its number is the version.
	digestName = "zarrfs-digest-1"
	prime      = 1<<61 - 1
	// segment is how many words of a row are summed before reducing.
	segment = 1024
	// hashedSize is how many bytes stand for an element of variable length.
	hashedSize = 8
)

// A digest is a polynomial with the array's values as coefficients and a variable
// for each axis, evaluated at a fixed point; docs/stored-formats.md defines it. Being a
// sum, it can be taken chunk by chunk in any order, and a box of fill values
// has a closed form.
type digest struct {
	array          *meta.Array
	shape          []int64 // of rank 1 at least
	chunks         grid.Grid
	size, wordSize int64
	bases          []uint64 // by axis
	powers         []uint64 // of the last base, from 0 to segment
	fill           uint64   // the sum of one fill value at index 0

	mu  sync.Mutex
	sum uint64
}

func newDigest(array *meta.Array, chunks grid.Grid) *digest {
	d := &digest{array: array, shape: array.Shape, chunks: chunks, size: int64(array.Type.Size), wordSize: 4}
	fill := array.Fill
	if array.Type.Variable() {
		d.size, fill = hashedSize, hashed([][]byte{fill})
	}
	if len(d.shape) == 0 {
		d.shape = []int64{1}
		d.chunks = grid.Regular(d.shape, d.shape)
	}
	for d.size%d.wordSize != 0 {
		d.wordSize /= 2
	}
	for axis := range d.shape {
		hash := sha256.Sum256(fmt.Appendf(nil, "%s %d", digestName, axis))
		d.bases = append(d.bases, binary.LittleEndian.Uint64(hash[:])%prime)
	}
	for d.powers = []uint64{1}; len(d.powers) <= segment; {
		d.powers = append(d.powers, multiply(d.powers[len(d.powers)-1], d.bases[len(d.bases)-1]))
	}
	d.fill = d.row(fill)
	d.sum = d.filled(grid.Whole(d.shape))
	return d
}

func hashed(elements [][]byte) []byte {
	data := make([]byte, 0, hashedSize*len(elements))
	for _, element := range elements {
		hash := sha256.Sum256(element)
		data = append(data, hash[:hashedSize]...)
	}
	return data
}

// add includes a stored chunk in the sum. The sum starts as that of an array of fill
// values, so the chunk's share of those is subtracted.
func (d *digest) add(index []int64, values engine.Values) {
	if len(index) == 0 {
		index = []int64{0}
	}
	if d.array.Type.Variable() {
		values.Bytes = hashed(values.Elements)
	}
	box := d.chunks.Clipped(index)
	sum := d.values(values.Bytes, box.Shape(), strided.Strides(d.chunks.Cell(index).Shape(), int(d.size)), 0)
	for axis, start := range box.Start {
		sum = multiply(sum, power(d.step(axis), start))
	}
	change := sum + prime - d.filled(box)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sum = (d.sum + change) % prime
}

// step returns what the weight of an element is multiplied by along an axis.
func (d *digest) step(axis int) uint64 {
	if axis == len(d.bases)-1 {
		return power(d.bases[axis], d.size/d.wordSize)
	}
	return d.bases[axis]
}

// values sums the axes from axis on, as if data began at index 0.
func (d *digest) values(data []byte, shape, strides []int64, axis int) (sum uint64) {
	if axis == len(shape)-1 {
		return d.row(data[:shape[axis]*d.size])
	}
	for i := shape[axis] - 1; i >= 0; i-- {
		sum = (multiply(sum, d.bases[axis]) + d.values(data[i*strides[axis]:], shape, strides, axis+1)) % prime
	}
	return sum
}

func (d *digest) row(data []byte) (sum uint64) {
	for weight := uint64(1); len(data) > 0; weight = multiply(weight, d.powers[segment]) {
		words := min(int64(len(data))/d.wordSize, segment)
		var high, low uint64
		for i, p := range d.powers[:words] {
			var word uint64
			switch d.wordSize {
			case 4:
				word = uint64(binary.LittleEndian.Uint32(data[4*i:]))
			case 2:
				word = uint64(binary.LittleEndian.Uint16(data[2*i:]))
			default:
				word = uint64(data[i])
			}
			h, l := bits.Mul64(word, p)
			low, l = bits.Add64(low, l, 0)
			high, _ = bits.Add64(high, h, l)
		}
		sum, data = (sum+multiply(weight, reduce(high, low)))%prime, data[words*d.wordSize:]
	}
	return sum
}

// filled returns the sum of a box of fill values.
func (d *digest) filled(box grid.Box) uint64 {
	sum := d.fill
	for axis, length := range box.Shape() {
		step := d.step(axis)
		sum = multiply(sum, multiply(power(step, box.Start[axis]), geometric(step, length)))
	}
	return sum
}

func (d *digest) String() string {
	dtype := string(d.array.Type.Little().V2())
	if d.array.Type.Kind != meta.Record {
		dtype = d.array.Type.String()
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", digestName, dtype, d.array.Shape, d.sum))
	return fmt.Sprintf("z1:%x", hash[:8])
}

// reduce returns a 128-bit number below 2^124 modulo the prime.
func reduce(high, low uint64) uint64 { return ((high<<3 | low>>61) + low&prime) % prime }

func multiply(a, b uint64) uint64 { return reduce(bits.Mul64(a, b)) }

func power(base uint64, exponent int64) uint64 {
	result := uint64(1)
	for ; exponent > 0; exponent, base = exponent/2, multiply(base, base) {
		if exponent%2 == 1 {
			result = multiply(result, base)
		}
	}
	return result
}

// geometric returns the sum of the first count powers of base.
func geometric(base uint64, count int64) uint64 {
	switch {
	case count == 0:
		return 0
	case count%2 == 1:
		return (1 + multiply(base, geometric(base, count-1))) % prime
	}
	return multiply(1+base, geometric(multiply(base, base), count/2))
}
