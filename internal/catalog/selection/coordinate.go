package selection

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MaxCoordinateSize is the most bytes that the values of a coordinate may take in memory.
const MaxCoordinateSize = 128 << 20

// A coordinate is the values of a 1-D array at one moment. It never changes.
type coordinate struct {
	values engine.Values
	// size is that of an element, or 0 if that varies.
	size int
	// version differs whenever the values or their metadata do. It is empty if no array
	// holds them.
	version string
	// computed is set for an array that is joined or generated.
	computed bool

	// It has labels if it holds text, and otherwise a line, unless there is a problem.
	labels  []string
	line    numberLine
	problem error
}

func (c *coordinate) find(values string) (span, error) {
	switch {
	case c.problem != nil:
		return span{}, c.problem
	case c.labels != nil:
		return findLabels(c.labels, values)
	}
	return c.line.find(values)
}

// part returns the stored values of a span.
func (c *coordinate) part(s span) engine.Values {
	if c.size == 0 {
		return engine.Values{Elements: c.values.Elements[s.start:s.stop]}
	}
	return engine.Values{Bytes: c.values.Bytes[s.start*int64(c.size) : s.stop*int64(c.size)]}
}

// An openArray is an array whose values can be read, or else the reason why not.
type openArray struct {
	*engine.Array
	node     *catalog.Node
	unusable error
}

// open returns the array at path. It stays the same while its metadata does, and so keeps
// its decoded chunks.
func (s *Selection) open(ctx context.Context, path string) (openArray, error) {
	return catalog.Derive(ctx, s.catalog, s, path, func(node *catalog.Node) (openArray, int64, error) {
		const arrayCost = 4 << 10
		if node.Array == nil {
			return openArray{node: node, unusable: errors.New("it is no array")}, 0, nil
		}
		array, err := engine.OpenNode(store.Sub(s.source.Root, path), node, engine.Options{Cache: s.source.Cache, TTL: s.source.TTL, Path: path, Widen: true})
		return openArray{array, node, err}, arrayCost, nil
	})
}

type coordinateKey pathKey

// coordinate returns the present values of the 1-D array at path. The error is for a store
// that failed.
func (s *Selection) coordinate(ctx context.Context, path string) (*coordinate, error) {
	return cache.Fresh(ctx, s.source.Cache, coordinateKey{s, path}, s.source.TTL, func(ctx context.Context, previous *coordinate) (*coordinate, int64, error) {
		array, err := s.open(ctx, path)
		if err != nil {
			return nil, 0, err
		}
		if array.unusable != nil {
			return &coordinate{problem: fmt.Errorf("the coordinate cannot be read: %w", array.unusable)}, 0, nil //nolint:nilerr // it is no failure of the store
		}
		cost := grid.Product(grid.Product(array.Shape()...), codec.SizeInMemory(array.Type()))
		if cost > MaxCoordinateSize {
			return &coordinate{problem: fmt.Errorf("the coordinate is larger than the limit of %d MiB", MaxCoordinateSize>>20)}, 0, nil
		}
		c, err := readCoordinate(ctx, array)
		if err != nil {
			return nil, 0, fmt.Errorf("the coordinate %q: %w", path, store.Required(err))
		}
		if previous != nil && previous.version == c.version {
			return previous, cost, nil
		}
		c.interpret(array.Metadata(), previous)
		return c, cost, nil
	})
}

func readCoordinate(ctx context.Context, array openArray) (_ *coordinate, err error) {
	c, whole := &coordinate{size: array.Type().Size}, grid.Whole(array.Shape())
	_, c.computed = array.node.File.(engine.Computed)
	if array.Type().Variable() {
		c.values.Elements, err = array.ReadElements(ctx, whole)
	} else {
		c.values.Bytes = make([]byte, whole.Len()*int64(c.size))
		err = array.Read(ctx, c.values.Bytes, whole)
	}
	digest := sha256.New()
	digest.Write(c.values.Bytes)
	digest.Write(codec.AppendElements([]byte(array.node.Version), c.values.Elements))
	c.version = fmt.Sprintf("%x", digest.Sum(nil)[:16])
	return c, err
}

// interpret works out what the values stand for. Previous is the coordinate as it was last
// seen, or nil.
func (c *coordinate) interpret(array *meta.Array, previous *coordinate) {
	switch array.Type.Kind {
	case meta.VarText, meta.VarBytes, meta.FixedText, meta.FixedBytes:
		c.labels = labelsOf(array.Type, c.values)
	case meta.Int, meta.Uint, meta.Float, meta.Datetime, meta.Timedelta:
		c.line, c.problem = lineOf(array, c.values.Bytes)
		if c.problem == nil || previous == nil || previous.problem != nil {
			return
		}
		// A writer who appends makes the array longer first, and stores the values afterwards.
		written := c.values.Bytes
		for len(written) > previous.line.length*c.size && bytes.HasSuffix(written, array.Fill) {
			written = written[:len(written)-c.size]
		}
		c.line, c.problem = lineOf(array, written)
	default:
		c.problem = fmt.Errorf("values of type %s have no order", array.Type)
	}
}

func labelsOf(t meta.DataType, values engine.Values) []string {
	elements := values.Elements
	if !t.Variable() {
		elements = slices.Collect(slices.Chunk(values.Bytes, t.Size))
	}
	labels := make([]string, len(elements))
	for i, element := range elements {
		text := string(element)
		if t.Kind == meta.FixedText {
			var characters []rune
			for character := range slices.Chunk(element, 4) {
				characters = append(characters, rune(binary.LittleEndian.Uint32(character)))
			}
			text = string(characters)
		}
		labels[i] = strings.TrimSpace(strings.TrimRight(text, "\x00"))
	}
	return labels
}

// lineOf returns the number line of a coordinate's elements, or says why they form none.
func lineOf(array *meta.Array, data []byte) (line numberLine, err error) {
	meaning, size := cf.Interpret(array), array.Type.Size
	element := func(i int) []byte { return data[i*size : (i+1)*size] }
	line.length = len(data) / size
	line.at = func(i int) (*big.Rat, float64) { return meaning.Exact(element(i)), toleranceOf(meaning, element(i)) }
	var before *big.Rat
	direction := 0
	for i := range line.length {
		value := meaning.Exact(element(i))
		if value == nil {
			return line, fmt.Errorf("the coordinate is not monotonic: its value at index %d is missing", i)
		}
		if before != nil {
			step := value.Cmp(before)
			if step*direction < 0 {
				return line, fmt.Errorf("the coordinate is not monotonic: it turns back at index %d", i)
			}
			direction = cmp.Or(direction, step)
		}
		before = value
	}
	line.descending = direction < 0

	if months := map[string]int64{"M": 1, "Y": 12}[array.Type.Unit]; months > 0 && array.Type.Kind == meta.Datetime {
		return countedInDays(line, months)
	}
	line.scale, err = cf.TimescaleOf(array.Type, array.Attributes)
	return line, err
}

// countedInDays converts a datetime64 whose unit is that many months, and so has no fixed
// length.
func countedInDays(line numberLine, months int64) (_ numberLine, err error) {
	const mostMonths = 1 << 30
	counts := line.at
	line.scale, err = cf.TimescaleOf(meta.DataType{Kind: meta.Datetime, Unit: "D"}, meta.Object{})
	line.at = func(i int) (*big.Rat, float64) {
		count, _ := counts(i)
		month := min(max(count.Num().Int64(), -mostMonths/months), mostMonths/months) * months
		ofYear := (month%12 + 12) % 12
		days, _, _ := line.scale.Period(fmt.Sprintf("%d-%d", 1970+(month-ofYear)/12, ofYear+1)) // that calendar has every month
		return days, 0
	}
	return line, err
}

// toleranceOf returns how far a number may be from the value of an element, and still
// become that element when it is stored. So 30.1 means the float32 that is nearest to it.
func toleranceOf(meaning cf.Meaning, element []byte) float64 {
	if !meaning.IsReal() {
		return 0
	}
	stored, scale := cf.Float64(meaning.Type, element), math.Abs(meaning.Scale)
	// The attributes of a packing have often been rounded to float32.
	ofPacking := 2 * spacing(math.Abs(stored)*scale+math.Abs(meaning.Offset), 4)
	switch isFloat := meaning.Type.Kind == meta.Float; {
	case isFloat && meaning.Packed():
		return scale*spacing(stored, meaning.Type.Size) + 2*spacing(meaning.Unpack(element), 8)
	case isFloat:
		return spacing(stored, meaning.Type.Size) / 2
	case meaning.Packed():
		return min(ofPacking, scale/2)
	}
	return 0
}
