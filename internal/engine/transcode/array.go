package transcode

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An array is the plan for one array. Its objects are what the target stores:
// shards, or else chunks.
type array struct {
	path           string
	dir            store.Dir     // of the source
	node           *catalog.Node // of the source, with its attributes as they are stored
	source, target *meta.Array
	window         grid.Box // of the source
	// sourceChunks and chunks are the innermost chunk shapes of the source and the target.
	sourceChunks, chunks []int64
	// decoded is the grid of the source's innermost chunks. If that is rectilinear,
	// sourceChunks is the shape of the largest.
	decoded     grid.Grid
	rectilinear bool
	// The layouts are nil without shards.
	sourceLayout, layout *shardcodec.Layout
	// moved is set if stored chunks are copied without being encoded again. It is the
	// codec chain that decodes them.
	moved *codec.Chain
	// sameFill is set if the fill value keeps its meaning, so that a chunk that the source
	// lacks may be absent from the target too.
	sameFill bool
}

func (a *array) name() string { return cmp.Or(a.path, selection.RootName) }

// bytes returns the size of that many elements in memory.
func (a *array) bytes(elements int64) int64 {
	return grid.Product(elements, codec.SizeInMemory(a.target.Type))
}

// clipped returns the size in memory of a box of that shape within the target.
func (a *array) clipped(shape []int64) int64 {
	return a.bytes(grid.Whole(shape).Intersect(grid.Whole(a.target.Shape)).Len())
}

// elements returns the part of the target that a box of its objects holds.
func (a *array) elements(objects grid.Box) grid.Box { return a.target.Grid().Elements(objects) }

func (p *planner) planArray(found catalog.Found, source *meta.Array, window grid.Box) (a *array, err error) {
	path, dir := found.Path, found.Dir
	idle := cache.New(cache.Options{Size: 1})
	defer idle.Close()
	a = &array{path: path, dir: catalog.ChunkDir(dir, source), node: found.Node, source: source, window: window}
	values, err := a.openSource(engine.Options{Cache: idle})
	err = cmp.Or(err, a.checkPieces())
	if errors.Is(err, codec.ErrUnsupported) {
		return nil, option.Errorf("%w; rewrite the source with a program that reads it, or choose the other arrays with --array", err)
	}
	if err != nil {
		return nil, option.Errorf("%w; choose the other arrays with --array", err)
	}
	a.decoded, a.rectilinear = values.ChunkGrid(), values.IsRectilinear()
	a.sourceChunks = a.decoded.Largest()
	if a.target, err = translate.Array(source, p.format); err != nil {
		return nil, err
	}
	translate.FitToImage(a.target, path, p.plan.nodes)
	a.sameFill = translate.SameFill(source, a.target)
	if !a.target.NullFill { // as readers will see it: v2 drops the payload of a NaN
		if a.target.Fill, err = a.target.Type.ParseScalar(a.target.Type.FormatScalar(a.target.Fill, p.format)); err != nil {
			return nil, err
		}
	}
	a.target.Shape = a.window.Shape()
	a.chunks, _ = p.selection.Chunks(path, source.DimensionNames, a.target.Shape, p.defaultChunks(a))
	a.target.Chunks = a.chunks
	if p.format == 2 && slices.Contains(a.target.DimensionNames, "") && slices.Max(a.target.DimensionNames) != "" {
		p.note("%s: Zarr v2 cannot name only some dimensions, so the names %q are left out", a.name(), a.target.DimensionNames)
	}
	if err := a.target.CheckShape(); err != nil {
		return nil, err
	}
	if err := translate.CheckMissingIsKept(source, a.target); err != nil {
		return nil, err
	}
	if err := p.chooseCodecs(a); err != nil {
		return nil, err
	}
	if p.format == 2 {
		a.target.Codecs = translate.WithoutZstdChecksum(a.target.Codecs)
	}
	if err := p.shard(a); err != nil {
		return nil, err
	}
	if a.moved == nil {
		_, err = engine.NewWriter(nil, a.target, engine.WriteOptions{Cache: idle})
	}
	return a, err
}

// checkPieces refuses a joined array whose first piece has an unsupported codec or feature, which
// would otherwise show only once DEST has been begun.
func (a *array) checkPieces() error {
	if err := codec.CheckSupported(a.source); err != nil {
		return err
	}
	if _, computed := a.node.File.(engine.Computed); !computed {
		return nil
	}
	piece := cmp.Or(a.madeFrom(), a.source)
	_, err := codec.NewChain(codec.Spec{Format: piece.Format, Codecs: piece.Codecs, Type: piece.Type, Shape: piece.Grid().Largest(), Fill: piece.Fill})
	if errors.Is(err, codec.ErrUnsupported) {
		return err
	}
	return nil
}

// isImported is [store.Info.Imported].
func (a *array) isImported() bool { return a.node.File.Info().Imported }

// defaultChunks returns the target's chunks where --chunks gives none.
func (p *planner) defaultChunks(a *array) []int64 {
	if !a.isImported() {
		return a.decoded.Typical()
	}
	chunks := importedChunks(a.target.Shape, a.decoded.Typical(), a.bytes(1))
	return p.selection.FitToShards(a.path, a.source.DimensionNames, a.target.Shape, chunks)
}

// aligned reports whether each chunk of the target is one of the source.
func (a *array) aligned() bool {
	for axis, length := range a.chunks {
		if stop := a.window.Stop[axis]; a.window.Start[axis]%length != 0 || stop%length != 0 && stop < a.source.Shape[axis] {
			return false
		}
	}
	return !a.rectilinear && slices.Equal(a.chunks, a.sourceChunks)
}

func (p *planner) chooseCodecs(a *array) error {
	var layoutErr error // set if the source's shards cannot be taken apart
	own := translate.EncodingOf(a.source, a.source.Codecs)
	a.sourceLayout, layoutErr = shards.LayoutOf(a.source)
	if a.sourceLayout != nil {
		own = translate.EncodingOf(a.source, a.sourceLayout.Codecs)
	}
	madeFrom := a.madeFrom()
	if madeFrom != nil {
		own = translate.EncodingOf(madeFrom, madeFrom.Codecs)
	}
	setting := p.Codec
	if setting == "" && a.isImported() && !own.IsUniversal() {
		setting = "zstd"
	}
	wanted, _ := compressor.Parse(setting) // checked before
	// Two kinds of chunk are encoded again because other readers cannot decode them: those
	// that may hold narrow characters, which the metadata does not reveal, and those with
	// a shuffle that leaves bytes over.
	movable := madeFrom == nil && layoutErr == nil && a.aligned() && !a.isReadInSlabs() &&
		!codec.MayBeNarrow(a.source.Format, a.source.Type) && own.RaggedShuffle() < 0
	if kept := *a.target; movable && (setting == "" || own.Uses(wanted)) && own.Keep(&kept, a.source.NoCompressor) {
		chain, err := codec.NewChain(codec.Spec{Format: kept.Format, Codecs: kept.Codecs, Type: kept.Type, Shape: a.chunks, Fill: kept.Fill})
		if err == nil && (a.sameFill || canFill(chain, a)) {
			a.target, a.moved = &kept, chain
			if at := slices.IndexFunc(kept.Codecs, func(c meta.Codec) bool { return c.Name != compressor.BareName(c) }); at >= 0 && a.source.Format == 2 {
				p.note("%s: its chunks keep the codec %s, which few but zarr-python read in Zarr v3; give --codec for others", a.name(), kept.Codecs[at].Name)
			}
			return nil
		}
	}
	if err := own.CheckValuesAreCertain(); err != nil {
		return err
	}
	after := wanted.Codecs(p.format, a.target.Type.Size)
	if setting == "" {
		var dropped string
		if layoutErr != nil { // its compressor is buried in the sharding codec
			own = own.WithZstd()
		}
		after, dropped = own.Rewritten(a.target)
		if dropped != "" {
			p.note("%s: its chunks are encoded anew, without %s", a.name(), dropped)
		}
	}
	translate.SetCodecs(a.target, slices.Concat(a.target.Codecs, after))
	return nil
}

// madeFrom is [engine.Computed.MadeFrom], and nil for a stored array. A joined array is
// shown uncompressed, but is to be stored as its sources are.
func (a *array) madeFrom() *meta.Array {
	if document, computed := a.node.File.(engine.Computed); computed {
		return document.MadeFrom()
	}
	return nil
}

func canFill(chain *codec.Chain, a *array) bool {
	_, err := a.filler(chain, a.source.Fill)
	return err == nil
}

// shard wraps the target's codecs in as many levels of shards as it is to have.
func (p *planner) shard(a *array) (err error) {
	if p.NoShards || p.format == 2 || len(a.chunks) == 0 {
		return nil
	}
	target, nested := a.target, p.Nested[a.path]
	wrap := func(shape []int64) {
		target.Codecs = []meta.Codec{shardcodec.Codec(target.Chunks, target.Codecs, p.IndexLocation == "start")}
		target.Chunks = shape
	}
	for _, shape := range slices.Backward(nested) {
		wrap(shape)
		if _, err := shardcodec.Parse(shape, target.Codecs); err != nil {
			return fmt.Errorf("nested shards of shape %v: %w", shape, err)
		}
	}
	shape, err := p.selection.ShardShape(a.path, a.source.DimensionNames, target.Shape, target.Chunks)
	if err != nil {
		return err
	} else if shape == nil {
		shape = selection.ShardShapeFor(cmp.Or(p.ShardSize, selection.DefaultShardSize), target.Shape, target.Chunks, target.Type.Size)
	}
	wrap(shape)
	if a.layout, err = shards.LayoutOf(target); err != nil {
		return err
	}
	return target.CheckShape()
}
