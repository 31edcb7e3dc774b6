// Package record reads and writes the small JSON files in which an unfinished run
// describes itself in its DEST: the marker, the plan and snapshot of a conversion,
// and the metadata of an unfinished array.
//
// A record is a JSON object whose first field says what it is, and gives the
// version of its format: {"zarrfs_run": 1, ...}.
package record

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var (
	// ErrDamaged says that a record cannot be parsed.
	ErrDamaged = errors.New("it is damaged")
	// ErrNewer says that a record is in a format that this release does not know.
	ErrNewer = errors.New("it is from a newer zarrfs")
)

// A Format is one kind of record, whose other fields are those of the struct T.
type Format[T any] struct {
	// Field is the name of the version's field.
	Field string
	// Version is the one that is written. It and all before it are read.
	Version int
	// Indented is set for a record that people read.
	Indented bool
}

// Encode returns the stored form of a record.
func (f Format[T]) Encode(value T) ([]byte, error) {
	fields, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	text := fmt.Appendf(nil, "{%q:%d", f.Field, f.Version)
	if len(fields) > len("{}") {
		text = append(text, ',')
	}
	text = append(append(text, fields[1:]...), '\n')
	if !f.Indented {
		return text, nil
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, text, "", "  ")
	return indented.Bytes(), err
}

// Decode parses a record, or returns [ErrDamaged] or [ErrNewer].
func (f Format[T]) Decode(text []byte) (T, error) {
	var value T
	var fields map[string]json.RawMessage
	var version int
	if json.Unmarshal(text, &fields) != nil || json.Unmarshal(fields[f.Field], &version) != nil || version < 1 {
		return value, ErrDamaged
	}
	if version > f.Version {
		return value, fmt.Errorf("%w (format %d)", ErrNewer, version)
	}
	if json.Unmarshal(text, &value) != nil {
		return value, ErrDamaged
	}
	return value, nil
}

// Read returns the record at key and when it was written, or [store.ErrNotFound].
func (f Format[T]) Read(ctx context.Context, dir store.Dir, key string) (value T, written time.Time, err error) {
	file, text, err := store.ReadFile(ctx, dir, key, meta.MaxDocumentSize)
	if err != nil {
		return value, written, err
	}
	value, err = f.Decode(text)
	return value, file.Info().ModTime, err
}

// Write stores a record at key.
func (f Format[T]) Write(ctx context.Context, dir store.Dir, key string, c store.Condition, value T) error {
	text, err := f.Encode(value)
	if err != nil {
		return err
	}
	return store.PutBytes(ctx, dir, key, c, text)
}

// Create stores a record unless there is one at key, and reports whether it did.
func (f Format[T]) Create(ctx context.Context, dir store.Dir, key string, value T) (bool, error) {
	err := f.Write(ctx, dir, key, store.Condition{Absent: true}, value)
	if errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// IsUnreadable reports whether err is about the content of a record.
func IsUnreadable(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) }
