package fsnode

import (
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// smallOpensBeforeSkipping is how many small files are opened before [Options.SkipOpen]
// takes the tree for one that has no others.
const smallOpensBeforeSkipping = 256

// openHistory is what has been opened on a read-only mount.
//
// Only the answer to an open can choose direct I/O, and a kernel that has been told to
// send no more opens cannot be told to start again. So that is done only if no file has
// ever streamed. Metadata is no evidence, since readers open all of it before any chunk.
type openHistory struct {
	small    atomic.Int64
	streamed atomic.Bool
}

// Open keeps no handle, because the inode pins the version.
func (fs *rawFS) Open(_ <-chan struct{}, input *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if input.Flags&syscall.O_ACCMODE != syscall.O_RDONLY {
		return fuse.EROFS
	}
	in, node := fs.inodes.get(input.NodeId)
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	if fs.mayBypassCache(in) && vfs.PrefersStreaming(node) {
		fs.opens.streamed.Store(true)
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
		return fuse.OK
	}
	maySkip := fs.options.SkipOpen && fs.kernelFlags&fuse.CAP_NO_OPEN_SUPPORT != 0 && !fs.opens.streamed.Load()
	if maySkip && !meta.IsDocument(in.name) && fs.opens.small.Add(1) > smallOpensBeforeSkipping {
		return fuse.ENOSYS // which the kernel takes as success, and remembers for the whole mount
	}
	return fuse.OK
}

// mayBypassCache reports whether a file can be opened for direct I/O.
//
// Before Linux 6.6 that rules out the shared mappings that NumPy needs. Since then,
// mapping such a descriptor drops the file's cached pages, and stops all threads of the
// caller until those that others are reading have arrived. So a file that somebody maps
// stays in the page cache.
func (fs *rawFS) mayBypassCache(in *inode) bool {
	return fs.kernelFlags&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0 && !fs.options.NoDirectIO && !in.paged.Load()
}

// Flush asks the kernel not to call it again.
func (fs *rawFS) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }
