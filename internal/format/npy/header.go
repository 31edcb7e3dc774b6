package npy

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	magic         = "\x93NUMPY"
	maxHeaderSize = 1 << 20
)

// A header follows https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html.
type header struct {
	stored  meta.DataType
	shape   []int64
	fortran bool
	size    int64 // of the header, in bytes
}

func readHeader(ctx context.Context, file store.File) (h header, err error) {
	start, err := store.ReadRange(ctx, file, store.Range{Length: 12})
	switch {
	case err != nil:
		return h, err
	case bytes.HasPrefix(start, []byte("PK")):
		return h, errors.New("this is a .npz archive; unzip it, and name one of its .npy files")
	case len(start) < 12 || !bytes.HasPrefix(start, []byte(magic)):
		return h, errors.New("this is not a .npy file")
	case start[6] < 1 || start[6] > 3:
		return h, fmt.Errorf("the .npy format's version is %d, want 1 to 3", start[6])
	}
	span := store.Range{Offset: 12, Length: int64(binary.LittleEndian.Uint32(start[8:]))}
	if start[6] == 1 {
		span = store.Range{Offset: 10, Length: int64(binary.LittleEndian.Uint16(start[8:]))}
	}
	h.size = span.Offset + span.Length
	if h.size > min(maxHeaderSize, file.Info().Size) {
		return h, fmt.Errorf("the header has %d bytes, more than the file or the limit of 1 MiB", h.size)
	}
	text, err := store.ReadRange(ctx, file, span)
	if err == nil && start[6] < 3 {
		text, err = charmap.ISO8859_1.NewDecoder().Bytes(text)
	}
	if err != nil {
		return h, err
	}
	return h, h.parse(string(text))
}

func (h *header) parse(text string) error {
	object, err := meta.ParseObject([]byte(asJSON(text)))
	if err := cmp.Or(err, object.Require("shape", &h.shape), object.Require("fortran_order", &h.fortran)); err != nil {
		return fmt.Errorf("the header is damaged: %w", err)
	}
	descr, _ := object.Get("descr")
	if bytes.Contains(descr, []byte(`"|O"`)) {
		return errors.New("it holds pickled Python objects, which are never loaded; save it with a dtype such as U20")
	}
	if h.stored, err = meta.ParseV2Type(descr); err == nil && h.stored.Variable() {
		err = fmt.Errorf("unsupported data type %s", descr)
	}
	return err
}

var pythonToken = regexp.MustCompile(`'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|(,\s*)?[)}\]]|\(|True|False|L`)

// asJSON respells the Python literals that NumPy writes.
func asJSON(literal string) string {
	return pythonToken.ReplaceAllStringFunc(literal, func(token string) string {
		switch last := token[len(token)-1]; last {
		case '\'', '"':
			var text []rune
			for rest := token[1 : len(token)-1]; rest != ""; {
				char, _, tail, err := strconv.UnquoteChar(rest, last)
				if err != nil {
					return token
				}
				text, rest = append(text, char), tail
			}
			return string(meta.Marshal(string(text)))
		case '(':
			return "["
		case ')', ']':
			return "]"
		case '}':
			return "}"
		case 'L': // Python 2's long
			return ""
		}
		return strings.ToLower(token)
	})
}
