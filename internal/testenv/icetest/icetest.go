// Package icetest writes Icechunk repositories for tests and benchmarks, with FlatBuffers' own
// library and none of zarrfs's code for that format. It leaves out what only writers need.
package icetest

import (
	"cmp"
	"encoding/base32"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Time is that of every commit.
var Time = time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC)

// A Repository is the files of one. Set its fields before a commit.
type Repository struct {
	Files map[string][]byte
	// InlineUpTo is the size of the largest chunk that is kept in a manifest.
	InlineUpTo int
	// Split, unless 0, is how many chunks a manifest has along each axis.
	Split uint32
	// Containers has the prefix of each named container.
	Containers map[string]string
	// Packed puts other bytes around most native chunks in their files.
	Packed bool
	// Uncompressed leaves the flatbuffers as they are.
	Uncompressed bool

	spec   byte
	random *rand.ChaCha8
	// refs has the snapshot of each "branch.NAME" and "tag.NAME".
	refs      map[string]id
	snapshots []id
}

// A Virtual is the reference of a virtual chunk.
type Virtual struct {
	Location, ETag string
	Offset, Length uint64
	LastModified   uint32
}

type id [12]byte

func (i id) String() string {
	return base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ").WithPadding(base32.NoPadding).EncodeToString(i[:])
}

// A chunk has data, or else is virtual.
type chunk struct {
	index []uint32
	data  []byte
	Virtual
}

// New returns an empty repository of version 1 or 2 of the specification.
func New(spec byte) *Repository {
	return &Repository{Files: map[string][]byte{}, spec: spec, random: rand.NewChaCha8([32]byte{spec}), refs: map[string]id{}}
}

func (r *Repository) newID() (made id) {
	_, _ = r.random.Read(made[:]) // it cannot fail
	return made
}

// Commit writes a snapshot that has the keys of a Zarr v3 store and some virtual chunks, and
// returns its id. Each of refs, such as "branch.main", then stands for it.
func (r *Repository) Commit(keys map[string][]byte, virtual map[string]Virtual, refs ...string) string {
	chunks := map[string][]chunk{}
	add := func(key string, c chunk) {
		array, index := parseKey(key)
		c.index = index
		chunks[array] = append(chunks[array], c)
	}
	var nodes []node
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		if path.Base(key) == "zarr.json" {
			nodes = append(nodes, node{path: path.Dir("/" + key), document: keys[key]})
		} else {
			add(key, chunk{data: keys[key]})
		}
	}
	for key, reference := range virtual {
		add(key, chunk{Virtual: reference})
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.path, b.path) })
	for i := range nodes {
		r.writeManifests(&nodes[i], chunks[nodes[i].path])
	}
	snapshot := r.newID()
	r.write("snapshots/"+snapshot.String(), snapshotFile, encodeSnapshot(snapshot, nodes))
	r.snapshots = append(r.snapshots, snapshot)
	for _, ref := range refs {
		r.refs[ref] = snapshot
	}
	r.writeEntryPoint()
	return snapshot.String()
}

// DeleteTag deletes the tag of that name.
func (r *Repository) DeleteTag(name string) {
	delete(r.refs, "tag."+name)
	if r.spec == 1 {
		r.Files["refs/tag."+url.PathEscape(name)+"/ref.json.deleted"] = []byte{}
	}
	r.writeEntryPoint()
}

// parseKey splits the key of a chunk, such as "a/c/0/1", into the array's path and the index.
func parseKey(key string) (array string, index []uint32) {
	at := strings.LastIndex("/"+key, "/c")
	for name := range strings.FieldsFuncSeq(key[at+1:], func(r rune) bool { return r == '/' || r == '.' }) {
		number, err := strconv.ParseUint(name, 10, 32)
		if err != nil {
			panic(fmt.Sprintf("%s is no key of a chunk", key))
		}
		index = append(index, uint32(number))
	}
	return path.Clean("/" + key[:at]), index
}

func (r *Repository) writeManifests(n *node, chunks []chunk) {
	key := r.newID()
	n.id = key[:8]
	slices.SortFunc(chunks, func(a, b chunk) int { return slices.Compare(a.index, b.index) })
	splits := map[string][]chunk{}
	for _, c := range chunks {
		var cell []uint32
		for _, i := range c.index {
			cell = append(cell, i/cmp.Or(r.Split, 1<<31))
		}
		splits[fmt.Sprint(cell)] = append(splits[fmt.Sprint(cell)], c)
	}
	for _, cell := range slices.Sorted(maps.Keys(splits)) {
		m := manifestRef{id: r.newID()}
		for axis := range splits[cell][0].index {
			byAxis := func(a, b chunk) int { return cmp.Compare(a.index[axis], b.index[axis]) }
			m.extents = append(m.extents, slices.MinFunc(splits[cell], byAxis).index[axis], slices.MaxFunc(splits[cell], byAxis).index[axis]+1)
		}
		r.write("manifests/"+m.id.String(), manifestFile, r.encodeManifest(m.id, n.id, splits[cell]))
		n.manifests = append(n.manifests, m)
	}
}

func (r *Repository) writeEntryPoint() {
	if r.spec != 1 {
		r.write("repo", repoInfoFile, r.encodeRepoInfo())
		return
	}
	for ref, snapshot := range r.refs {
		r.Files["refs/"+url.PathEscape(ref)+"/ref.json"] = fmt.Appendf(nil, `{"snapshot":"%s"}`, snapshot)
	}
	config := "virtual_chunk_containers:\n"
	for _, name := range slices.Sorted(maps.Keys(r.Containers)) {
		prefix := r.Containers[name]
		config += fmt.Sprintf("  %q:\n    name: %q\n    url_prefix: %q\n    store: !local_file_system /\n", prefix, name, prefix)
	}
	r.Files["config.yaml"] = []byte(config)
}
