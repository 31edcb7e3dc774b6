// Package rows shows arrays as the rows of an Arrow stream, and divides those
// rows into tasks.
package rows

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Version is that of streams, plans and tasks.
const Version = 1

// The names of the columns: six in the long form, and the first two of the wide.
const (
	ArrayColumn  = "array"
	IndexColumn  = "chunk_index"
	SlicesColumn = "chunk_slices"
	TypeColumn   = "dtype"
	ShapeColumn  = "shape"
	ValuesColumn = "chunk"

	startColumn = "t_start"
	stopColumn  = "t_stop"
)

// headerKey is where a schema's metadata holds the JSON of a [Header].
const headerKey = "zarrfs"

// An Array describes an array after slicing, as its rows divide it.
type Array struct {
	Path   string  `json:"path"`
	Type   string  `json:"dtype"`
	Shape  []int64 `json:"shape"`
	Chunks []int64 `json:"chunks"`
	// Origin is where the slice starts in the stored array.
	Origin []int64 `json:"origin"`
	// Objects is the shape of what is stored under one key: a shard, or a chunk. In a
	// rectilinear grid it is a typical one.
	Objects []int64 `json:"objects"`
	// Documents are the metadata files of an array like this one, with no shards or
	// compression. They appear only in the header of a long-form stream that is not a task's.
	Documents map[string]string `json:"documents,omitempty"`
}

// Name returns the path, or what users call an array at the root.
func (a Array) Name() string { return cmp.Or(a.Path, selection.RootName) }

// A Header says what a stream holds.
type Header struct {
	Version int     `json:"version"`
	Rows    int64   `json:"rows"`
	Arrays  []Array `json:"arrays"`
}

// HeaderOf returns a schema's header, which is empty if it has none.
func HeaderOf(schema *arrow.Schema) (header Header, _ error) {
	text, found := schema.Metadata().GetValue(headerKey)
	if !found {
		return header, nil
	}
	return header, decode("the stream's header", text, &header)
}

// decode parses the JSON of a versioned format.
func decode(what, text string, target any) error {
	var marked struct{ Version int }
	err := json.Unmarshal([]byte(text), &marked)
	if err == nil && marked.Version != Version {
		return fmt.Errorf("%s has version %d, and this zarrfs reads version %d; use the zarrfs that made it", what, marked.Version, Version)
	}
	if err = cmp.Or(err, json.Unmarshal([]byte(text), target)); err != nil {
		return fmt.Errorf("%s is not the JSON that zarrfs printed: %w", what, err)
	}
	return nil
}

func (t *Table) schema(ctx context.Context) (*arrow.Schema, error) {
	columns := t.columns()
	header, fields := Header{Version, t.stop - t.start, describe(columns)}, longFields()
	if t.form.Align {
		fields = wideFields(header.Arrays)
	} else if t.attributes != nil {
		for i, c := range columns {
			attributes, err := t.attributes(ctx, c)
			if err != nil {
				return nil, err
			}
			header.Arrays[i].Documents = c.documents(attributes)
		}
	}
	metadata := arrow.NewMetadata([]string{headerKey}, []string{encode(header)})
	return arrow.NewSchema(fields, &metadata), nil
}

// documents returns the metadata from which a copy of the column can be made,
// or none for an array that could be read but not stated again.
func (c column) documents(attributes meta.Object) map[string]string {
	source := *c.values.Metadata()
	source.Shape, source.Chunks, source.Attributes = c.Shape, c.Chunks, attributes
	plain, err := translate.Array(&source, source.Format)
	if err != nil {
		return nil
	}
	encoded, _ := meta.Node{Array: plain}.Documents()
	documents := map[string]string{}
	for key, text := range encoded {
		documents[key] = string(text)
	}
	return documents
}

func longFields() []arrow.Field {
	numbers := arrow.ListOf(arrow.PrimitiveTypes.Int64)
	return []arrow.Field{
		{Name: ArrayColumn, Type: arrow.BinaryTypes.String},
		{Name: IndexColumn, Type: numbers},
		{Name: SlicesColumn, Type: arrow.ListOf(numbers)},
		{Name: TypeColumn, Type: arrow.BinaryTypes.String},
		{Name: ShapeColumn, Type: numbers},
		{Name: ValuesColumn, Type: arrow.BinaryTypes.Binary},
	}
}

func wideFields(arrays []Array) []arrow.Field {
	fields := []arrow.Field{{Name: startColumn, Type: arrow.PrimitiveTypes.Int64}, {Name: stopColumn, Type: arrow.PrimitiveTypes.Int64}}
	for _, a := range arrays {
		metadata := arrow.NewMetadata([]string{"dtype", "step_shape"}, []string{a.Type, encode(a.Shape[1:])})
		fields = append(fields, arrow.Field{Name: a.Name(), Type: arrow.BinaryTypes.Binary, Metadata: metadata})
	}
	return fields
}

func encode(value any) string {
	text, _ := json.Marshal(value) // of numbers and strings, which cannot fail
	return string(text)
}
