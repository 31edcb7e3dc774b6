package fsnode

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// onName runs an operation on a name in a directory.
func (fs writableFS) onName(cancel cancel, header *fuse.InHeader, operation, name string, do func(context.Context, vfs.MutableDir, place) error) fuse.Status {
	const longestName = 255
	if len(name) > longestName {
		return fuse.Status(syscall.ENAMETOOLONG)
	}
	ctx := newRequest(cancel, header)
	defer ctx.finish()
	parent, node := fs.inodes.get(header.NodeId)
	at := place{parent, name}
	if err := do(ctx, node.(vfs.MutableDir), at); err != nil {
		return fs.writeFailure(ctx, operation, at, err)
	}
	return fuse.OK
}

// replyWithEntry counts a lookup of node, and describes it to the kernel.
func (fs writableFS) replyWithEntry(at place, node store.Node, isNew bool, out *fuse.EntryOut) {
	in, crowded := fs.inodes.rememberMutable(at, node.(vfs.MutableNode), isNew)
	if crowded {
		go fs.prune()
	}
	out.NodeId = in.id
	out.SetEntryTimeout(fs.options.TTL)
	out.SetAttrTimeout(fs.options.TTL)
	fs.describe(in, node, &out.Attr)
}

// Lookup lets the kernel cache no absence, because writing an array's metadata
// changes which other names exist.
func (fs writableFS) Lookup(cancel cancel, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	fs.counts.lookups.Add(1)
	ctx := newRequest(cancel, header)
	defer ctx.finish()
	parent, dir := fs.inodes.get(header.NodeId)
	node, err := dir.(store.Dir).Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return fuse.ENOENT
	}
	if err != nil {
		return fs.failure(ctx, "lookup", place{parent, name}, err)
	}
	fs.replyWithEntry(place{parent, name}, node, false, out)
	return fuse.OK
}

func (fs writableFS) Forget(id, lookups uint64) {
	if node := fs.inodes.forgetMutable(id, lookups); node != nil {
		node.Forget(lookups)
	}
}

func (fs writableFS) Create(cancel cancel, input *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return fs.onName(cancel, &input.InHeader, "create", name, func(ctx context.Context, dir vfs.MutableDir, at place) error {
		file, err := dir.Create(ctx, name, syscall.S_IFREG|input.Mode&0o777)
		if err == nil {
			fs.replyWithEntry(at, file, true, &out.EntryOut)
			setOpenMode(input.Flags, &out.OpenOut)
			// Even a reader has made the file, and closing must save it.
			out.Fh, out.OpenFlags = writingHandle, out.OpenFlags&^fuse.FOPEN_NOFLUSH
		}
		return err
	})
}

func (fs writableFS) Mkdir(cancel cancel, input *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.onName(cancel, &input.InHeader, "mkdir", name, func(ctx context.Context, dir vfs.MutableDir, at place) error {
		made, err := dir.MakeDir(ctx, name)
		if err == nil {
			fs.replyWithEntry(at, made, true, out)
		}
		return err
	})
}

func (fs writableFS) Link(cancel cancel, input *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return fs.onName(cancel, &input.InHeader, "link", name, func(ctx context.Context, dir vfs.MutableDir, at place) error {
		_, file := fs.inodes.get(input.Oldnodeid)
		err := dir.Link(ctx, name, file.(vfs.MutableFile))
		if err == nil {
			fs.replyWithEntry(at, file, false, out)
		}
		return err
	})
}

func (fs writableFS) Unlink(cancel cancel, header *fuse.InHeader, name string) fuse.Status {
	return fs.onName(cancel, header, "unlink", name, func(ctx context.Context, dir vfs.MutableDir, _ place) error { return dir.Remove(ctx, name) })
}

func (fs writableFS) Rmdir(cancel cancel, header *fuse.InHeader, name string) fuse.Status {
	return fs.onName(cancel, header, "rmdir", name, func(ctx context.Context, dir vfs.MutableDir, _ place) error { return dir.RemoveDir(ctx, name) })
}

func (fs writableFS) Rename(cancel cancel, input *fuse.RenameIn, name, newName string) fuse.Status {
	const noReplace = 1 // the kernel has checked that the new name is free
	if input.Flags&^noReplace != 0 {
		return fuse.EINVAL
	}
	header := input.InHeader
	header.NodeId = input.Newdir
	parent, from := fs.inodes.get(input.NodeId)
	return fs.onName(cancel, &header, "rename", newName, func(ctx context.Context, to vfs.MutableDir, at place) error {
		err := from.(vfs.MutableDir).Rename(ctx, name, to, newName)
		if err == nil {
			fs.inodes.renamed(place{parent, name}, at)
		}
		return err
	})
}

func (fs writableFS) FsyncDir(cancel cancel, input *fuse.FsyncIn) fuse.Status {
	return fs.onName(cancel, &input.InHeader, "fsync", "", func(ctx context.Context, dir vfs.MutableDir, _ place) error { return dir.Sync(ctx) })
}

// A store has nowhere to keep these.

func (writableFS) Mknod(cancel, *fuse.MknodIn, string, *fuse.EntryOut) fuse.Status { return fuse.EPERM }

func (writableFS) Symlink(cancel, *fuse.InHeader, string, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

func (writableFS) SetXAttr(cancel, *fuse.SetXAttrIn, string, []byte) fuse.Status { return fuse.ENOTSUP }

func (writableFS) RemoveXAttr(cancel, *fuse.InHeader, string) fuse.Status { return fuse.ENOTSUP }
