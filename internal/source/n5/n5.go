// Package n5 shows an N5 container, or a group or dataset in one, as a Zarr tree.
//
// Every directory is a group, and one whose attributes.json describes blocks is a dataset
// (dataset.go and block.go). N5's first axis is the fastest, so all axes are reversed. A group
// that holds images gets OME metadata (group.go), made from whichever convention its
// attributes follow (placement.go and image.go).
//
// The specification is at https://github.com/saalfeldlab/n5.
package n5

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// AttributesKey is the name of the file that has the attributes of a group or dataset.
	AttributesKey = "attributes.json"
	// FirstLevelKey is that of the finest level of a pyramid, whose group may have no attributes.
	FirstLevelKey = "s0/" + AttributesKey
	// versionKey is the attribute that marks the root of a container.
	versionKey = "n5"
)

// Options say how a container is read.
type Options struct {
	volume.Options
	// Certain says that the directory is N5, whatever it holds.
	Certain bool
	// Above has the groups of the container that are above the directory, the root first.
	// Only what their attributes say of the images below is used.
	Above []store.Dir
}

// Open returns the tree of the group or dataset in dir.
func Open(ctx context.Context, dir store.Dir, options Options) (store.Dir, error) {
	c := &container{Options: options, dir: dir}
	if !options.Certain {
		if err := c.recognise(ctx); err != nil {
			return nil, err
		}
	}
	first, err := c.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return hierarchy.New(options.Cache, first, c.snapshot), nil
}

// A container makes nodes, and checks what it has read once in a TTL.
type container struct {
	Options
	dir            store.Dir
	warnUnlistable sync.Once
}

// A document is one version of an attributes.json. Its version is empty if there is none.
type document struct {
	store.Info
	attributes meta.Object
}

// An invalidDocument is the error of an attributes.json that is no JSON object.
type invalidDocument struct {
	error
	mentionsN5 bool
}

func readDocument(ctx context.Context, dir store.Dir, key string) (*document, error) {
	file, text, err := store.ReadFile(ctx, dir, key, volume.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) {
		return &document{}, nil
	}
	if err != nil {
		return nil, err
	}
	found := &document{Info: file.Info()}
	if string(bytes.TrimSpace(text)) == "null" { // the Java library reads that as no attributes
		return found, nil
	}
	if found.attributes, err = meta.ParseObject(text); err != nil {
		mentions := func(name string) bool { return bytes.Contains(text, []byte(`"`+name+`"`)) }
		return nil, invalidDocument{fmt.Errorf("%s: %w", key, err), mentions(versionKey) || mentions("blockSize") || mentions("dataType")}
	}
	if isDataset(found.attributes) {
		volume.DropZeroFractions(&found.attributes, "dimensions", "blockSize")
	}
	return found, nil
}

type documentKey struct {
	container *container
	path      string
}

// document returns the attributes of the directory at path.
func (c *container) document(ctx context.Context, path string) (*document, error) {
	return cache.Fresh(ctx, c.Cache, documentKey{c, path}, c.TTL, func(ctx context.Context, _ *document) (*document, int64, error) {
		found, err := readDocument(ctx, c.dir, store.Join(path, AttributesKey))
		if err != nil {
			return nil, 0, err
		}
		const overhead = 512
		return found, overhead + 2*found.Size, nil
	})
}

// A heritage is what a group tells one of its members.
type heritage struct {
	placement
	// axes, unless nil, are the names that an image has given to the axes of a dataset, in Zarr's order.
	axes []string
	// digest differs whenever placement does.
	digest string
}

func newHeritage(p placement) heritage { return heritage{placement: p, digest: virtual.Digest(p)} }

func (c *container) snapshot(ctx context.Context) (*hierarchy.Snapshot, error) {
	return cache.Fresh(ctx, c.Cache, c, c.TTL, func(ctx context.Context, _ *hierarchy.Snapshot) (*hierarchy.Snapshot, int64, error) {
		var inherited placement
		for _, dir := range c.Above {
			found, err := readDocument(ctx, dir, AttributesKey)
			if isLasting(err) {
				continue // these groups are not what was asked for
			}
			if err != nil {
				return nil, 0, err
			}
			inherited = parsePlacement(found.attributes).within(inherited)
		}
		top, err := c.document(ctx, "")
		if err != nil {
			return nil, 0, err
		}
		root, err := c.node(ctx, "", newHeritage(inherited))
		if err != nil {
			return nil, 0, err
		}
		info := c.dir.Info()
		return &hierarchy.Snapshot{Root: root, ModTime: info.ModTime, Access: info.Access.Intersect(top.Access)}, 0, nil
	})
}

// isLasting reports whether err says that a document is invalid, may not be read or is a broken
// link, as opposed to a failure that the next attempt may not meet.
func isLasting(err error) bool {
	return errors.As(err, new(invalidDocument)) || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrTooLarge)
}

type nodeKey struct {
	documentKey
	inherited, axes string
}

// A madeNode is a node and the version of its attributes.
type madeNode struct {
	*hierarchy.Node
	version string
}

// node returns the group or dataset at path, or [store.ErrNotFound]. Invalid attributes are an
// error only at the top, where there are no neighbours to show.
func (c *container) node(ctx context.Context, path string, from heritage) (*hierarchy.Node, error) {
	key := nodeKey{documentKey{c, path}, from.digest, strings.Join(from.axes, "\x00")}
	made, err := cache.Fresh(ctx, c.Cache, key, c.TTL, func(ctx context.Context, made madeNode) (madeNode, int64, error) {
		found, err := c.document(ctx, path)
		switch {
		case path != "" && (errors.As(err, new(invalidDocument)) || errors.Is(err, store.ErrTooLarge)):
			found = &document{}
			made.Node, err = hierarchy.NewInvalid(err, c.dir.Info().ModTime)
		case err != nil:
		case !isDataset(found.attributes):
			made.Node, err = c.groupNode(ctx, path, found, from)
		case made.version != found.Version: // otherwise it keeps its cached chunks
			made.Node, err = c.datasetNode(path, found, from)
			if err != nil && path != "" {
				made.Node, err = hierarchy.NewInvalid(err, found.ModTime)
			}
		}
		if err != nil {
			return madeNode{}, 0, err
		}
		return madeNode{made.Node, found.Version}, made.Size(), nil
	})
	return made.Node, err
}

func (c *container) datasetNode(path string, found *document, from heritage) (*hierarchy.Node, error) {
	d, err := parseDataset(found.attributes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", store.Join(path, AttributesKey), err)
	}
	rank := len(d.metadata.Shape)
	d.metadata.DimensionNames = reversed(parsePlacement(found.attributes).within(from.placement).names(rank))
	if len(from.axes) == rank {
		d.metadata.DimensionNames = from.axes
	}
	if d.unsupported != "" {
		return hierarchy.NewUnsupported(*d.metadata, d.unsupported, found.ModTime)
	}
	dir := store.Sub(c.dir, path)
	node, err := volume.Array{
		Metadata: d.metadata, Path: path, Document: found.Info, Decoder: d, Survey: surveyOf(dir, rank),
		Locator: &engine.KeyLocator{Dir: dir, Key: blockKey, Counts: d.metadata.Grid().Counts(), Noun: "block", Path: path},
	}.Node(c.Options.Options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", store.Join(path, AttributesKey), err)
	}
	return node, nil
}
