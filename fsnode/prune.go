package fsnode

import (
	"os"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
)

// prune asks the kernel to forget inodes, which it otherwise does only when
// the whole machine runs short of memory.
func (fs *rawFS) prune() {
	if fs.server == nil {
		return
	}
	if fs.pruneByNameOnly || !fs.server.KernelSettings().SupportsNotify(fuse.NOTIFY_PRUNE) {
		fs.pruneByName()
		return
	}
	anyDir := func(*inode) bool { return true }
	for batch := range slices.Chunk(fs.inodes.surplus(anyDir), 4096) {
		ids := make([]uint64, len(batch))
		for i, in := range batch {
			ids[i] = in.id
		}
		fs.server.PruneNotify(ids)
	}
}

// pruneByName is for kernels before Linux 6.18, which can only be told to drop
// a name. Dropping a directory's name breaks getcwd for a process inside it. So
// that is done only to directories of chunks, which can be as many as the
// chunks, and only to those in which no process is seen.
func (fs *rawFS) pruneByName() {
	inUse := workingDirectories()
	isIdleChunkDir := func(dir *inode) bool { return chunkname.IsIndex(dir.name) && !inUse["/"+dir.path()] }
	for _, in := range fs.inodes.surplus(isIdleChunkDir) {
		fs.dropNames(in)
	}
}

// dropNames makes the kernel look in up again before it next uses it by name.
func (fs *rawFS) dropNames(in *inode) {
	if fs.server == nil {
		return
	}
	for _, at := range fs.inodes.namesOf(in) {
		fs.server.EntryNotify(at.parent.id, at.name)
	}
}

// workingDirectories returns those of all visible processes, and every ending of
// them that starts with "/", since the mount point is not known here.
func workingDirectories() map[string]bool {
	endings := map[string]bool{}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		dir, _ := os.Readlink(path.Join("/proc", process.Name(), "cwd"))
		for i, char := range dir {
			if char == '/' {
				endings[dir[i:]] = true
			}
		}
	}
	return endings
}
