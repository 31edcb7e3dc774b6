package fsnode

import (
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/store"
)

// mostIdleOpens is by how many the opens that choose nothing may outnumber those
// that choose direct I/O, before [Options.SkipOpen] does away with both.
const mostIdleOpens = 256

// Open keeps no handle, because the inode pins the version.
func (fs *rawFS) Open(_ <-chan struct{}, input *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if input.Flags&syscall.O_ACCMODE != syscall.O_RDONLY {
		return fuse.EROFS
	}
	kernel := fs.server.KernelSettings().Flags64()
	_, node := fs.inodes.get(input.NodeId)
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	// Before Linux 6.6, direct I/O rules out the shared mappings that NumPy needs.
	if streamer, ok := node.(store.Streamer); ok && streamer.PrefersStreaming() && kernel&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0 {
		fs.idleOpens.Add(-1)
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	} else if fs.options.SkipOpen && kernel&fuse.CAP_NO_OPEN_SUPPORT != 0 && fs.idleOpens.Add(1) > mostIdleOpens {
		return fuse.ENOSYS // remembered for the whole mount, and taken as success
	}
	return fuse.OK
}

// Flush asks the kernel not to call it again.
func (fs *rawFS) Flush(<-chan struct{}, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

// Read never answers short of the file's end: the kernel would take that for
// the end, and show zeros beyond it.
func (fs *rawFS) Read(_ <-chan struct{}, input *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	fs.counts.reads.Add(1)
	ctx := newReadRequest(&input.InHeader)
	defer ctx.finish()
	in, node := fs.inodes.get(input.NodeId)
	offset := int64(input.Offset)
	buffer, _ = store.Clamp(buffer[:input.Size], offset, node.Info().Size)
	file := node.(store.File)
	if follower, ok := file.(store.Follower); ok {
		// Only those who had the file open before it changed still use this inode.
		file = follower.Follow()
	}
	if err := store.ReadFull(ctx, file, buffer, offset); err != nil {
		if errors.Is(err, store.ErrChanged) {
			// So that opening the name again finds the new version at once.
			fs.server.EntryNotify(in.parent.id, in.name)
		}
		return nil, fs.failure(ctx, "read", in.place, err)
	}
	fs.counts.bytesRead.Add(int64(len(buffer)))
	return fuse.ReadResultData(buffer), fuse.OK
}
