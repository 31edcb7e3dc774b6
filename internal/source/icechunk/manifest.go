package icechunk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
)

// The fields of the tables in manifest.fbs.
const (
	manifestID          = 0
	manifestArrays      = 1
	manifestDictionary  = 2
	manifestCompression = 3

	arrayManifestNode = 0
	arrayManifestRefs = 1

	chunkIndex              = 0
	chunkInline             = 1
	chunkOffset             = 2
	chunkLength             = 3
	chunkID                 = 4
	chunkLocation           = 5
	chunkETag               = 6
	chunkLastModified       = 7
	chunkCompressedLocation = 8
)

const (
	manifestsKey = "manifests"
	// pageLength references are parsed and cached together.
	pageLength = 256
	// minRefSize is the least that a reference takes: its offset, a table and an index.
	minRefSize = 16
)

// A manifest has the references of one array in one manifest file, in order of index.
type manifest struct {
	key   manifestKey
	cache *cache.Cache
	body  store.File
	// refs is the position of the vector of references, and count is its length.
	refs, count int64
	// firsts has the index with which each page starts.
	firsts    [][]int64
	locations *locationDecoder
}

// The keys in the cache of a manifest and of a page.
type (
	manifestKey struct {
		repository *Repository
		id         ID
		node       nodeKey
	}
	pageKey struct {
		manifestKey
		number int
	}
)

type chunkKind uint8

const (
	inlineChunk chunkKind = iota
	nativeChunk
	virtualChunk
)

// A chunkRef says where a chunk is stored. It does not change once it is parsed.
type chunkRef struct {
	index []int64
	// offset and length are a range of the manifest's body, the file with that id, or the target.
	offset, length int64
	id             ID
	kind           chunkKind
	target         *target
}

// A target is the file of a virtual chunk, as it was when the reference was made.
type target struct {
	location     string
	isCompressed bool
	etag         string
	lastModified uint32
}

// manifest returns the array's references in one of its splits.
func (a *array) manifest(ctx context.Context, s *split) (*manifest, error) {
	r := a.snapshot.repository
	key := manifestKey{r, s.manifest, a.id}
	return cache.Load(ctx, r.cache, cache.Index, key, func(ctx context.Context) (_ *manifest, _ int64, err error) {
		m := &manifest{key: key, cache: r.cache}
		m.body, err = r.inflate(ctx, m.name(), manifestFile)
		if err == nil {
			err = m.parse(newBuffer(ctx, m.body))
		}
		if err != nil {
			return nil, 0, m.explain(err)
		}
		cost := 1<<10 + m.locations.cost()
		for _, index := range m.firsts {
			cost += 24 + 8*int64(len(index))
		}
		return m, cost, nil
	})
}

func (m *manifest) name() string { return manifestsKey + "/" + m.key.id.String() }

func (m *manifest) explain(err error) error { return fmt.Errorf("the file %s: %w", m.name(), err) }

// parse finds the array's references, and reads the first index of each page.
func (m *manifest) parse(b *buffer) (err error) {
	root := b.root()
	var id ID
	root.require(manifestID, id[:])
	if id != m.key.id {
		b.fail("it is the manifest %s", id)
	}
	arrays := root.vector(manifestArrays, offsetSize)
	at, found := sort.Find(int(arrays.length), func(i int) int {
		var node nodeKey
		arrays.table(int64(i)).require(arrayManifestNode, node[:])
		return bytes.Compare(m.key.node[:], node[:])
	})
	if !found {
		b.fail("it lacks an array that the snapshot says it has")
	}
	refs := arrays.table(int64(at)).vector(arrayManifestRefs, offsetSize)
	m.refs, m.count = refs.at, b.atMost(refs.length, b.size/minRefSize, "references")
	for i := int64(0); i < m.count && b.err == nil; i += pageLength {
		index := parseIndex(refs.table(i))
		if i > 0 {
			checkOrder(b, m.firsts[len(m.firsts)-1], index)
		}
		m.firsts = append(m.firsts, index)
	}
	dictionary, algorithm := root.bytes(manifestDictionary, maxDictionarySize), root.uint8(manifestCompression, dictionaryCompressed)
	if b.err == nil && dictionary != nil && algorithm == dictionaryCompressed {
		m.locations, err = newLocationDecoder(dictionary)
	}
	return errors.Join(b.err, err)
}

// checkOrder matters because a search among references out of order would call stored chunks absent.
func checkOrder(b *buffer, before, after []int64) {
	if slices.Compare(before, after) >= 0 {
		b.fail("the reference to chunk %v comes after that to %v", after, before)
	}
}

func parseIndex(ref table) []int64 {
	numbers := ref.vector(chunkIndex, 4)
	index := make([]int64, ref.atMost(numbers.length, maxRank, "dimensions in an index"))
	for axis := range index {
		index[axis] = numbers.uint32(int64(axis))
	}
	return index
}

// parseRef decides among the kinds of reference in the order that Icechunk does.
func parseRef(t table) chunkRef {
	ref := chunkRef{index: parseIndex(t)}
	offset, length := t.uint64(chunkOffset), t.uint64(chunkLength)
	if offset > math.MaxInt64/2 || length > math.MaxInt64/2 {
		t.fail("chunk %v has %d bytes at offset %d", ref.index, length, offset)
	}
	ref.offset, ref.length = int64(offset), int64(length)
	switch {
	case t.field(chunkID) != 0:
		ref.kind = nativeChunk
		t.require(chunkID, ref.id[:])
	case t.field(chunkCompressedLocation) != 0:
		ref.kind, ref.target = virtualChunk, parseTarget(t, chunkCompressedLocation)
	case t.field(chunkLocation) != 0:
		ref.kind, ref.target = virtualChunk, parseTarget(t, chunkLocation)
	default:
		data := t.vector(chunkInline, 1)
		ref.kind, ref.offset, ref.length = inlineChunk, data.at, data.length
	}
	return ref
}

func parseTarget(t table, locationField int) *target {
	return &target{
		location: string(t.bytes(locationField, maxLocationLength)), isCompressed: locationField == chunkCompressedLocation,
		etag: string(t.bytes(chunkETag, maxNameLength)), lastModified: t.uint32(chunkLastModified),
	}
}

// parsePage returns the references of a page, and the memory that they take.
func (m *manifest) parsePage(ctx context.Context, number int) (_ []chunkRef, cost int64, _ error) {
	b, first := newBuffer(ctx, m.body), int64(number)*pageLength
	refs, page := vector{b, m.refs, m.count}, make([]chunkRef, min(pageLength, m.count-first))
	for i := range page {
		ref := &page[i]
		*ref = parseRef(refs.table(first + int64(i)))
		cost += int64(unsafe.Sizeof(*ref)) + 8*int64(len(ref.index))
		if i > 0 {
			checkOrder(b, page[i-1].index, ref.index)
		}
		if ref.target == nil {
			continue
		}
		if i > 0 && page[i-1].target != nil && *page[i-1].target == *ref.target {
			ref.target = page[i-1].target
		} else {
			cost += int64(unsafe.Sizeof(*ref.target)) + int64(len(ref.target.location)+len(ref.target.etag))
		}
	}
	if number+1 < len(m.firsts) {
		checkOrder(b, page[len(page)-1].index, m.firsts[number+1])
	}
	if b.err != nil {
		return nil, 0, m.explain(b.err)
	}
	return page, cost, nil
}

// page returns the references of a page. It is quickly parsed again, so it counts as
// data, and never pushes out the body that it came from.
func (m *manifest) page(ctx context.Context, number int) ([]chunkRef, error) {
	return cache.Load(ctx, m.cache, cache.Data, pageKey{m.key, number}, func(ctx context.Context) ([]chunkRef, int64, error) {
		return m.parsePage(ctx, number)
	})
}

// from yields the references in order, starting with the first that is not before index.
func (m *manifest) from(ctx context.Context, index []int64) iter.Seq2[*chunkRef, error] {
	return func(yield func(*chunkRef, error) bool) {
		after := sort.Search(len(m.firsts), func(i int) bool { return slices.Compare(m.firsts[i], index) > 0 })
		for number := max(after-1, 0); number < len(m.firsts); number++ {
			page, err := m.page(ctx, number)
			if err != nil {
				yield(nil, err)
				return
			}
			start := sort.Search(len(page), func(i int) bool { return slices.Compare(page[i].index, index) >= 0 })
			for i := start; i < len(page); i++ {
				if !yield(&page[i], nil) {
					return
				}
			}
		}
	}
}

// seek returns the first reference that is not before index, or nil.
func (m *manifest) seek(ctx context.Context, index []int64) (*chunkRef, error) {
	for ref, err := range m.from(ctx, index) {
		return ref, err
	}
	return nil, nil
}
