package store

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
)

// A Range selects bytes of a file whose size is not known yet. It is clipped to
// the file. The zero Range selects nothing.
type Range struct {
	Offset, Length int64
	// Suffix selects the last Length bytes instead.
	Suffix bool
}

// Clip returns the part of a file of that size which r selects.
func (r Range) Clip(size int64) (offset, length int64) {
	if r.Suffix {
		length = min(r.Length, size)
		return size - length, length
	}
	offset = min(r.Offset, size)
	return offset, min(r.Length, size-offset)
}

// A Fetcher is a [Dir] that can do [Fetch] without visiting each directory on
// the way, which for a remote store is one request. A Dir that wraps another
// passes this ability on.
type Fetcher interface {
	Fetch(ctx context.Context, key string, r Range) (File, []byte, error)
}

// Fetch returns the current version of the file at key, and a range of its
// bytes that the caller owns. For a directory at key, see [DirectoryAt], and for
// a file on the way to it, [FileAt].
func Fetch(ctx context.Context, dir Dir, key string, r Range) (File, []byte, error) {
	if !ValidKey(key) {
		return nil, nil, NotFound(key)
	}
	var file File
	var data []byte
	// The file may be replaced between finding and reading it.
	err := RetryRead(ctx, func() (err error) {
		file, data, err = fetchOnce(ctx, dir, key, r)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return file, data, nil
}

func fetchOnce(ctx context.Context, dir Dir, key string, r Range) (File, []byte, error) {
	return fetchBelow(ctx, dir, key, 0, r)
}

// fetchBelow fetches key[start:] from dir, which the names before that led to.
func fetchBelow(ctx context.Context, dir Dir, key string, start int, r Range) (File, []byte, error) {
	if fetcher, ok := dir.(Fetcher); ok {
		return fetcher.Fetch(ctx, key[start:], r)
	}
	name, rest, deeper := strings.Cut(key[start:], "/")
	node, err := dir.Lookup(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if child, ok := node.(Dir); ok && deeper {
		return fetchBelow(ctx, child, key, len(key)-len(rest), r)
	}
	if file, ok := node.(File); ok && !deeper {
		data, err := ReadRange(ctx, file, r)
		return file, data, err
	}
	if !deeper {
		return nil, nil, DirectoryAt(key)
	}
	return nil, nil, FileAt(key[:start+len(name)], key)
}

// DirectoryAt returns the error of a [Fetch] that finds a directory at key. Under
// a name that chunks and shards have it is a failure, since their absence would
// mean fill values. Under any other name the file counts as absent.
func DirectoryAt(key string) error {
	if chunkname.IsExact(path.Base(key)) {
		return fmt.Errorf("%s is a directory, where the file of a chunk or shard should be", key)
	}
	return NotFound(key)
}

// FileAt returns the error of a [Fetch] of key that finds a file at above, which is
// a directory of key. If that should hold chunks or shards it is a failure, since
// their absence would mean fill values. Otherwise key counts as absent.
func FileAt(above, key string) error {
	for name := range strings.SplitSeq(path.Base(above)+strings.TrimPrefix(key, above), "/") {
		if !chunkname.IsExact(name) {
			return NotFound(key)
		}
	}
	return fmt.Errorf("%s is a file, where a directory of chunks or shards should be", above)
}

// Stat returns the current version of the file at key.
func Stat(ctx context.Context, dir Dir, key string) (File, error) {
	file, _, err := Fetch(ctx, dir, key, Range{})
	return file, err
}

// ReadFile returns the whole file at key, and refuses one above limit bytes.
func ReadFile(ctx context.Context, dir Dir, key string, limit int64) (File, []byte, error) {
	const firstRequest = 1 << 20 // so that an oversized file is refused cheaply
	file, data, err := Fetch(ctx, dir, key, Range{Length: min(limit, firstRequest)})
	if err != nil {
		return nil, nil, err
	}
	size, have := file.Info().Size, int64(len(data))
	if size > limit {
		return nil, nil, fmt.Errorf("%s is %w: it has %d bytes, and the limit is %d", key, ErrTooLarge, size, limit)
	}
	data = append(data, make([]byte, size-have)...)
	if err := ReadFull(ctx, file, data[have:], have); err != nil {
		return nil, nil, err
	}
	return file, data, nil
}
