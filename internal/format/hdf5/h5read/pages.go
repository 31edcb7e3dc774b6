package h5read

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec/checksum"
)

const (
	checksumSize = 4
	// entryOverhead estimates what the cache needs for a value beside its bytes.
	entryOverhead = 256
)

// A key names something of one file in the cache.
type key struct {
	version string
	what    string
	address int64
	// detail is whatever else the value depends on, such as its size.
	detail int64
}

// cached returns what load makes of the structure at an address. Load also returns its size in memory.
func cached[T any](ctx context.Context, f *File, what string, address, detail int64, load func(context.Context) (T, int, error)) (T, error) {
	return cache.Load(ctx, f.cache, cache.Index, key{f.version, what, address, detail}, func(ctx context.Context) (T, int64, error) {
		value, cost, err := load(ctx)
		return value, int64(cost) + entryOverhead, err
	})
}

// checkRange refuses bytes that are not all in the file.
func (f *File) checkRange(address, size int64) error {
	if address < 0 || size < 0 || size > f.size-f.base-address {
		return damaged("it refers to %d bytes at the address %d, which lie outside it", size, address)
	}
	return nil
}

// read returns bytes of metadata, in a buffer of their own.
func (f *File) read(ctx context.Context, address, size int64) ([]byte, error) {
	if err := f.checkRange(address, size); err != nil {
		return nil, err
	}
	if size > MaxStructureSize {
		return nil, Unsupported("an HDF5 structure of more than %d MiB", MaxStructureSize>>20)
	}
	data, err := f.pages.Read(ctx, f.base+address, size)
	if size <= f.pages.PageSize {
		data = slices.Clone(data) // it is part of a page in the cache
	}
	return data, err
}

// readUpTo is read for the start of a structure whose size is not known yet.
func (f *File) readUpTo(ctx context.Context, address, size int64) ([]byte, error) {
	return f.read(ctx, address, max(min(size, f.size-f.base-address), 1))
}

// readSigned reads a structure that has no checksum, and returns what follows its signature.
func (f *File) readSigned(ctx context.Context, signature string, address, size int64) (*cursor, error) {
	data, err := f.read(ctx, address, size)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(signature)) {
		return nil, damaged("the structure at the address %d lacks its signature %s", address, signature)
	}
	return f.cursor(data[len(signature):]), nil
}

// readChecked reads a structure of size bytes that a checksum follows, and returns what
// comes after its signature, which may be empty. Structures that pass are cached.
func (f *File) readChecked(ctx context.Context, signature string, address, size int64) (*cursor, error) {
	body, err := cached(ctx, f, signature, address, size, func(ctx context.Context) ([]byte, int, error) {
		data, err := f.read(ctx, address, min(size, maxNumber)+checksumSize)
		if err != nil {
			return nil, 0, err
		}
		if size < int64(len(signature)) || !bytes.HasPrefix(data, []byte(signature)) || !checksumMatches(data) {
			return nil, 0, damaged("the structure at the address %d has a wrong signature or checksum", address)
		}
		return data[len(signature):size], len(data), nil
	})
	return f.cursor(body), err
}

// checksumMatches verifies the checksum at the end of a structure.
func checksumMatches(data []byte) bool {
	end := len(data) - checksumSize
	return end >= 0 && binary.LittleEndian.Uint32(data[end:]) == checksum.Lookup3(data[:end], 0)
}
