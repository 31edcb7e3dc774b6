package virtual

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Documents are the metadata files of a node, by name.
type Documents map[string]store.File

// NewDocuments encodes a node.
func NewDocuments(node meta.Node, modTime time.Time) (Documents, error) {
	texts, err := node.Documents()
	return DocumentsOf(texts, modTime), err
}

// DocumentsOf returns documents that have these texts.
func DocumentsOf(texts map[string][]byte, modTime time.Time) Documents {
	documents := Documents{}
	for name, text := range texts {
		documents[name] = store.Bytes(text, modTime)
	}
	return documents
}

// Names returns the sorted names.
func (d Documents) Names() []string { return slices.Sorted(maps.Keys(d)) }

// Size returns the number of bytes in all documents.
func (d Documents) Size() (size int64) {
	for _, file := range d {
		size += file.Info().Size
	}
	return size
}

// Version differs whenever a document does.
func (d Documents) Version() (version string) {
	for _, name := range d.Names() {
		version += d[name].Info().Version
	}
	return version
}

// NameAxes gives every axis a name, as _ARRAY_DIMENSIONS must. One that is made
// up follows from the length, so that no name has two lengths in a group.
func NameAxes(given []string, shape []int64) []string {
	names := make([]string, len(shape))
	copy(names, given)
	for axis, length := range shape {
		name := fmt.Sprint("dim_", length)
		for repeat := 2; slices.Contains(names, name); repeat++ {
			name = fmt.Sprint("dim_", length, "_", repeat)
		}
		names[axis] = cmp.Or(names[axis], name)
	}
	return names
}

// Digest returns a short text that differs whenever one of the values prints differently.
func Digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return hex.EncodeToString(sum[:16])
}
