package plain

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// numberType returns NumPy's name of the number that an element is stored as.
func numberType(a *filemap.Array) (string, error) {
	if slices.Contains(a.Shape(), 0) {
		return "", filemap.ErrNotApplicable
	}
	switch t := cf.Interpret(a.Metadata()).Type; t.Kind {
	case meta.Bool:
		return "uint8", nil
	case meta.Datetime, meta.Timedelta:
		return "int64", nil
	case meta.Int, meta.Uint, meta.Float, meta.Complex:
		return t.String(), nil
	}
	return "", filemap.ErrNotApplicable
}

// enviHeader describes a 2-D array as one band, and a 3-D one as band after band.
func enviHeader(a *filemap.Array) (string, error) {
	name, err := numberType(a)
	shape := a.Shape()
	if len(shape) == 2 {
		shape = slices.Concat([]int64{1}, shape)
	}
	if err != nil || len(shape) != 3 {
		return "", filemap.ErrNotApplicable
	}
	code, known := map[string]int{
		"uint8": 1, "int16": 2, "int32": 3, "float32": 4, "float64": 5, "complex64": 6,
		"complex128": 9, "uint16": 12, "uint32": 13, "int64": 14, "uint64": 15,
	}[name]
	if !known {
		return "", fmt.Errorf("ENVI has no type for %s", name)
	}
	if slices.Max(shape) > math.MaxInt32 {
		return "", fmt.Errorf("ENVI allows no axis longer than %d", math.MaxInt32)
	}
	return fmt.Sprintf("ENVI\nsamples = %d\nlines = %d\nbands = %d\nheader offset = 0\nfile type = ENVI Standard\n"+
		"data type = %d\ninterleave = bsq\nbyte order = 0\n", shape[2], shape[1], shape[0], code), nil
}

// maxPackedBands is how many bands can have a gain and an offset, which ENVI repeats for each.
const maxPackedBands = 1 << 16

// buildENVIHeader adds what the values mean to the description of their layout.
func buildENVIHeader(ctx context.Context, a *filemap.Array) (*filemap.Map, error) {
	header, err := enviHeader(a)
	if err != nil {
		return nil, err
	}
	meaning, err := a.Meaning(ctx)
	if err != nil {
		return nil, err
	}
	notes := meaning.Notes
	if element, found := meaning.NoData(); found && meaning.IsReal() {
		text := cf.FormatNumber(meaning.Type, element)
		header += "data ignore value = " + text + "\n"
		if len(meaning.Markers()) > 1 {
			notes = append(notes, fmt.Sprintf("of its missing values it names only %s: ENVI has room for one; its .tif marks all", text))
		}
	}
	bands := grid.Product(a.Shape()[:len(a.Shape())-2]...)
	if meaning.Packed() && bands > maxPackedBands {
		notes = append(notes, fmt.Sprintf("its scale and offset are left out: it has more than %d bands", maxPackedBands))
	} else if meaning.Packed() {
		header += "data gain values = " + enviList(meaning.Scale, bands) + "\ndata offset values = " + enviList(meaning.Offset, bands) + "\n"
	}
	m := filemap.New(filemap.Bytes([]byte(header)))
	m.Notes = notes
	return m, nil
}

// enviList repeats a number, on a line each because GDAL limits the length of a line.
func enviList(value float64, count int64) string {
	return "{" + strings.Join(slices.Repeat([]string{fmt.Sprint(value)}, int(count)), ",\n ") + "}"
}

// fileNumbering is what NRRD takes for a series of data files.
var fileNumbering = regexp.MustCompile(`%\d*d`)

// nrrdHeader follows https://teem.sourceforge.net/nrrd/format.html. NRRD lists
// the fastest axis first.
func nrrdHeader(a *filemap.Array) (string, error) {
	const maxRank = 16
	name, err := numberType(a)
	if err != nil {
		return "", err
	}
	var sizes, labels []string
	if a.Type().Kind == meta.Complex {
		sizes, labels, name = []string{"2"}, []string{`"complex"`}, fmt.Sprint("float", 4*a.Type().Size)
	} else if len(a.Shape()) == 0 {
		sizes, labels = []string{"1"}, []string{`""`}
	}
	names := a.DimensionNames()
	for axis, length := range slices.Backward(a.Shape()) {
		sizes = append(sizes, fmt.Sprint(length))
		if names != nil {
			labels = append(labels, nrrdQuote(names[axis]))
		}
	}
	switch {
	case name == "float16":
		return "", errors.New("NRRD has no type for float16")
	case len(sizes) > maxRank:
		return "", fmt.Errorf("NRRD allows at most %d axes", maxRank)
	case strings.ContainsFunc(a.Name, unicode.IsControl) || fileNumbering.MatchString(a.Name):
		return "", errors.New("NRRD cannot refer to a data file of that name")
	}
	name = strings.NewReplacer("float32", "float", "float64", "double").Replace(name)
	header := fmt.Sprintf("NRRD0004\ntype: %s\ndimension: %d\nsizes: %s\n", name, len(sizes), strings.Join(sizes, " "))
	if len(names) > 0 {
		header += "labels: " + strings.Join(labels, " ") + "\n"
	}
	return header + "endian: little\nencoding: raw\ndata file: ./" + a.Name + ".raw\n", nil
}

// nrrdQuote quotes a label. The format has an escape for the quote alone.
func nrrdQuote(label string) string {
	label = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\\' {
			return ' '
		}
		return r
	}, label)
	return `"` + strings.ReplaceAll(label, `"`, `\"`) + `"`
}
