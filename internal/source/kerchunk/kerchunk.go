// Package kerchunk shows Kerchunk references as a Zarr hierarchy. They map each key of a Zarr
// store to bytes, or to a range of another file, which package references reads.
//
// Both of their forms become a tree of folders, which have the metadata documents, and a
// chunkTable for each array:
//
//   - JSON is read once, as a stream, into a compact store that moves to a temporary file when
//     it is large. Its keys come in any order, so the chunks are indexed afterwards.
//   - Parquet has its metadata in one file, and the references of each array in numbered
//     files, which are loaded into the cache as reads need them.
//
// The format is specified at https://fsspec.github.io/kerchunk/spec.html.
package kerchunk

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure a [Reader]. All are required.
type Options struct {
	// NewTargets is called once.
	NewTargets func(references.Format) *references.Targets
	Cache      *cache.Cache
	// TTL is how long a Parquet file or a decoded chunk is taken to be unchanged.
	TTL time.Duration
	Log *slog.Logger
}

// A Reader reads one source of references, each time that it has changed.
type Reader struct {
	options Options
	targets *references.Targets
	// listings belong to the version that was read last.
	listings   atomic.Pointer[references.Format]
	absentOnce sync.Once
}

// NewReader returns a reader that has read nothing yet.
func NewReader(options Options) *Reader {
	r := &Reader{options: options}
	r.listings.Store(&references.Format{All: references.ListOf(nil), Sample: references.ListOf(nil)})
	r.targets = options.NewTargets(references.Format{
		All:    func(ctx context.Context) iter.Seq2[string, error] { return r.listings.Load().All(ctx) },
		Sample: func(ctx context.Context) iter.Seq2[string, error] { return r.listings.Load().Sample(ctx) },
	})
	return r
}

// WarnOfRefused logs each prefix that the references may not lead to, so that the user of a
// mount need not wait for a read to fail. It makes no request for JSON.
func (r *Reader) WarnOfRefused(ctx context.Context) {
	prefixes, _ := r.targets.Prefixes(ctx) // a read reports the failure
	for _, prefix := range prefixes {
		if prefix.Needs != "" {
			r.options.Log.Warn(prefix.Warning())
		}
	}
}

// A value is what a key stands for: a reference, or else inline bytes.
type value struct {
	references.Reference
	isInline bool
	inline   []byte
	// holder describes the file that has the value. It is set by a [chunkTable].
	holder *store.Info
}

// inlineValue decodes the bytes that references hold themselves.
func inlineValue(text []byte) (value, error) {
	encoded, isEncoded := bytes.CutPrefix(text, []byte("base64:"))
	if !isEncoded {
		return value{isInline: true, inline: text}, nil
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return value{}, fmt.Errorf("its inline bytes are damaged: %w", err)
	}
	return value{isInline: true, inline: decoded}, nil
}

// file returns the bytes of a value. They are no older and no more readable than the file that
// has the value, so that whoever goes by times notices a reference that now leads elsewhere.
func (r *Reader) file(ctx context.Context, v value) (file store.File, err error) {
	if v.isInline {
		file = store.Bytes(v.inline, v.holder.ModTime)
	} else if file, err = r.targets.File(ctx, v.Reference); err != nil {
		return nil, err
	}
	label := file.Info()
	label.Access, label.ModTime = label.Access.Intersect(v.holder.Access), later(label.ModTime, v.holder.ModTime)
	if !label.ChangeTime.IsZero() { // which only files on a filesystem have
		label.ChangeTime = later(label.ChangeTime, v.holder.ChangeTime)
	}
	return vfs.Relabel(file, label), nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// A chunkTable has the values of one array's chunks. It numbers those in C order.
type chunkTable interface {
	find(ctx context.Context, number int64) (_ value, found bool, _ error)
	// numbers yields in order the chunks that have a value, from start up to stop.
	numbers(ctx context.Context, start, stop int64) iter.Seq2[int64, error]
}
