package fsnode

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure an [FS].
type Options struct {
	// TTL is how long the kernel may reuse an answer.
	TTL time.Duration
	// UID and GID own every file. Umask is taken from modes 0666 and 0777.
	UID, GID, Umask uint32
	// ShowAccess also takes from the mode of each node what its [store.Access] denies.
	ShowAccess bool
	// SkipOpen tells the kernel to stop reporting opens and closes once 256 files
	// other than Zarr metadata have been opened, if none of them streamed. That halves
	// the round trips for a small file, but rules out direct I/O from then on.
	SkipOpen bool
	// ReadAhead takes reading ahead over from the kernel, and does it only for readers
	// that scan. That suits files that hold whole arrays, where the 128 KiB which the kernel
	// reads around one page cross most chunks. It needs [FS.Tune].
	ReadAhead bool
	// NoDirectIO keeps every file in the page cache, as on Linux before 6.6.
	NoDirectIO bool
	// MaxInodes is how many inodes the kernel may keep before it is asked to
	// forget some. Zero means 65,536.
	MaxInodes int
	// Controls answer the unlisted attributes user.zarrfs.NAME of the root, for
	// root and the user who runs the filesystem only.
	Controls map[string]func(context.Context) (string, error)
	// Log gets a line for each failure. Nil means [slog.Default].
	Log *slog.Logger
}

// Stats count what the kernel has asked for.
type Stats struct {
	Lookups   int64 `json:"lookups"`
	Listings  int64 `json:"listings"`
	Reads     int64 `json:"reads"`
	BytesRead int64 `json:"bytes_read"`
	Errors    int64 `json:"errors"`
	Inodes    int64 `json:"inodes"`
}

// An FS is a tree as a filesystem.
type FS struct{ raw *rawFS }

// New returns a filesystem that shows root.
//
// zarr-python 2 takes any failed stat for an absent key. So if the lookup of a key
// of a Zarr v2 array fails, the key is shown all the same, and reading it fails.
func New(root store.Dir, options Options) *FS {
	if _, writable := root.(vfs.MutableDir); !writable { // a writable tree makes its own stand-ins
		root = standin.New(root)
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	return &FS{&rawFS{
		RawFileSystem: readOnly{fuse.NewDefaultRawFileSystem()},
		options:       options,
		started:       time.Now(),
		inodes:        newInodeTable(root, cmp.Or(options.MaxInodes, 1<<16)),
	}}
}

// Raw returns the handlers to pass to [fuse.NewServer], whose options should
// have gone through [Tune].
func (f *FS) Raw() fuse.RawFileSystem {
	_, root := f.raw.inodes.get(fuse.FUSE_ROOT_ID)
	if _, writable := root.(vfs.MutableDir); writable {
		return writableFS{f.raw}
	}
	return f.raw
}

// Stats returns the counters.
func (f *FS) Stats() Stats {
	counts := &f.raw.counts
	return Stats{
		Lookups: counts.lookups.Load(), Listings: counts.listings.Load(),
		Reads: counts.reads.Load(), BytesRead: counts.bytesRead.Load(),
		Errors: counts.errors.Load(), Inodes: int64(f.raw.inodes.len()),
	}
}

// Tune is the function [Tune], with what this filesystem's [Options] ask for besides.
func (f *FS) Tune(options *fuse.MountOptions) {
	Tune(options)
	if f.raw.options.ReadAhead {
		options.MaxReadAhead = int(pageSize)
	}
}

// Tune sets the options that the handlers depend on.
func Tune(options *fuse.MountOptions) {
	// The default of 128 KiB costs most of the throughput of a long read.
	options.MaxWrite = 1 << 20
	// The default of 12 would queue readers behind a slow source.
	options.MaxBackground = 256
	// It would look up every entry that is listed, and pin an inode for each.
	options.DisableReadDirPlus = true
	// A spliced reply is read after the handler has returned, too late to
	// check that the source is unchanged.
	options.DisableSplice = true
	options.ExtraCapabilities |= fuse.CAP_DIRECT_IO_ALLOW_MMAP
	// EnableLocks stays off: the kernel then keeps flock and fcntl locks itself.
}

// rawFS has the handlers of a read-only tree, and what [writableFS] shares with them.
type rawFS struct {
	fuse.RawFileSystem // refuses whatever is not overridden

	options Options
	started time.Time
	// server is nil, and kernelFlags zero, if the handlers are called without a kernel.
	server      *fuse.Server
	kernelFlags uint64
	inodes      *inodeTable
	listings    handles[*listing]
	opens       openHistory
	readAhead   *readAhead // nil unless the options ask for it
	counts      struct{ lookups, listings, reads, bytesRead, errors atomic.Int64 }
	// pruneByNameOnly lets tests prune as on an old kernel.
	pruneByNameOnly bool
}

func (fs *rawFS) String() string { return "zarrfs" }

// Init is called once the kernel has said what it can do, and before any other request.
func (fs *rawFS) Init(server *fuse.Server) {
	fs.server = server
	fs.kernelFlags = server.KernelSettings().Flags64()
	if fs.options.ReadAhead {
		fs.readAhead = &readAhead{ttl: fs.options.TTL, storePages: fs.storePages}
	}
}

func (fs *rawFS) storePages(in *inode, off int64, data []byte) {
	if fs.server.InodeNotifyStoreCache(in.id, off, data).Ok() {
		fs.counts.bytesRead.Add(int64(len(data)))
	}
}

func (fs *rawFS) OnUnmount() {
	for _, open := range fs.listings.drain() {
		open.close()
	}
}

// StatFs reports a nominal, empty petabyte: adding up a store would walk it,
// and a full disk would set off monitoring.
func (fs *rawFS) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const blockSize, blocks, files = 4096, 1 << 38, 1 << 32
	*out = fuse.StatfsOut{
		Bsize: blockSize, Frsize: blockSize, Blocks: blocks, Bfree: blocks, Bavail: blocks,
		Files: files, Ffree: files, NameLen: 255,
	}
	return fuse.OK
}
