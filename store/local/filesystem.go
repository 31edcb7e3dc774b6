package local

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// localTypes are the filesystems that are known to keep their data on this
// machine, by their numbers in statfs(2).
var localTypes = []uint32{
	0xef53,     // ext2, ext3, ext4
	0x58465342, // XFS
	0x9123683e, // Btrfs
	0x2fc12fc1, // ZFS
	0xca451a4e, // bcachefs
	0xf2f52010, // F2FS
	0x01021994, // tmpfs
	0x858458f6, // ramfs
	0x794c7630, // overlayfs
	0x73717368, // SquashFS
	0xe0f5e1e2, // EROFS
}

// A filesystem is what is known of one device.
type filesystem struct {
	// requests limits the lookups and reads in flight, each of which blocks a
	// thread until a server answers. It is nil for a local filesystem.
	//
	// Writes take no slot, because they read other files while they run.
	requests *semaphore.Weighted
}

// filesystemOf returns the filesystem of path, which is on that device. One that
// is not known to be local, such as NFS, Lustre or any FUSE mount, counts as distant.
func (f *FS) filesystemOf(path string, device uint64) *filesystem {
	if known, found := f.filesystems.Load(device); found {
		return known.(*filesystem)
	}
	var st unix.Statfs_t
	err := uninterrupted(func() error { return unix.Statfs(path, &st) })
	found := &filesystem{}
	if err != nil || !slices.Contains(localTypes, uint32(st.Type)) { //nolint:unconvert // the type differs between platforms
		found.requests = semaphore.NewWeighted(parallel.BackendRequests)
	}
	if err != nil {
		return found // the next file on the device asks again
	}
	known, _ := f.filesystems.LoadOrStore(device, found)
	return known.(*filesystem)
}

func (f *filesystem) isLocal() bool { return f.requests == nil }

// beginRequest waits for a slot. Only a wait can be cancelled.
func (f *filesystem) beginRequest(ctx context.Context) error {
	if f.isLocal() || f.requests.TryAcquire(1) {
		return nil
	}
	return f.requests.Acquire(ctx, 1)
}

func (f *filesystem) endRequest() {
	if !f.isLocal() {
		f.requests.Release(1)
	}
}
