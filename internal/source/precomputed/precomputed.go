// Package precomputed shows a volume in Neuroglancer's precomputed format as an OME-Zarr
// image, with an array for each scale.
//
// The file "info" describes the scales (info.go). The chunks of a scale are a file each
// (files.go), or are hashed into shards (sharding.go and shards.go). decoder.go undoes their
// compression and encoding.
//
// The specification is at https://github.com/google/neuroglancer/tree/master/src/datasource/precomputed.
package precomputed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// InfoKey is the name of the file that describes a volume.
const InfoKey = "info"

// attributeName is the attribute that keeps what OME has no place for.
const attributeName = "precomputed"

// ErrNoVolume says that a directory has no info file, or one that is about something else.
var ErrNoVolume = errors.New("it describes no precomputed volume")

// Options say how a volume is read.
type Options struct {
	volume.Options
	// Outside returns the directory at a relative path that starts with "..". It does no I/O.
	Outside func(folder string) (store.Dir, error)
}

// A Volume is an opened volume.
type Volume struct {
	// Root follows the info file when that changes.
	Root store.Dir
	// Cost is the memory that it holds.
	Cost int64

	latest atomic.Pointer[info]
}

// Outside returns the paths that lead out of the volume's folder, by the info file that was read last.
func (v *Volume) Outside() (folders []string) {
	for _, s := range v.latest.Load().scales {
		if folder, err := s.folder(); err == nil && leadsOut(folder) {
			folders = append(folders, folder)
		}
	}
	return folders
}

// Open reads the info file in dir, and nothing else.
func Open(ctx context.Context, dir store.Dir, options Options) (*Volume, error) {
	first, text, err := store.ReadFile(ctx, dir, InfoKey, volume.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrTooLarge) {
		return nil, fmt.Errorf("%w: %w", ErrNoVolume, store.Required(err))
	}
	if err != nil {
		return nil, err
	}
	firstInfo, err := parseInfo(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", InfoKey, err)
	}
	opened := &Volume{}
	followed := hierarchy.File{
		Find: func(ctx context.Context) (store.File, error) { return store.Stat(ctx, dir, InfoKey) },
		Read: func(ctx context.Context, file store.File) (_ *hierarchy.Node, err error) {
			r := &reader{Options: options, info: firstInfo, dir: dir, document: file.Info()}
			if r.document.Version != first.Info().Version {
				r.info, err = readInfo(ctx, file)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", InfoKey, err)
			}
			opened.latest.Store(r.info)
			return r.root()
		},
		Cache: options.Cache, TTL: options.TTL,
	}
	tree, root, err := hierarchy.OfFile(ctx, followed, first)
	if err != nil {
		return nil, err
	}
	opened.Root, opened.Cost = tree, root.Size()
	return opened, nil
}

func readInfo(ctx context.Context, file store.File) (*info, error) {
	if size := file.Info().Size; size > volume.MaxDocumentSize {
		return nil, fmt.Errorf("its %d bytes are more than the limit of %d MiB", size, volume.MaxDocumentSize>>20)
	}
	text, err := store.ReadRange(ctx, file, store.Range{Length: volume.MaxDocumentSize})
	if err != nil {
		return nil, err
	}
	return parseInfo(text)
}

// A reader makes the nodes of one version of the info file.
type reader struct {
	Options
	*info
	dir      store.Dir
	document store.Info
}

func (r *reader) root() (*hierarchy.Node, error) {
	var attributes meta.Object
	if image := r.image(); len(image.Levels) > 0 {
		attributes.Set("ome", ome.Namespace(image))
	}
	if r.rest.Len() > 0 {
		attributes.Set(attributeName, r.rest)
	}
	root, err := r.group("", attributes)
	if err != nil {
		return nil, err
	}
	root.Description.Notes = r.notes()
	root.Cost += 2 * r.document.Size
	return root, nil
}

// image has the scales that can be read, the finest first.
func (v *info) image() ome.Image {
	image := ome.Image{Axes: []ome.Axis{{Name: "c", Type: "channel"}}}
	for _, name := range []string{"z", "y", "x"} {
		image.Axes = append(image.Axes, ome.Axis{Name: name, Type: "space", Unit: "nanometer"})
	}
	voxelSize := func(s *scale) float64 { return s.resolution[0] * s.resolution[1] * s.resolution[2] }
	scales := slices.SortedStableFunc(slices.Values(v.scales), func(a, b *scale) int { return cmp.Compare(voxelSize(a), voxelSize(b)) })
	for _, s := range scales {
		if !isSupported(s.encoding) {
			continue
		}
		// The format lines the scales up by the corners of their voxels, and OME places
		// the centres. The centre of the finest scale's voxel 0 is taken for the origin.
		translation := make([]float64, 3)
		for axis, resolution := range s.resolution {
			translation[axis] = float64(s.offset[axis])*resolution + (resolution-scales[0].resolution[axis])/2
		}
		image.Levels = append(image.Levels, ome.Level{Path: s.path, Scale: czyx(1, s.resolution), Translation: czyx(0, translation)})
	}
	return image
}

func (v *info) notes() (notes []string) {
	for _, part := range [][2]string{{"mesh", "meshes"}, {"skeletons", "skeletons"}, {"segment_properties", "segment properties"}} {
		if folder, _ := v.rest.Value(part[0]).(string); folder != "" {
			notes = append(notes, fmt.Sprintf("the %s in %q are left out, since they are no arrays", part[1], folder))
		}
	}
	for _, s := range v.scales {
		if folder, err := s.folder(); err == nil && folder != s.path {
			notes = append(notes, fmt.Sprintf("the scale with the key %q is shown as %q", s.key, s.path))
		}
		if !isSupported(s.encoding) {
			notes = append(notes, fmt.Sprintf("the scale %q is not a level of the image, since its encoding %q is not supported", s.path, s.encoding))
		}
	}
	return notes
}

// group returns the group whose members' paths start with prefix.
func (r *reader) group(prefix string, attributes meta.Object) (*hierarchy.Node, error) {
	members := map[string]func(context.Context) (*hierarchy.Node, error){}
	for _, s := range r.scales {
		rest, isBelow := strings.CutPrefix(s.path, prefix)
		name, _, isDeeper := strings.Cut(rest, "/")
		if !isBelow {
			continue
		}
		members[name] = func(context.Context) (*hierarchy.Node, error) {
			if isDeeper {
				return r.group(prefix+name+"/", meta.Object{})
			}
			node, err := r.array(s)
			if err != nil {
				return hierarchy.NewInvalid(fmt.Errorf("the scale %q: %w", s.path, err), r.document.ModTime)
			}
			return node, nil
		}
	}
	return hierarchy.NewGroup(attributes, r.document.ModTime, members)
}

func (r *reader) array(s *scale) (*hierarchy.Node, error) {
	metadata := r.metadata(s)
	if !isSupported(s.encoding) {
		return hierarchy.NewUnsupported(*metadata, s.encoding, r.document.ModTime)
	}
	if err := metadata.CheckShape(); err != nil {
		return nil, err
	}
	chunks, err := newDecoder(s, metadata)
	if err != nil {
		return nil, err
	}
	dir, err := r.chunkDir(s)
	if err != nil {
		return nil, err
	}
	array := volume.Array{Metadata: metadata, Path: s.path, Document: r.document, Decoder: chunks}
	counts := metadata.Grid().Counts()
	if !s.document.Has("sharding") {
		files := chunkFiles{dir, s}
		array.Locator = &engine.KeyLocator{Dir: suffixedDir{dir}, Key: files.name, Counts: counts, Noun: "chunk", Path: s.key}
		array.Survey, chunks.sniffs = files.survey, true
		return array.Node(r.Options.Options)
	}
	layout, err := parseSharding(s.document, counts)
	if err != nil {
		return nil, fmt.Errorf(`"sharding": %w`, err)
	}
	shards := &shardLocator{sharding: layout, dir: dir, path: s.key, cache: r.Cache, ttl: r.TTL}
	array.Locator, array.Survey, chunks.gzipped = shards, shards.survey, layout.gzippedData
	return array.Node(r.Options.Options)
}

func (r *reader) chunkDir(s *scale) (store.Dir, error) {
	folder, err := s.folder()
	if err != nil {
		return nil, err
	}
	if leadsOut(folder) {
		return r.Outside(folder)
	}
	return store.Sub(r.dir, folder), nil
}
