package writeback

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A kind says what becomes of a key.
type kind int

const (
	// A plain file is stored as it is.
	plain kind = iota
	// A document is a zarr.json in the chunks view. It is staged as it will be
	// stored, which is not how it is shown.
	document
	// A v2Document is a .zarray, .zgroup, .zattrs or .zmetadata in the v2 view. It is mostly
	// staged as a part of a zarr.json.
	v2Document
	// A chunk is one of a sharded array, in the chunks view.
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
	// array is the path of the array that the key lies in, or else of its directory.
	array string
	// inArray says that it is an array, in the chunks view.
	inArray bool

	// The fields below are set only in a sharded array.

	reader *shards.Reader
	// inGrid says that the key is that of a chunk or a directory of chunks, or lies in one.
	inGrid bool
	// index is that of a chunk, or the leading indices of a directory.
	index []int64
	// cutOff says that the key lies beyond a shape that has just shrunk, and can only be
	// deleted. The reader then has the former shape.
	cutOff bool
}

// isBelow reports whether key lies in dir, at any depth.
func isBelow(key, dir string) bool {
	return dir == "" || len(key) > len(dir) && key[len(dir)] == '/' && key[:len(dir)] == dir
}

// relative returns a key below dir as dir calls it.
func relative(key, dir string) string { return strings.TrimPrefix(key[len(dir):], "/") }

func refuse(errno syscall.Errno, format string, args ...any) error {
	return vfs.Refusal{Errno: errno, Reason: fmt.Sprintf(format, args...)}
}

// shown returns what the view has at key, leaving aside what is staged.
func (t *Tree) shown(ctx context.Context, key string) (store.Node, error) {
	if t.Chunks == nil || key == "" {
		return store.Resolve(ctx, t.view, key)
	}
	if node, answered, err := t.shownInV2(ctx, key); answered {
		return node, err
	}
	nearest, err := t.Chunks.Nearest(ctx, key)
	if err != nil {
		return nil, err
	}
	return store.Resolve(ctx, nearest.Dir, relative(key, nearest.Path))
}

// shownFile is [Tree.shown] for a file that is about to be read.
func (t *Tree) shownFile(ctx context.Context, key string) (store.File, error) {
	node, err := t.shown(ctx, key)
	if err != nil {
		return nil, err
	}
	file, isFile := node.(store.File)
	if !isFile {
		return nil, store.NotFound(key)
	}
	return file, t.standIns.Learn(ctx, catalog.Parent(key), path.Base(key), file)
}

// classify returns what key means as things stand.
func (t *Tree) classify(ctx context.Context, key string) (target, error) {
	to := target{key: key}
	if t.Chunks != nil {
		nearest, err := t.Chunks.Nearest(ctx, key)
		if err != nil {
			return to, err
		}
		to.array, to.inArray, to.reader = nearest.Path, nearest.Node.Array != nil, nearest.Shards
	}
	if to.reader != nil {
		to.parse()
	}
	if to.outside() {
		if err := t.findCutOff(ctx, &to); err != nil {
			return to, err
		}
	}
	switch name := path.Base(key); {
	case to.kind == chunk:
	case temporaryName.MatchString(name):
		to.kind = temporary
	case to.inGrid:
		to.kind = stray
	case name == meta.V3Key && t.Chunks != nil:
		to.kind = document
	case isV2Document(name) && t.Decoded != nil && to.array == catalog.Parent(key):
		to.kind = v2Document
	}
	return to, nil
}

// parse finds the key's place in the grid of its sharded array.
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

// outside reports whether the key lies beyond the array's shape.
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
	if name := path.Base(key); t.isReserved(name) {
		return target{}, refuse(syscall.EPERM, "the name %s is kept for zarrfs's own files", name)
	}
	if err := t.finishPacking(ctx, key); err != nil {
		return target{}, err
	}
	to, err := t.classify(ctx, key)
	if err == nil && to.outside() { // someone else may just have resized the array
		to, err = t.reclassify(ctx, to)
	}
	if err == nil && to.reader != nil && to.reader.Array().IsRectilinear() {
		err = refuseRectilinearShards(to.array)
	}
	if err == nil && to.outside() {
		err = refuse(syscall.EINVAL, "%s lies outside the array, whose shape is %v; resize that first", key, to.reader.Array().Shape)
	}
	if err == nil {
		err = t.checkInV2(ctx, to)
	}
	return to, err
}

// isReserved reports whether a name is one that zarrfs gives to its own files.
func (t *Tree) isReserved(name string) bool {
	return t.hides(name) || strings.HasPrefix(name, Folder+"-tmp-") || strings.HasPrefix(name, Folder+"-lock-")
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
