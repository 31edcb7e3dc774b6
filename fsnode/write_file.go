package fsnode

import (
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// writableFS serves a tree of [vfs.MutableNode]s. An inode is then one node, for
// which the page cache is good from an open to its close.
type writableFS struct{ *rawFS }

// A file's handle says only whether it writes.
const readingHandle, writingHandle = 1, 2

// onFile runs an operation on a file.
func (fs writableFS) onFile(cancel cancel, header *fuse.InHeader, operation string, do func(context.Context, vfs.MutableFile) error) fuse.Status {
	ctx := newRequest(cancel, header)
	defer ctx.finish()
	in, node := fs.inodes.get(header.NodeId)
	if err := do(ctx, node.(vfs.MutableFile)); err != nil {
		return fs.writeFailure(ctx, operation, in.place, err)
	}
	return fuse.OK
}

// setOpenMode chooses the handle and the caching for an open with those flags.
func setOpenMode(flags uint32, out *fuse.OpenOut) {
	out.Fh = writingHandle
	switch flags & syscall.O_ACCMODE {
	case syscall.O_RDONLY:
		out.Fh, out.OpenFlags = readingHandle, fuse.FOPEN_NOFLUSH
	case syscall.O_WRONLY: // which cannot be mapped, so the page cache is only a detour
		out.OpenFlags = fuse.FOPEN_DIRECT_IO
	}
}

func (fs writableFS) Open(cancel cancel, input *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	setOpenMode(input.Flags, out)
	return fs.onFile(cancel, &input.InHeader, "open", func(ctx context.Context, file vfs.MutableFile) error {
		before := file.Info()
		err := file.Open(ctx, out.Fh == writingHandle)
		after := file.Info()
		if changed := after.Size != before.Size || !after.ModTime.Equal(before.ModTime); changed && fs.server != nil {
			fs.server.InodeNotify(input.NodeId, -1, 0) // attributes only
		}
		return err
	})
}

func (fs writableFS) Release(_ cancel, input *fuse.ReleaseIn) {
	fs.onFile(nil, &input.InHeader, "close", func(ctx context.Context, file vfs.MutableFile) error {
		return file.Close(ctx, input.Fh == writingHandle)
	})
}

func (fs writableFS) Read(_ cancel, input *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	fs.counts.reads.Add(1)
	ctx := newReadRequest(&input.InHeader)
	defer ctx.finish()
	in, node := fs.inodes.get(input.NodeId)
	n, err := node.(store.File).ReadAt(ctx, buffer[:input.Size], int64(input.Offset))
	if err != nil && err != io.EOF { //nolint:errorlint // only io.EOF itself is the file's end
		return nil, fs.failure(ctx, "read", in.place, err)
	}
	fs.counts.bytesRead.Add(int64(n))
	return fuse.ReadResultData(buffer[:n]), fuse.OK
}

func (fs writableFS) Write(cancel cancel, input *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	return uint32(len(data)), fs.onFile(cancel, &input.InHeader, "write", func(ctx context.Context, file vfs.MutableFile) error {
		return file.WriteAt(ctx, data, int64(input.Offset))
	})
}

func (fs writableFS) Flush(cancel cancel, input *fuse.FlushIn) fuse.Status {
	if input.Fh != writingHandle {
		return fuse.OK
	}
	status := fs.onFile(cancel, &input.InHeader, "close", func(ctx context.Context, file vfs.MutableFile) error { return file.Flush(ctx) })
	if !status.Ok() {
		in, _ := fs.inodes.get(input.NodeId)
		fs.dropNames(in) // the name still has what it had
	}
	return status
}

func (fs writableFS) Fsync(cancel cancel, input *fuse.FsyncIn) fuse.Status {
	return fs.onFile(cancel, &input.InHeader, "fsync", func(ctx context.Context, file vfs.MutableFile) error { return file.Sync(ctx) })
}

// Fallocate can extend a file, but sets no space aside.
func (fs writableFS) Fallocate(cancel cancel, input *fuse.FallocateIn) fuse.Status {
	const keepSize = 1
	if input.Mode&^keepSize != 0 {
		return fuse.ENOTSUP
	}
	return fs.onFile(cancel, &input.InHeader, "fallocate", func(ctx context.Context, file vfs.MutableFile) error {
		if size := int64(input.Offset + input.Length); input.Mode == 0 && size > file.Info().Size {
			return file.Truncate(ctx, size)
		}
		return nil
	})
}

func (fs writableFS) GetAttr(cancel cancel, input *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	in, node := fs.inodes.get(input.NodeId)
	if file, isFile := node.(vfs.MutableFile); isFile {
		if _, due := fs.inodes.beginRecheck(in, fs.options.TTL); due {
			ctx := newRequest(cancel, &input.InHeader)
			defer ctx.finish()
			file.Refresh(ctx)
		}
	}
	out.SetTimeout(fs.options.TTL)
	fs.describe(in, node, &out.Attr)
	return fuse.OK
}

// SetAttr accepts modes, times and owners, which a store does not keep, because
// programs that copy files fail otherwise.
func (fs writableFS) SetAttr(cancel cancel, input *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	in, node := fs.inodes.get(input.NodeId)
	if _, isFile := node.(vfs.MutableFile); isFile {
		status := fs.onFile(cancel, &input.InHeader, "truncate", func(ctx context.Context, file vfs.MutableFile) error {
			if size, ok := input.GetSize(); ok {
				if err := file.Truncate(ctx, int64(size)); err != nil {
					return err
				}
			}
			if mode, ok := input.GetMode(); ok {
				file.SetMode(syscall.S_IFREG | mode&0o777)
			}
			if at, ok := input.GetMTime(); ok && at.After(time.Time{}) {
				file.SetModTime(at)
			}
			return nil
		})
		if !status.Ok() {
			return status
		}
	}
	out.SetTimeout(fs.options.TTL)
	fs.describe(in, node, &out.Attr)
	return fuse.OK
}

func (fs writableFS) describe(in *inode, node store.Node, out *fuse.Attr) {
	fs.rawFS.describe(in, node, out)
	if file, isFile := node.(vfs.MutableFile); isFile {
		links, mode := file.Status()
		out.Nlink = links
		if mode != 0 {
			out.Mode = mode
		}
	}
}

// writeFailure is [rawFS.failure] with the errors that only writers may see.
func (fs writableFS) writeFailure(ctx context.Context, operation string, at place, err error) fuse.Status {
	refusal := vfs.Refusal{}
	if errors.As(err, &refusal) && refusal.Reason == "" {
		return fuse.Status(refusal.Errno)
	}
	status := fs.failure(ctx, operation, at, err)
	if status != fuse.EIO {
		return status
	}
	if refusal.Errno != 0 {
		return fuse.Status(refusal.Errno)
	}
	return fuse.Status(writeErrnoOf(err))
}
