package virtual

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A metadataFile is a document of an array that carries the array's values.
type metadataFile struct {
	store.File
	open        Opener
	arrangement string
	madeFrom    *meta.Array
}

var _ engine.Computed = (*metadataFile)(nil)

// withValues returns one of the array's documents as its directory serves it.
func (a *Array) withValues(document store.File, open Opener) store.File {
	if a.Imported {
		document = importedFile{document}
	}
	if a.Values == nil {
		return &indexFile{document, open, a.storage, a.Metadata, a.StoredVersion != ""}
	}
	if a.Lossy {
		return document
	}
	return &metadataFile{document, open, a.Values.Arrangement(), a.MadeFrom}
}

// Info adds the arrangement to the version, because elements can move, as in a
// concatenation, while the document's text stays the same.
func (f *metadataFile) Info() store.Info {
	info := f.File.Info()
	info.Computed = true
	if f.arrangement != "" {
		info.Version += fmt.Sprintf(":%x", crc32.ChecksumIEEE([]byte(f.arrangement)))
	}
	return info
}

func (f *metadataFile) Arrangement() string { return f.arrangement }

func (f *metadataFile) MadeFrom() *meta.Array { return f.madeFrom }

func (f *metadataFile) CurrentValues(ctx context.Context) (*engine.Array, string, error) {
	array, err := f.open(ctx)
	if err != nil || array == nil || array.Lossy {
		return nil, "", store.Required(err)
	}
	return array.Values, array.ID, nil
}

// An importedFile is a document of an array that is not stored as Zarr.
type importedFile struct{ store.File }

func (f importedFile) Info() store.Info {
	info := f.File.Info()
	info.Imported = true
	return info
}

// AsImported returns the array with [Spec.Imported] set, unless it was evidently written
// as Zarr: it has Zarr's documents, and shards or codecs that all readers have.
func (a *Array) AsImported() *Array {
	m := a.Metadata
	isSharded := slices.ContainsFunc(m.Codecs, func(c meta.Codec) bool { return c.Name == "sharding_indexed" })
	if a.hasOwnDocuments && (isSharded || translate.EncodingOf(m, m.Codecs).IsUniversal()) {
		return a
	}
	imported := *a
	imported.Imported = true
	return &imported
}
