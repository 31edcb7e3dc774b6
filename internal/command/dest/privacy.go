package dest

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Mapping says which files of the source a file of DEST can be made from.
type Mapping int

const (
	// AnyFile is for a DEST in which any file may hold anything.
	AnyFile Mapping = iota
	// SameArrays is for a DEST that has each array at its path in the source.
	SameArrays
	// SameKeys is for a DEST whose files are those of the source.
	SameKeys
)

// maxRemembered bounds the number of directories whose permissions are cached.
const maxRemembered = 1 << 16

// Privacy learns who may read the local files that a run reads, so that what it
// writes is no more readable. It watches below all views, archives and
// composites, so none of them can hide a private file. A file in DEST gets its
// mode once it is written, by when all of its inputs have been seen.
//
// The zero Privacy is ready for use, from any goroutine.
type Privacy struct {
	mu sync.Mutex
	// all is the intersection of everything seen.
	all store.Access
	// below has, for each directory, the restrictions on the files seen below it.
	below map[string]restrictions
	// directories and arrays cache what the filesystem said.
	directories map[string]store.Access
	arrays      map[string]bool
}

type restrictions struct{ all, metadata store.Access }

// Observe notes a node at path, in the store at root. It suits [local.FS.Observe].
func (p *Privacy) Observe(root, path string, access store.Access) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if path != root {
		access = access.Intersect(p.directoryAccess(root, filepath.Dir(path)))
	}
	if access.Readers == store.Everyone {
		return
	}
	p.all = p.all.Intersect(access)
	if p.below == nil {
		p.below = map[string]restrictions{}
	}
	holdsMetadata := meta.IsDocument(filepath.Base(path)) || location.Location(path).IsArchive()
	for dir := path; len(dir) > len(root); {
		dir = filepath.Dir(dir)
		known := p.below[dir]
		known.all = known.all.Intersect(access)
		if holdsMetadata {
			known.metadata = known.metadata.Intersect(access)
		}
		p.below[dir] = known
	}
}

// Restrict notes a node whose path is not known.
func (p *Privacy) Restrict(access store.Access) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.all = p.all.Intersect(access)
}

// All returns who may read everything that has been seen.
func (p *Privacy) All() store.Access {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.all
}

// directoryAccess returns who can get from root into dir. The caller holds mu.
func (p *Privacy) directoryAccess(root, dir string) store.Access {
	key := root + "\x00" + dir
	if access, found := p.directories[key]; found {
		return access
	}
	access := accessAt(dir)
	if len(dir) > len(root) {
		access = access.Intersect(p.directoryAccess(root, filepath.Dir(dir)))
	}
	if p.directories == nil || len(p.directories) >= maxRemembered {
		p.directories = map[string]store.Access{}
	}
	p.directories[key] = access
	return access
}

// accessAt returns who may read path. What cannot be examined counts as private.
func accessAt(path string) store.Access {
	info, err := os.Stat(path)
	if err != nil {
		return store.Access{Readers: store.OwnerOnly}
	}
	return store.AccessOf(info.Mode(), groupOf(info))
}

func groupOf(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Gid }

// accessFor returns who may read the file or directory at key, in a DEST that
// is made from the directory at root.
func (p *Privacy) accessFor(root string, mapping Mapping, key string, isDir bool) store.Access {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.all.Readers == store.Everyone || mapping == AnyFile {
		return p.all
	}
	path := filepath.Join(root, key)
	dir := filepath.Dir(path)
	if isDir {
		dir = path
	}
	if mapping == SameKeys {
		return p.directoryAccess(root, dir).Intersect(accessAt(path))
	}
	node, found := p.nodeAround(root, dir)
	if !found { // as in an archive that is shown as a directory
		return p.all
	}
	access := p.directoryAccess(root, node)
	switch {
	case isDir && node == dir:
		return access
	case meta.IsDocument(filepath.Base(path)): // it may consolidate those below it
		return access.Intersect(p.below[node].metadata)
	}
	return access.Intersect(p.below[node].all)
}

// nodeAround returns the array of the source that dir lies in, or else dir itself
// if the source has it. The caller holds mu.
func (p *Privacy) nodeAround(root, dir string) (node string, found bool) {
	if p.arrays == nil {
		p.arrays = map[string]bool{}
	}
	node = root
	for name := range strings.SplitSeq(strings.TrimPrefix(dir, root), "/") {
		node = filepath.Join(node, name)
		if _, known := p.arrays[node]; !known {
			if info, err := os.Stat(node); err != nil || !info.IsDir() {
				return "", false
			}
			p.arrays[node] = isArray(node)
		}
		if p.arrays[node] {
			break
		}
	}
	return node, true
}

// An accessRule returns who may read the file or directory at a key of DEST.
type accessRule func(key string, isDir bool) store.Access

func accessRuleFor(target Target, options Options) accessRule {
	if options.Source == nil {
		return func(string, bool) store.Access { return store.Access{} }
	}
	root, mapping := "", AnyFile
	if from := options.Source.Source; !from.HidesOrigins() && len(from.LocalRoots) == 1 && target.isWhole() {
		if info, err := os.Stat(from.LocalRoots[0]); err == nil && info.IsDir() {
			root, mapping = filepath.Clean(from.LocalRoots[0]), options.Mapping
		}
	}
	return func(key string, isDir bool) store.Access {
		isOwn := strings.HasPrefix(key+"/", target.runFile("")+"/")
		switch {
		case isDir && (isOwn || key == "" && !target.isWhole()): // these hold no names of the source
			return store.Access{}
		case isOwn:
			return options.Privacy.All()
		}
		return options.Privacy.accessFor(root, mapping, key, isDir)
	}
}

// restrict takes from a new file or directory the permissions that access denies.
func restrict(path string, access store.Access) error {
	if access.Readers == store.Everyone {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	mode := access.Limit(info.Mode(), groupOf(info))
	if mode == info.Mode() {
		return nil
	}
	// FAT and some network shares have no modes to set, and cp carries on there too.
	if err := os.Chmod(path, mode); err != nil && !isUnsupported(err) {
		return err
	}
	return nil
}
