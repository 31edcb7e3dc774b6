// Package icechunk shows one snapshot of an Icechunk repository as a read-only Zarr tree.
// It reads versions 1 and 2 of the specification at https://github.com/earth-mover/icechunk.
//
// A read takes these steps:
//
//  1. A branch or tag leads to a snapshot's id: in version 2 through the file "repo", and in
//     version 1 through a file for each under "refs".
//  2. The snapshot has each node's zarr.json, and says which manifest covers which box of an
//     array's chunks. Only the paths of the nodes stay in memory.
//  3. The manifest has a reference for each stored chunk. It is decompressed once, to disk if
//     it is large, and its references are parsed and cached a page at a time.
//  4. A reference is inline, with the bytes in the manifest; native, with the id of a file
//     under "chunks"; or virtual, with a range of any file, which package references reads.
//
// All but the files of the first step never change, so nothing is ever checked again.
package icechunk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// Marks returns the keys of which every repository has one.
func Marks() []string { return []string{repoKey, refKey(DefaultRevision)} }

// ErrNotRepository says that a directory is something else.
var ErrNotRepository = errors.New("not an Icechunk repository")

// A Ref is a branch or a tag.
type Ref struct {
	Name     string `json:"name"`
	Snapshot ID     `json:"snapshot"`
}

// Refs are the branches and tags of a repository, each in order of name.
type Refs struct {
	Branches []Ref `json:"branches"`
	Tags     []Ref `json:"tags"`
}

// An entryPoint has the files of a repository that change, in one version of the specification.
type entryPoint interface {
	// find returns the snapshot of a branch or tag, or [store.ErrNotFound].
	find(ctx context.Context, revision Revision) (ID, error)
	// refs fails with [store.ErrUnlistable] where only known names can be found.
	refs(ctx context.Context) (Refs, error)
	containers(ctx context.Context) ([]container, error)
}

// A Repository is safe for concurrent use.
type Repository struct {
	// Spec is the version of the specification that the repository follows.
	Spec int

	dir   store.Dir
	at    location.Location
	cache *cache.Cache
	entry entryPoint
	// streaming bounds the buffers of the files that are being decompressed. A read along the
	// axis by which an array is split needs all its manifests at once.
	streaming *semaphore.Weighted
}

// Open returns the repository in dir, which is at a location, or [ErrNotRepository].
func Open(ctx context.Context, dir store.Dir, at location.Location, c *cache.Cache) (*Repository, error) {
	r := &Repository{dir: dir, at: at, cache: c}
	r.streaming = semaphore.NewWeighted(r.streamingLimit())
	// A migration that was interrupted leaves the files of both versions, and the newer counts.
	info, err := r.readRepoInfo(ctx)
	if err == nil {
		r.Spec, r.entry = 2, info
		return r, nil
	}
	if !isAbsent(err) && !errors.Is(err, ErrNotRepository) {
		return nil, err
	}
	files, refErr := openRefFiles(ctx, dir)
	switch {
	case refErr == nil:
		r.Spec, r.entry = 1, files
		return r, nil
	case !isAbsent(refErr):
		return nil, refErr
	case errors.Is(err, fs.ErrPermission) && !at.IsURL():
		return nil, err
	}
	return nil, ErrNotRepository
}

// isAbsent takes a refusal for absence, because a server that may not be listed refuses
// whatever it does not have. It is never asked about a chunk.
func isAbsent(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrPermission)
}

// Refs returns the branches and tags. It fails with [store.ErrUnlistable] for a repository of
// version 1 on a server without listings.
func (r *Repository) Refs(ctx context.Context) (Refs, error) { return r.entry.refs(ctx) }

// Resolve returns the snapshot that a revision stands for.
func (r *Repository) Resolve(ctx context.Context, revision Revision) (ID, error) {
	if id, isID := parseID(string(revision)); isID {
		return id, nil
	}
	id, err := r.entry.find(ctx, revision)
	if !errors.Is(err, store.ErrNotFound) {
		return id, err
	}
	kind, name := revision.split()
	refs, err := r.Refs(ctx)
	if err != nil {
		return ID{}, fmt.Errorf("there is no %s %q", kind, name)
	}
	return ID{}, option.Errorf("there is no %s %q; --revision can be %s", kind, name, refs.excerpt())
}

// excerpt lists the first few revisions for a message.
func (r Refs) excerpt() string {
	const most = 10
	var names []string
	for _, ref := range r.Branches[:min(len(r.Branches), most)] {
		names = append(names, fmt.Sprintf("%.100q", branchKind+"."+ref.Name))
	}
	for _, ref := range r.Tags[:min(len(r.Tags), most)] {
		names = append(names, fmt.Sprintf("%.100q", tagKind+"."+ref.Name))
	}
	if more := len(r.Branches) + len(r.Tags) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("%d more that `zarrfs info` lists", more))
	}
	return strings.Join(names, ", ") + " or a snapshot's id"
}

// ofKind returns the list of the branches or that of the tags.
func (r *Refs) ofKind(kind string) *[]Ref {
	if kind == tagKind {
		return &r.Tags
	}
	return &r.Branches
}

func (r *Refs) sort() {
	byName := func(a, b Ref) int { return cmp.Compare(a.Name, b.Name) }
	slices.SortFunc(r.Branches, byName)
	slices.SortFunc(r.Tags, byName)
}

// accessTo returns who may read the node at key, and the directory that holds it. What a
// snapshot shows is not in those directories, so it must carry their permissions.
func (r *Repository) accessTo(ctx context.Context, key string) (store.Access, error) {
	if r.at.IsURL() {
		return r.dir.Info().Access, nil
	}
	_, access, err := vfs.ResolveWithAccess(ctx, r.dir, key)
	if errors.Is(err, store.ErrNotFound) { // whoever reads it reports that
		return access, nil
	}
	return access, err
}

// versionOf returns the version of what is read from a file that never changes.
func (r *Repository) versionOf(key string) string { return "icechunk:" + r.at.String() + "/" + key }
