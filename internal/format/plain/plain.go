// Package plain has the formats that are an array's bytes in C order, and the
// small files that describe those bytes.
package plain

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Raw returns the "raw" format: the bare values, with ENVI and NRRD headers.
func Raw() filemap.Format {
	return filemap.Format{Name: "raw", Arrays: []filemap.ArrayFile{
		{Suffix: ".raw", Check: CheckFixedSize, Build: func(_ context.Context, a *filemap.Array) (*filemap.Map, error) {
			return WithHeader(nil, filemap.Values(a.Array)), nil
		}},
		{Suffix: ".raw.hdr", Check: checkByWriting(enviHeader), Build: buildENVIHeader},
		{Suffix: ".nhdr", Check: checkByWriting(nrrdHeader), Build: buildNRRDHeader},
	}}
}

// JSON returns the "json" format, which says what the other files hold.
func JSON() filemap.Format {
	return filemap.Format{Name: "json", Arrays: []filemap.ArrayFile{{Suffix: ".json", Build: buildJSON}}}
}

// CheckFixedSize refuses an array whose elements have no fixed place in a file.
func CheckFixedSize(a *filemap.Array) error {
	if a.Type().Variable() {
		return errors.New("variable-length strings have no fixed layout; read them through the v2 view")
	}
	return nil
}

// WithHeader returns the file of a header that is followed by values.
func WithHeader(header []byte, values filemap.Part) *filemap.Map {
	m := filemap.New(filemap.Bytes(header), values)
	m.Streams = m.Size() >= vfs.MinStreamedFile
	return m
}

// checkByWriting returns the check of a header that is quick to write.
func checkByWriting(write func(*filemap.Array) (string, error)) func(*filemap.Array) error {
	return func(a *filemap.Array) error {
		_, err := write(a)
		return err
	}
}

func buildNRRDHeader(_ context.Context, a *filemap.Array) (*filemap.Map, error) {
	text, err := nrrdHeader(a)
	return filemap.New(filemap.Bytes([]byte(text))), err
}

func buildJSON(ctx context.Context, a *filemap.Array) (*filemap.Map, error) {
	attributes, err := a.SlicedAttributes(ctx)
	if err != nil {
		return nil, err
	}
	if err := meta.CheckAttributesSize(attributes); err != nil {
		return nil, err
	}
	var document meta.Object
	document.Set("shape", a.Shape())
	document.Set("dtype", a.Type().String())
	document.Set("descr", a.Type().V2())
	document.Set("order", "C")
	document.Set("dimension_names", nil)
	if names := a.DimensionNames(); names != nil {
		document.Set("dimension_names", names)
	}
	document.Set("origin", a.Origin())
	document.Set("chunks", a.ChunkShape())
	document.Set("fill_value", a.Type().FormatScalar(a.Metadata().Fill, 3))
	document.Set("attributes", attributes)
	// Unlike Zarr's metadata this is for any JSON parser, so NaN becomes a string.
	standard, err := document.MarshalJSON()
	if err == nil {
		document, err = meta.ParseObject(standard)
	}
	return filemap.New(filemap.Bytes(document.JSON())), err
}
