package writeback

// The user who asks for shards expects few files. This file says so where that is not
// what the store gets.

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const rectilinearObstacle = "its chunk grid is rectilinear; `zarrfs convert` makes a regular, sharded copy"

// warnUnsharded says why an array gets a file per chunk.
func (t *Tree) warnUnsharded(array, reason string) {
	t.warn(fmt.Sprintf("/%s gets no shards, because %s", array, reason))
}

// warn logs and keeps each of the first warnings once.
func (t *Tree) warn(warning string) {
	const most = 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.warnings) > most || slices.Contains(t.warnings, warning) {
		return
	}
	if len(t.warnings) == most {
		warning = "the sharding flags have no effect on further arrays"
	}
	t.warnings = append(t.warnings, warning)
	t.Log.Warn(warning)
}

// warnIfV2Array is for a file that has been stored as it was written.
func (t *Tree) warnIfV2Array(ctx context.Context, e *entry) {
	key := string(e.Key)
	if t.ShardShape == nil || path.Base(key) != meta.V2ArrayKey {
		return
	}
	text, _ := readContent(ctx, e.Content) // what cannot be read is no array
	array := describe(key, text).array
	if array == nil || len(array.Shape) == 0 {
		return
	}
	if shape, err := t.ShardShape(catalog.Parent(key), array); shape != nil || err != nil {
		t.warnUnsharded(catalog.Parent(key), "Zarr v2 has none; write a new store through `--rw --view v2`, "+
			"which keeps it as sharded v3, or run `zarrfs convert` on this one")
	}
}

// warnIfShardsAreFixed is for a stored array, with that layout or none, whose metadata is
// written again. The flags then count as used, so that a job may give the same ones each
// time that it appends.
func (t *Tree) warnIfShardsAreFixed(at string, stored, written *meta.Array, layout *shardcodec.Layout) {
	if t.ShardShape == nil || len(written.Shape) == 0 {
		return
	}
	if written.IsRectilinear() {
		t.warnUnsharded(at, rectilinearObstacle)
		return
	}
	switch shape, _ := t.ShardShape(at, written); {
	case shape == nil:
	case layout == nil:
		t.warnUnsharded(at, "it exists without them; `zarrfs convert` makes a sharded copy")
	case t.RequestsShards != nil && t.RequestsShards(at, written) && !slices.Equal(shape, stored.Chunks):
		t.warn(fmt.Sprintf("/%s keeps the shards %v that it has, whatever --shards says; `zarrfs convert` makes a copy with others", at, stored.Chunks))
	}
}

func (t *Tree) unusedFlags() []string {
	if t.UnusedFlags == nil {
		return nil
	}
	return t.UnusedFlags()
}

// refuseOwnShards is the answer to a writer that describes shards. They cannot be let
// through: another mount would show the same array as chunks, and take the shards that
// this writer's workers send there for chunks.
func refuseOwnShards(at string, array *meta.Array) error {
	if array.IsRectilinear() {
		return refuseRectilinearShards(at)
	}
	lengths := strings.ReplaceAll(strings.Trim(fmt.Sprint(array.Chunks), "[]"), " ", ",")
	return refuse(syscall.EINVAL, "/%s is described with shards of its own, which the chunks view would take for chunks. "+
		"Either mount with `--rw --view store`, where this writer works as it is, or mount with `--shards %s` and have it write chunks: "+
		"in xarray, run `for v in ds.variables.values(): v.encoding.pop('shards', None)` before to_zarr; "+
		"in zarr-python, leave out `shards=`; in TensorStore, leave out the sharding_indexed codec",
		at, shell.Quote("/"+cmp.Or(at, selection.RootName)+"="+lengths))
}

// refuseRectilinearShards is the answer to any change of an array whose shards differ in shape.
func refuseRectilinearShards(at string) error {
	return refuse(syscall.EROFS, "/%s has shards in a rectilinear chunk grid, which this view cannot write; "+
		"mount with `--rw --view store`, or make the grid regular with `zarrfs convert`", at)
}
