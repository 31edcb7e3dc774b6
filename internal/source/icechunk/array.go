package icechunk

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The fields of an array's tables in snapshot.fbs.
const (
	arrayManifests = 2

	manifestRefID      = 0
	manifestRefExtents = 1
)

const (
	// maxSplits bounds the manifests of one array.
	maxSplits = 1 << 20
	maxRank   = 64
)

// A nodeKey is the id by which manifests know an array, wherever it has moved.
type nodeKey [8]byte

// An array finds its chunks in manifests. To Icechunk a shard is one chunk.
type array struct {
	snapshot *Snapshot
	id       nodeKey
	// splits are in order of their first chunks.
	splits []split

	// These come from the metadata, and are set by node.
	counts    []int64
	isSharded bool
	// hasFolders says that each index of a key but the last is a directory.
	hasFolders bool
}

// A split is the box of an array's chunks that one manifest covers. Axes that it lacks are whole.
type split struct {
	manifest    ID
	start, stop []int64
	// reach is the greatest stop along the first axis of this split and those before it.
	reach int64
	// order is its place in the snapshot. Where two overlap, Icechunk takes the earlier one.
	order int64
}

func (s *Snapshot) parseArray(node table) *array {
	a := &array{snapshot: s}
	node.require(nodeID, a.id[:])
	list := node.table(nodeData).vector(arrayManifests, offsetSize)
	const rangeSize = 8
	var ranges int64
	for i := range node.atMost(list.length, maxSplits, "manifests for one array") {
		ref, next := list.table(i), split{order: i}
		ref.require(manifestRefID, next.manifest[:])
		extents := ref.vector(manifestRefExtents, rangeSize)
		ranges += extents.length
		node.atMost(ranges, node.size, "extents") // which are more only if they share their bytes
		for axis := range node.atMost(extents.length, maxRank, "dimensions in an array") {
			next.start, next.stop = append(next.start, extents.uint32(2*axis)), append(next.stop, extents.uint32(2*axis+1))
		}
		if len(next.start) == 0 {
			next.start, next.stop = []int64{0}, []int64{1 << 32}
		}
		a.splits = append(a.splits, next)
	}
	slices.SortFunc(a.splits, func(x, y split) int { return cmp.Or(slices.Compare(x.start, y.start), cmp.Compare(x.order, y.order)) })
	var reach int64
	for i := range a.splits {
		reach = max(reach, a.splits[i].stop[0])
		a.splits[i].reach = reach
	}
	return a
}

func (a *array) node(metadata *meta.Array, documents virtual.Documents) (*hierarchy.Node, error) {
	a.counts, a.hasFolders = metadata.Grid().Counts(), metadata.Keys.Separator == "/"
	a.isSharded = slices.ContainsFunc(metadata.Codecs, func(c meta.Codec) bool { return c.Name == shardcodec.Name })
	// There is no one version for all chunks, since the target of a virtual chunk can change.
	shown, err := virtual.NewArray(virtual.Spec{
		Metadata: metadata, Documents: documents, Stored: a.chunk, ListStored: a.list, ModTime: a.snapshot.Time,
	})
	splitCost := int64(96 + 32*len(a.counts))
	return &hierarchy.Node{Array: shown, Cost: splitCost * int64(len(a.splits))}, err
}

// holds reports whether the split has a chunk or, given its leading indices, any like it.
func (s *split) holds(index []int64) bool {
	for axis := range min(len(index), len(s.start)) {
		if index[axis] < s.start[axis] || index[axis] >= s.stop[axis] {
			return false
		}
	}
	return true
}

// chunks returns about how many chunks fit the split.
func (s *split) chunks() float64 {
	count := 1.0
	for axis := range s.start {
		count *= float64(s.stop[axis] - s.start[axis])
	}
	return count
}

// near returns a run of splits that includes all which hold an index.
func (a *array) near(index []int64) []split {
	if len(index) == 0 {
		return a.splits
	}
	end := sort.Search(len(a.splits), func(i int) bool { return a.splits[i].start[0] > index[0] })
	return a.splits[sort.Search(end, func(i int) bool { return a.splits[i].reach > index[0] }):end]
}

// splitOf returns the split that has a chunk, or nil.
func (a *array) splitOf(index []int64) (found *split) {
	near := a.near(index)
	for i := range near {
		if s := &near[i]; s.holds(index) && (found == nil || s.order < found.order) {
			found = s
		}
	}
	return found
}

// chunk returns the stored bytes at an index, or [store.ErrNotFound].
func (a *array) chunk(ctx context.Context, index []int64) (store.File, error) {
	s := a.splitOf(index)
	if s == nil {
		return nil, store.ErrNotFound
	}
	m, err := a.manifest(ctx, s)
	if err != nil {
		return nil, err
	}
	ref, err := m.seek(ctx, index)
	if err != nil {
		return nil, err
	}
	if ref == nil || !slices.Equal(ref.index, index) {
		return nil, store.ErrNotFound
	}
	var file store.File
	switch ref.kind {
	case inlineChunk:
		file = store.Section(m.body, ref.offset, ref.length)
	case nativeChunk:
		file, err = a.nativeChunk(ctx, ref)
	case virtualChunk:
		file, err = a.snapshot.virtualChunk(ctx, m, ref)
	}
	if err != nil {
		return nil, store.Required(err)
	}
	return a.snapshot.shown(file, m.body.Info().Access), nil
}
