package kerchunk

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Limits on the metadata of one source, which stays in memory.
const (
	MaxMetadataSize = 256 << 20
	// folderCost estimates the memory of a folder beside its documents, and bounds their number.
	folderCost = 1 << 10
)

var errNoMetadata = errors.New("the references have no Zarr array or group")

// An outline is the metadata of one version of the references.
type outline struct {
	reader *Reader
	// info is that of the file which has the metadata.
	info store.Info
	// folders has the root at "", and every folder that leads to a document.
	folders map[string]*folder
	size    int64
}

// A folder is an array, a group or a plain directory.
type folder struct {
	path      string
	documents map[string][]byte
	members   map[string]*folder
	notes     []string

	// array and counts, its number of chunks along each axis, are set for a valid array.
	array  *meta.Array
	counts []int64
	chunks chunkTable
	// invalid is set if the documents cannot be understood.
	invalid error
}

func newOutline(r *Reader, info store.Info) *outline {
	return &outline{reader: r, info: info, folders: map[string]*folder{"": {}}}
}

// isDocument reports whether key names the metadata of a node. Consolidated metadata is left
// out: it only repeats the rest, and is often stale after references have been combined.
func isDocument(key string) bool {
	name := key[strings.LastIndexByte(key, '/')+1:]
	return meta.IsDocument(name) && name != meta.V2ConsolidatedKey
}

// add adds a document, whose text it keeps.
func (o *outline) add(key string, text []byte) error {
	if !store.ValidKey(key) || strings.Count(key, "/") > catalog.MaxDepth {
		return fmt.Errorf("%.200q is no valid key of a Zarr store", key)
	}
	dir, name := path.Split(key)
	f := o.folderAt(strings.TrimSuffix(dir, "/"))
	if f.documents == nil {
		f.documents = map[string][]byte{}
	}
	f.documents[name] = text
	o.size += int64(len(key) + len(text))
	if o.size > MaxMetadataSize {
		return errMetadataTooLarge
	}
	return nil
}

var errMetadataTooLarge = fmt.Errorf("the metadata is larger than the limit of %d MiB", MaxMetadataSize>>20)

func (o *outline) folderAt(at string) *folder {
	if f := o.folders[at]; f != nil {
		return f
	}
	dir, name := path.Split(at)
	f, parent := &folder{path: at}, o.folderAt(strings.TrimSuffix(dir, "/"))
	if parent.members == nil {
		parent.members = map[string]*folder{}
	}
	parent.members[name], o.folders[at] = f, f
	o.size += folderCost
	return f
}

// parse finds out which folders are arrays, once all documents have been added.
func (o *outline) parse() error {
	anyNode := false
	for _, f := range o.folders {
		if !slices.ContainsFunc(meta.NodeKeys(), func(key string) bool { return f.documents[key] != nil }) {
			continue
		}
		anyNode = true
		node, err := meta.ParseDocuments(f.documents)
		switch {
		case err != nil:
			f.invalid = fmt.Errorf("the metadata of %q is invalid: %w", "/"+f.path, err)
		case node.Array != nil:
			f.array, f.counts = node.Array, node.Array.Grid().Counts()
		case node.Format() == 3:
			if document, changed := meta.WithoutConsolidated(node.Group.Document); changed {
				f.documents[meta.V3Key] = document.JSON()
			}
		}
	}
	if !anyNode {
		return errNoMetadata
	}
	return nil
}

// chunkAt returns the array that has a chunk at key, and the chunk's number. The array is nil
// if no reader would ask for that key.
func (o *outline) chunkAt(key string) (_ *folder, number int64) {
	f, rest := o.folders[""], key
	for f.array == nil {
		name, below, _ := strings.Cut(rest, "/")
		f, rest = f.members[name], below
		if f == nil {
			return nil, 0
		}
	}
	index, ok := f.array.Keys.Parse(rest, len(f.counts))
	if !ok && f.array.MayBeNested() {
		index, ok = grid.Keys{Separator: "/"}.Parse(rest, len(f.counts))
	}
	if !ok || !grid.Within(index, f.counts) {
		return nil, 0
	}
	return f, grid.Ravel(index, f.counts)
}

// root returns the top node. held is the memory that the references take beside the outline.
func (o *outline) root(ctx context.Context, held int64) (*hierarchy.Node, error) {
	root, err := o.node(ctx, o.folders[""])
	if err != nil {
		return nil, err
	}
	root.Cost += 2*o.size + held
	return root, nil
}

func (o *outline) node(ctx context.Context, f *folder) (_ *hierarchy.Node, err error) {
	documents := virtual.DocumentsOf(f.documents, o.info.ModTime)
	node := &hierarchy.Node{}
	switch {
	case f.array != nil:
		node.Array, err = o.array(ctx, f, documents)
	case f.invalid != nil:
		node = hierarchy.NewUnparsed(documents, f.invalid)
	default:
		node.Documents = documents
		node.Member = func(ctx context.Context, name string) (*hierarchy.Node, error) {
			if f.members[name] == nil {
				return nil, store.NotFound(store.Join(f.path, name))
			}
			return o.node(ctx, f.members[name])
		}
		node.Names = hierarchy.NamesOf(f.members)
	}
	node.Description.Notes = f.notes
	return node, err
}
