package fsnode

import (
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/store"
)

func (fs *rawFS) Lookup(cancel <-chan struct{}, header *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	fs.counts.lookups.Add(1)
	ctx := newRequest(cancel, header)
	defer ctx.finish()
	parent, node := fs.inodes.get(header.NodeId)
	at := place{parent, name}
	child, err := node.(store.Dir).Lookup(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return fs.failure(ctx, "lookup", at, err)
	}
	out.SetEntryTimeout(fs.options.TTL)
	if err != nil {
		return fuse.OK // inode 0 is an ENOENT that the kernel may cache
	}
	in, crowded := fs.inodes.remember(at, child)
	if crowded {
		go fs.prune()
	}
	out.NodeId = in.id
	out.SetAttrTimeout(fs.options.TTL)
	fs.describeVersion(in, child, &out.Attr)
	return fuse.OK
}

func (fs *rawFS) Forget(id, lookups uint64) { fs.inodes.forget(id, lookups) }

// GetAttr looks a directory up again, and leaves it as it is if that fails. A file
// is one version and so stays the same, unless it is a [store.Follower]: moving
// that one's time makes the kernel drop the pages of those who have it open.
func (fs *rawFS) GetAttr(cancel <-chan struct{}, input *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	ctx := newRequest(cancel, &input.InHeader)
	defer ctx.finish()
	in, node := fs.inodes.get(input.NodeId)
	if _, isDir := node.(store.Dir); isDir {
		if parent, due := fs.inodes.beginRecheck(in, fs.options.TTL); due {
			if found, err := parent.Lookup(ctx, in.name); err == nil {
				node = fs.inodes.refresh(in, found)
			}
		}
	}
	out.SetTimeout(fs.options.TTL)
	fs.describeVersion(in, node, &out.Attr)
	if follower, ok := node.(store.Follower); ok {
		changed := follower.LastChange(ctx)
		fs.setTimes(&out.Attr, changed)
		if fs.readAhead != nil && !changed.Equal(in.modTime) {
			fs.readAhead.forget(in)
		}
	}
	return fuse.OK
}

// describeVersion is describe for a read-only tree, where a file's time is its inode's.
func (fs *rawFS) describeVersion(in *inode, node store.Node, out *fuse.Attr) {
	fs.describe(in, node, out)
	if _, isDir := node.(store.Dir); !isDir {
		fs.setTimes(out, in.modTime)
	}
}

func (fs *rawFS) describe(in *inode, node store.Node, out *fuse.Attr) {
	const sectorSize = 512
	info := node.Info()
	*out = fuse.Attr{
		Ino: in.number,
		// For a directory, 1 tells find that its subdirectories are not counted.
		Nlink:   1,
		Owner:   fuse.Owner{Uid: fs.options.UID, Gid: fs.options.GID},
		Blksize: 4096,
		Mode:    syscall.S_IFDIR | 0o777&^fs.options.Umask,
	}
	if _, isDir := node.(store.Dir); !isDir {
		out.Mode = syscall.S_IFREG | 0o666&^fs.options.Umask
		out.Size = uint64(info.Size)
		// With fewer blocks, cp and tar would take the file for sparse.
		out.Blocks = (out.Size + sectorSize - 1) / sectorSize
	}
	if fs.options.ShowAccess {
		out.Mode = uint32(info.Access.Limit(os.FileMode(out.Mode), fs.options.GID))
	}
	fs.setTimes(out, info.ModTime)
}

func (fs *rawFS) setTimes(out *fuse.Attr, modTime time.Time) {
	if modTime.IsZero() {
		modTime = fs.started
	}
	out.SetTimes(&modTime, &modTime, &modTime)
}
