package icechunk

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The fields of the tables in snapshot.fbs. A union takes two numbers.
const (
	snapshotID        = 0
	snapshotNodes     = 2
	snapshotFlushedAt = 3
	snapshotMessage   = 4

	nodeID       = 0
	nodePath     = 1
	nodeUserData = 2
	nodeDataType = 3
	nodeData     = 4

	arrayNodeType = 1
	groupNodeType = 2
)

const (
	// maxNodes bounds the arrays and groups of a snapshot, and the directories that lead to them.
	maxNodes = 1 << 20
	// maxMessage is how much of a commit's message is kept.
	maxMessage = 4 << 10
)

// firstSnapshot is the id of the empty snapshot with which every repository starts.
var firstSnapshot, _ = parseID("1CECHNKREP0F1RSTCMT0")

func snapshotKey(id ID) string { return "snapshots/" + id.String() }

// A Commit is what a snapshot says about itself.
type Commit struct {
	Snapshot ID        `json:"snapshot"`
	Time     time.Time `json:"time"`
	Message  string    `json:"message"`
}

// A Snapshot is the hierarchy that one commit left.
type Snapshot struct {
	Commit
	// Cost estimates the memory that the snapshot holds outside the cache.
	Cost int64

	repository *Repository
	body       store.File
	root       *entry
	// access is who may read the snapshot, and enter the folders that its chunks come from.
	access  store.Access
	targets *references.Targets
}

// An entry is a path in a snapshot.
type entry struct {
	// table is the position of its node, or 0 if it only leads to other nodes.
	table   int64
	members map[string]*entry
}

// Snapshot reads a snapshot, and none of its manifests.
func (r *Repository) Snapshot(ctx context.Context, id ID) (*Snapshot, error) {
	s := &Snapshot{Commit: Commit{Snapshot: id}, repository: r, root: &entry{}}
	var err error
	s.body, err = r.inflate(ctx, snapshotKey(id), snapshotFile)
	if errors.Is(err, errMissing) {
		return nil, fmt.Errorf("there is no snapshot %s; its id is wrong, it has been deleted, or the repository is incomplete", id)
	}
	if err == nil {
		err = s.parse(newBuffer(ctx, s.body))
	}
	if err != nil {
		return nil, s.explain(err)
	}
	s.access = s.body.Info().Access
	for _, folder := range []string{manifestsKey, chunksKey} {
		access, err := r.accessTo(ctx, folder)
		if err != nil {
			return nil, err
		}
		s.access = s.access.Intersect(access)
	}
	return s, nil
}

func (s *Snapshot) explain(err error) error {
	return fmt.Errorf("the file %s: %w", snapshotKey(s.Snapshot), err)
}

func (s *Snapshot) parse(b *buffer) error {
	root := b.root()
	var id ID
	root.require(snapshotID, id[:])
	if id != s.Snapshot {
		b.fail("it is the snapshot %s", id)
	}
	const lastMicrosecond = 253402300799999999 // of the year 9999, after which JSON has no time
	s.Time = time.UnixMicro(int64(min(root.uint64(snapshotFlushedAt), lastMicrosecond))).UTC()
	text := root.vector(snapshotMessage, 1)
	message := make([]byte, min(text.length, maxMessage))
	b.read(message, text.at)
	s.Message = strings.ToValidUTF8(string(message), "")

	// Not all writers have sorted the nodes alike, so their order is not relied on.
	nodes, entries := root.vector(snapshotNodes, offsetSize), int64(0)
	for i := int64(0); i < nodes.length && b.err == nil; i++ {
		node := nodes.table(i)
		entries += s.add(string(node.bytes(nodePath, maxNameLength)), node)
		b.atMost(entries, maxNodes, "or more arrays and groups")
	}
	return b.err
}

// add enters a node under its path, and returns how many entries that took.
func (s *Snapshot) add(path string, node table) (added int64) {
	const entryCost = 128
	key, isAbsolute := strings.CutPrefix(path, "/")
	if !isAbsolute {
		node.fail("a node has the path %.200q", path)
	}
	at := s.root
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '/' }) {
		if at.members == nil {
			at.members = map[string]*entry{}
		}
		if at.members[name] == nil {
			at.members[strings.Clone(name)] = &entry{}
			s.Cost += entryCost + int64(len(name))
			added++
		}
		at = at.members[name]
	}
	if at.table != 0 {
		node.fail("two nodes have the path %.200q", path)
	}
	at.table = node.at
	return added
}

// Dir returns the snapshot as a tree. It calls newTargets once, to learn where virtual
// chunks may lead. It may be called only once.
func (s *Snapshot) Dir(ctx context.Context, newTargets func(references.Format) *references.Targets) (store.Dir, error) {
	s.targets = newTargets(references.Format{Escaped: true, All: s.allLocations, Sample: s.sampleLocations, SampleSuffices: true})
	root, err := s.node(ctx, s.root)
	if err != nil {
		return nil, err
	}
	s.Cost += root.Size()
	return hierarchy.New(s.repository.cache, &hierarchy.Snapshot{Root: root, Version: s.Snapshot.String(), ModTime: s.Time, Access: s.access}, nil), nil
}

func (s *Snapshot) node(ctx context.Context, e *entry) (*hierarchy.Node, error) {
	if e.table == 0 {
		return s.group(e, nil), nil
	}
	b := newBuffer(ctx, s.body)
	node := b.tableAt(e.table)
	text, nodeType := node.bytes(nodeUserData, meta.MaxDocumentSize), node.uint8(nodeDataType, 0)
	var stored *array
	if nodeType == arrayNodeType {
		stored = s.parseArray(node)
	} else if nodeType != groupNodeType {
		b.fail("a node has the unknown type %d", nodeType)
	}
	if b.err != nil {
		return nil, s.explain(b.err)
	}
	parsed, err := meta.ParseV3(text)
	switch {
	case err == nil && (parsed.Array == nil) != (stored == nil):
		return nil, s.explain(errors.New("it is damaged: a node and its zarr.json differ on whether it is an array"))
	case stored == nil:
		return s.group(e, s.documents(withoutConsolidated(text, parsed.Group))), nil
	case err != nil:
		return hierarchy.NewUnparsed(s.documents(text), fmt.Errorf("the chunks of this array cannot be found: invalid metadata: %w", err)), nil
	}
	shown, err := stored.node(parsed.Array, s.documents(text))
	if err == nil && len(e.members) > 0 {
		shown.Description.Notes = []string{"the snapshot has nodes inside this array, which Zarr cannot show"}
	}
	return shown, err
}

func (s *Snapshot) documents(text []byte) virtual.Documents {
	return virtual.Documents{meta.V3Key: s.shown(store.Bytes(text, s.Time), s.access)}
}

// withoutConsolidated drops consolidated metadata from a group's document. Icechunk's readers
// ignore it and its writers leave it behind, so it may describe another commit.
func withoutConsolidated(text []byte, group *meta.Group) []byte {
	key := "consolidated_metadata"
	if group == nil || group.Document.Value(key) == nil {
		return text
	}
	document := group.Document.Clone()
	document.Delete(key)
	return document.JSON()
}

func (s *Snapshot) group(e *entry, documents virtual.Documents) *hierarchy.Node {
	return &hierarchy.Node{
		Documents: documents,
		Member: func(ctx context.Context, name string) (*hierarchy.Node, error) {
			if e.members[name] == nil {
				return nil, store.NotFound(name)
			}
			return s.node(ctx, e.members[name])
		},
		Names: hierarchy.NamesOf(e.members),
	}
}

// arrays yields every array, those nearest to the top first.
func (s *Snapshot) arrays(ctx context.Context) iter.Seq2[*array, error] {
	return func(yield func(*array, error) bool) {
		for pending := []*entry{s.root}; len(pending) > 0; pending = pending[1:] {
			e := pending[0]
			for _, name := range slices.Sorted(maps.Keys(e.members)) {
				pending = append(pending, e.members[name])
			}
			if e.table == 0 {
				continue
			}
			b := newBuffer(ctx, s.body)
			var found *array
			if node := b.tableAt(e.table); node.uint8(nodeDataType, 0) == arrayNodeType {
				found = s.parseArray(node)
			}
			if b.err != nil {
				yield(nil, s.explain(b.err))
				return
			}
			if found != nil && !yield(found, nil) {
				return
			}
		}
	}
}
