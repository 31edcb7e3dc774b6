package catalog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Node is what a directory's metadata makes of it: an array, a group,
// something invalid or, with none of those set, a plain directory.
type Node struct {
	meta.Node
	// Invalid says why the metadata that is there cannot be used.
	Invalid error
	// Key is zarr.json, .zarray or .zgroup, and File is that document.
	Key  string
	File store.File
	// Version differs whenever any of the node's documents does.
	Version string

	seen []document // every key that was looked for
	text []byte     // of File, if that is small and costs a request to read
}

type document struct {
	key  string
	file store.File // nil if absent
}

// Read returns the node at dir, preferring v3 metadata to v2. The error is for
// a store that failed; bad metadata is [Node.Invalid].
func Read(ctx context.Context, dir store.Dir) (*Node, error) {
	n := &Node{}
	for _, key := range meta.NodeKeys() {
		file, text, err := n.load(ctx, dir, key)
		if err != nil {
			return nil, err
		}
		if file != nil {
			n.Key, n.File = key, withoutForeignValues(ctx, dir, key, file)
			n.keep(text)
			return n, n.parse(ctx, dir, text)
		}
	}
	return n, nil
}

// HasMetadata reports whether dir has the document of an array or a group. Under
// [AcceptRecent] its requests also serve the [Read] that follows. A refusal counts as
// absence, since many servers refuse whatever they do not have.
func HasMetadata(ctx context.Context, dir store.Dir) (bool, error) {
	for _, key := range meta.NodeKeys() {
		_, _, err := ReadDocument(ctx, dir, key)
		switch {
		case err == nil || errors.Is(err, store.ErrTooLarge):
			return true, nil
		case !errors.Is(err, store.ErrNotFound) && !errors.Is(err, fs.ErrPermission):
			return false, err
		}
	}
	return false, nil
}

// withoutForeignValues hides the values that the metadata file of a generated array
// carries, unless dir leads to that array through routers alone. A wrapper from
// another module is no router, and may serve other chunks beside the same file.
func withoutForeignValues(ctx context.Context, dir store.Dir, key string, file store.File) store.File {
	if _, carriesValues := file.(interface{ Arrangement() string }); !carriesValues {
		return file
	}
	if _, _, err := vfs.Owner(ctx, dir, key); errors.Is(err, vfs.ErrGenerated) {
		return file
	}
	return struct{ store.File }{file}
}

// load returns a nil file for an absent key, and no text for an oversized one.
func (n *Node) load(ctx context.Context, dir store.Dir, key string) (store.File, []byte, error) {
	file, text, err := ReadDocument(ctx, dir, key)
	if errors.Is(err, store.ErrTooLarge) {
		n.Invalid = err
		file, err = store.Stat(ctx, dir, key)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, nil, err
	}
	n.seen = append(n.seen, document{key, file})
	if file != nil {
		n.Version += file.Info().Version + ";"
	}
	return file, text, nil
}

func (n *Node) parse(ctx context.Context, dir store.Dir, text []byte) (err error) {
	var attributes []byte
	if n.Key != meta.V3Key {
		if _, attributes, err = n.load(ctx, dir, meta.V2AttributesKey); err != nil {
			return err
		}
	}
	var parsed meta.Node
	switch {
	case n.Invalid != nil:
		return nil //nolint:nilerr // bad metadata is no failure of the store
	case n.Key == meta.V3Key:
		parsed, err = meta.ParseV3(text)
	case n.Key == meta.V2ArrayKey:
		parsed.Array, err = meta.ParseV2Array(text, attributes)
	default:
		parsed.Group, err = meta.ParseV2Group(text, attributes)
	}
	if err != nil {
		n.Invalid = fmt.Errorf("invalid metadata: %w", err)
	} else {
		n.Node = parsed
	}
	return nil
}

// keep holds on to the text of the node's document, where that saves a request.
func (n *Node) keep(text []byte) {
	const limit = 1 << 20
	if info := n.File.Info(); !info.Local && !info.Computed && len(text) <= limit {
		n.text = text
	}
}

// CachedFile returns File, or a copy of it in memory.
func (n *Node) CachedFile() store.File {
	if n.text == nil {
		return n.File
	}
	return cachedFile{n.File.Info(), bytes.NewReader(n.text)}
}

type cachedFile struct {
	info store.Info
	text *bytes.Reader
}

func (f cachedFile) Info() store.Info { return f.info }

func (f cachedFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	return f.text.ReadAt(p, off)
}

// Same reports whether other, which may be nil, was read from the same documents.
func (n *Node) Same(other *Node) bool {
	return other != nil && n.Key == other.Key && n.Version == other.Version
}

// Refresh returns previous itself if its documents are unchanged, and otherwise
// what [Read] does. Previous may be nil.
func Refresh(ctx context.Context, dir store.Dir, previous *Node) (*Node, error) {
	if previous == nil {
		return Read(ctx, dir)
	}
	for _, known := range previous.seen {
		file, err := store.Stat(ctx, dir, known.key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if (file == nil) != (known.file == nil) || file != nil && file.Info().Version != known.file.Info().Version {
			return Read(ctx, dir)
		}
	}
	return previous, nil
}

// SoughtKeys returns the keys that were looked for to read the node, found or not.
func (n *Node) SoughtKeys() []string {
	keys := make([]string, len(n.seen))
	for i, known := range n.seen {
		keys[i] = known.key
	}
	return keys
}

// VersionOf returns [Node.Version] for the node in dir that has those [Node.SoughtKeys],
// or another text if it has changed. It is [Refresh] for one who cannot keep the node.
func VersionOf(ctx context.Context, dir store.Dir, keys []string) (version string, _ error) {
	for _, key := range keys {
		file, err := store.Stat(ctx, dir, key)
		if err == nil {
			version += file.Info().Version + ";"
		} else if !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
	}
	return version, nil
}

// Cost estimates the memory that the node holds, for a cache's budget.
func (n *Node) Cost() int64 {
	const perAttribute = 128
	cost := int64(1024 + len(n.text))
	if n.Array != nil || n.Group != nil {
		cost += perAttribute * int64(n.Attributes().Len())
	}
	if n.Array != nil && n.Array.IsRectilinear() {
		const perRun = 32
		for axis := range n.Array.Shape {
			cost += perRun * int64(len(n.Array.Grid().Runs(axis)))
		}
	}
	for _, known := range n.seen {
		if known.file != nil && n.Invalid == nil {
			// Values refer to the document's text, so parsing adds little to a large one.
			size := known.file.Info().Size
			cost += size + min(size/2, 64<<10)
		}
	}
	return cost
}
