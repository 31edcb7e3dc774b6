package standin

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"path"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Kind is what a key should be.
type Kind int

// The kinds.
const (
	Unknown Kind = iota
	File
	Dir
)

// A Memory knows the v2 arrays whose metadata was looked up, and the groups above
// them. The zero Memory knows none.
//
// It forgets nothing, because a reader may keep an array open for as long as it
// likes. To stay small it keeps only hashes: some 50 bytes for each array.
type Memory struct {
	mu    sync.RWMutex
	nodes map[uint64]node // by the hash of the path
}

type node struct {
	// version is the hash of the version of the node's .zarray or .zmetadata, if that was read.
	version uint64
	rank    int32
	isArray bool
}

var seed = maphash.MakeSeed()

func hash(text string) uint64 { return maphash.String(seed, text) }

func (m *Memory) recall(at string) (node, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	known, found := m.nodes[hash(at)]
	return known, found
}

// Learn notes what the file of that name, in the directory at, describes, if it is
// v2 metadata. A damaged file leaves in place what an earlier one said.
func (m *Memory) Learn(ctx context.Context, at, name string, document store.File) error {
	if name != meta.V2ArrayKey && name != meta.V2ConsolidatedKey {
		return nil
	}
	info := document.Info()
	version := hash(info.Version)
	if known, _ := m.recall(at); known.version == version || info.Size > meta.MaxDocumentSize {
		return nil
	}
	text, err := store.ReadRange(ctx, document, store.Range{Length: info.Size})
	if err != nil {
		return err
	}
	ranks := ranksIn(name, text)

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.nodes == nil {
		m.nodes = map[uint64]node{}
	}
	for key, rank := range ranks {
		m.addArray(store.Join(at, key), rank)
	}
	known := m.nodes[hash(at)]
	known.version = version
	m.nodes[hash(at)] = known
	return nil
}

// addArray notes an array and the groups above it. m.mu is held.
func (m *Memory) addArray(at string, rank int) {
	m.nodes[hash(at)] = node{isArray: true, rank: int32(rank)}
	for at != "" {
		at, _ = split(at)
		if known, found := m.nodes[hash(at)]; !found || known.isArray {
			m.nodes[hash(at)] = node{}
		}
	}
}

func split(key string) (parent, name string) {
	parent, name = path.Split(key)
	return strings.TrimSuffix(parent, "/"), name
}

// ranksIn returns the rank of each array that a .zarray or .zmetadata describes, by
// its path from there. It reads only shapes: other readers know more types than zarrfs.
func ranksIn(name string, text []byte) map[string]int {
	ranks := map[string]int{}
	add := func(at string, zarray []byte) {
		var shape []json.RawMessage
		if document, err := meta.ParseObject(zarray); err == nil && document.Require("shape", &shape) == nil {
			ranks[at] = len(shape)
		}
	}
	if name == meta.V2ArrayKey {
		add("", text)
		return ranks
	}
	var documents meta.Object
	if consolidated, err := meta.ParseObject(text); err == nil && consolidated.Decode("metadata", &documents) == nil {
		for key, document := range documents.All() {
			if at, name := split(strings.TrimPrefix(key, "/")); name == meta.V2ArrayKey {
				add(at, document)
			}
		}
	}
	return ranks
}

// Expect returns what a reader would take key to be.
func (m *Memory) Expect(key string) Kind {
	at := ""
	for rest := key; rest != ""; {
		name, below, _ := strings.Cut(rest, "/")
		switch known, found := m.recall(at); {
		case found && below == "" && meta.IsDocument(name) && name != meta.V3Key:
			return File
		case known.isArray:
			return expectInArray(rest, int(known.rank))
		}
		at, rest = store.Join(at, name), below
	}
	if _, found := m.recall(key); found {
		return Dir
	}
	return Unknown
}

// expectInArray allows either separator, since early writers did not record theirs.
func expectInArray(key string, rank int) Kind {
	indexes := strings.Split(strings.ReplaceAll(key, ".", "/"), "/")
	for _, index := range indexes {
		if !chunkname.IsIndex(index) {
			return Unknown
		}
	}
	switch {
	case len(indexes) == max(rank, 1):
		return File
	case len(indexes) < rank && !strings.Contains(key, "."):
		return Dir
	}
	return Unknown
}
