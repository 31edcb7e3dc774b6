package session

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A sharding chooses the shards of new arrays as the flags say, and notes which flags it has used.
type sharding struct {
	size int64
	all  selection.Request

	mu sync.Mutex // guards the fields below
	// unused has the lists of --shards that have applied to no array.
	unused map[string]selection.Request
	// example is the path of an array that was written.
	example string
}

// newSharding returns nil if no array is to be sharded.
func newSharding(w *Writing, view string) (_ *sharding, err error) {
	s := &sharding{size: w.ShardSize, unused: map[string]selection.Request{}}
	if view == V2View {
		s.size = cmp.Or(s.size, selection.DefaultShardSize)
	}
	if s.size == 0 && len(w.Shards) == 0 {
		return nil, nil
	}
	for _, value := range selection.SeparateLists(w.Shards) {
		if s.unused[value], err = selection.Parse(selection.Flags{Shards: []string{value}}); err != nil {
			return nil, err
		}
	}
	s.all, err = selection.Parse(selection.Flags{Shards: w.Shards})
	return s, err
}

func requestedShape(request selection.Request, at string, array *meta.Array) ([]int64, error) {
	return request.ShardShape(at, array.DimensionNames, array.Shape, array.Chunks)
}

// shape is [writeback.Options.ShardShape].
func (s *sharding) shape(at string, array *meta.Array) ([]int64, error) {
	s.noteUse(at, array)
	shape, err := requestedShape(s.all, at, array)
	if err != nil {
		return nil, err
	}
	// Lists are mostly written for the data. Its coordinates and bounds grow with it, and
	// would otherwise take a file for each append.
	isCoordinate := slices.Equal(array.DimensionNames, []string{path.Base(at)})
	mayGrow := isCoordinate || selection.GrowingAxes(array) != nil
	switch {
	case shape == nil && (s.size > 0 || mayGrow):
	case mayGrow && slices.Equal(shape, array.Chunks) && slices.Equal(shape, array.Shape):
	default:
		return shape, nil
	}
	return selection.ShardShapeToGrow(cmp.Or(s.size, selection.DefaultShardSize), array), nil
}

// requests is [writeback.Options.RequestsShards]. Shards of one chunk are no request: see above.
func (s *sharding) requests(at string, array *meta.Array) bool {
	shape, _ := requestedShape(s.all, at, array)
	return shape != nil && !slices.Equal(shape, array.Chunks)
}

func (s *sharding) noteUse(at string, array *meta.Array) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.example = cmp.Or(s.example, at, selection.RootName)
	for value, request := range s.unused {
		if shape, err := requestedShape(request, at, array); shape != nil || err != nil {
			delete(s.unused, value)
		}
	}
}

// unusedFlags is [writeback.Options.UnusedFlags].
func (s *sharding) unusedFlags() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	advice := "it is for the arrays that are created through the mount, and `zarrfs convert` shards those that exist"
	if s.example != "" {
		advice = fmt.Sprintf("give a dimension's name, or an array's whole path below the mount point, such as /%s, and no more lengths than it has axes; "+
			"`zarrfs convert` gives other shards to what has been written", s.example)
	}
	var warnings []string
	for value := range s.unused {
		warnings = append(warnings, fmt.Sprintf("--shards %s has matched no array: %s", value, advice))
	}
	slices.Sort(warnings)
	return warnings
}
