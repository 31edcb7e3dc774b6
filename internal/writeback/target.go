package writeback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A kind says what becomes of a key.
type kind int

const (
	plain kind = iota
	// A document is a zarr.json in the chunks view. It is staged as it will be
	// stored, which is not how it is shown.
	document
	chunk
	// A temporary has one of the names that Zarr libraries rename from.
	temporary
	// A stray is any other file among the chunks of a sharded array. It is likely
	// to be renamed too, and is stored only if it lasts until the end.
	stray
)

var temporaryName = regexp.MustCompile(`\.([0-9a-f]{32}\.partial|__lock)$`)

// A target is a key, and what it means.
type target struct {
	key  string
	kind kind
	// These are set below a sharded array. inGrid says that the key is one that
	// chunks or their directories have, or lies below one.
	array  string
	reader *shards.Reader
	inGrid bool
	index  []int64 // of a chunk, or the leading indices of a directory
}

func isBelow(key, dir string) bool {
	return dir == "" || len(key) > len(dir) && key[len(dir)] == '/' && key[:len(dir)] == dir
}

func relative(key, dir string) string { return strings.TrimPrefix(key[len(dir):], "/") }

func refuse(errno syscall.Errno, format string, args ...any) error {
	return vfs.Refusal{Errno: errno, Reason: fmt.Sprintf(format, args...)}
}

// shown returns what the view has at key, leaving aside what is staged.
func (t *Tree) shown(ctx context.Context, key string) (store.Node, error) {
	if t.chunks == nil || key == "" {
		return store.Resolve(ctx, t.View, key)
	}
	dir, at, _, err := t.chunks.Nearest(ctx, key)
	if err != nil {
		return nil, err
	}
	return store.Resolve(ctx, dir, relative(key, at))
}

// classify returns what key means as things stand.
func (t *Tree) classify(ctx context.Context, key string) (target, error) {
	to := target{key: key}
	if t.chunks != nil {
		var err error
		if _, to.array, to.reader, err = t.chunks.Nearest(ctx, key); err != nil {
			return to, err
		}
	}
	if to.reader != nil {
		to.parse()
	}
	switch name := path.Base(key); {
	case to.kind == chunk:
	case temporaryName.MatchString(name):
		to.kind = temporary
	case to.inGrid:
		to.kind = stray
	case name == meta.V3Key && t.chunks != nil:
		to.kind = document
	}
	return to, nil
}

func (to *target) parse() {
	array, key := to.reader.Array(), relative(to.key, to.array)
	rank := len(array.Shape)
	switch index, ok := array.Keys.ParseLeading(key, rank); {
	case ok && len(index) == rank:
		to.kind, to.inGrid, to.index = chunk, true, index
	case ok:
		to.inGrid, to.index = true, index
	case array.Keys.Separator == "/" && rank > 0:
		first, _, _ := strings.Cut(key, "/")
		to.inGrid = array.Keys.Prefixed && first == "c" || !array.Keys.Prefixed && chunkname.IsIndex(first)
	}
}

func (to *target) outside() bool {
	return to.index != nil && !grid.Within(to.index, to.reader.ChunkCounts())
}

// shardKey returns the key of the shard that holds a chunk.
func (to *target) shardKey() string {
	return store.Join(to.array, to.reader.Array().Keys.Format(to.reader.Position(to.index)))
}

// destination is classify for a key that is about to be written.
func (t *Tree) destination(ctx context.Context, key string) (target, error) {
	if t.closed.Load() {
		return target{}, refuse(syscall.EROFS, "the mount is ending")
	}
	if name := path.Base(key); t.hides(name) || slices.ContainsFunc([]string{"-tmp-", "-lock-"}, func(s string) bool { return strings.HasPrefix(name, Folder+s) }) {
		return target{}, refuse(syscall.EPERM, "the name %s is kept for zarrfs's own files", name)
	}
	to, err := t.classify(ctx, key)
	if err == nil && to.outside() { // someone else may just have resized it
		t.chunks.Changed(to.array)
		to, err = t.classify(ctx, key)
	}
	if err == nil && to.outside() {
		err = refuse(syscall.EINVAL, "%s lies outside the array, whose shape is %v; resize that first", key, to.reader.Array().Shape)
	}
	return to, err
}

// checkWritable asks the store that would get the key.
func (t *Tree) checkWritable(ctx context.Context, to target) error {
	switch {
	case to.kind == chunk:
		return vfs.CheckWritable(ctx, t.Source, to.shardKey())
	case to.inGrid:
		return vfs.CheckWritable(ctx, t.Source, store.Join(to.array, meta.V3Key))
	}
	return vfs.CheckWritable(ctx, t.Source, to.key)
}

// writable is destination for a key that is not yet known to be writable.
func (t *Tree) writable(ctx context.Context, key string) (target, error) {
	to, err := t.destination(ctx, key)
	if err != nil {
		return to, err
	}
	return to, t.checkWritable(ctx, to)
}

// mayBeShard reports whether a key must be classified again, because the view
// may not have seen that another mount has made a sharded array there. A chunk
// that passed for a plain file would replace a whole shard.
func (t *Tree) mayBeShard(ctx context.Context, to target) bool {
	if t.chunks == nil || to.kind != plain || to.reader != nil || !chunkname.Is(path.Base(to.key)) {
		return false
	}
	for dir := to.array; ; dir = catalog.Parent(dir) {
		_, text, err := store.ReadFile(ctx, t.Source, store.Join(dir, meta.V3Key), meta.MaxDocumentSize)
		if err != nil && !errors.Is(err, store.ErrNotFound) || bytes.Contains(text, []byte(shardcodec.Name)) {
			t.chunks.Changed(dir)
			return true
		}
		if err == nil || dir == "" || !chunkname.Is(path.Base(dir)) {
			return false
		}
	}
}
