package fsnode

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/store"
)

// Read never answers short of the file's end: the kernel would take that for
// the end, and show zeros beyond it.
func (fs *rawFS) Read(_ <-chan struct{}, input *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	fs.counts.reads.Add(1)
	ctx := newReadRequest(&input.InHeader)
	defer ctx.finish()
	in, node := fs.inodes.get(input.NodeId)
	offset := int64(input.Offset)
	buffer, _ = store.Clamp(buffer[:input.Size], offset, node.Info().Size)
	request := span{offset, offset + int64(len(buffer))}
	file := node.(store.File)
	if follower, ok := file.(store.Follower); ok {
		// Only those who had the file open before it changed still use this inode.
		file = follower.Follow()
	}
	direct := input.ReadFlags&fuse.READ_LOCKOWNER != 0 // a read for the page cache has no owner
	if !direct {
		in.paged.Store(true)
	}
	if direct && fs.readAhead != nil {
		if prepared := fs.readAhead.readDirect(ctx, in, file, request); prepared != nil {
			fs.counts.bytesRead.Add(request.size())
			return prepared, fuse.OK
		}
	}
	if err := store.ReadFull(ctx, file, buffer, offset); err != nil {
		if errors.Is(err, store.ErrChanged) {
			// So that opening the name again finds the new version at once.
			fs.dropNames(in)
		}
		return nil, fs.failure(ctx, "read", in.place, err)
	}
	if !direct && fs.readAhead != nil {
		fs.readAhead.pushAround(ctx, in, file, request)
	}
	fs.counts.bytesRead.Add(request.size())
	return fuse.ReadResultData(buffer), fuse.OK
}
