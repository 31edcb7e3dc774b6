// Package mount puts a [store.Dir] at a directory, and takes it away again.
package mount

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

var (
	// ErrNoHelper says that mounting takes privileges, and that fusermount3, which
	// has them, is not installed.
	ErrNoHelper = errors.New("fusermount3 is not installed")
	// ErrHelperFailed says that fusermount3 was run, and did not mount.
	ErrHelperFailed = errors.New("fusermount3 failed")
)

// Options configure a mount. The zero value is a read-only mount that only its
// owner can enter, and of which the kernel caches no lookups.
type Options struct {
	// Name is shown as the source in the mount table, which all users can read.
	Name string
	// TTL is how long the kernel may reuse names and attributes.
	TTL time.Duration
	// AllowOther lets other users in, as far as modes and owners permit.
	AllowOther bool
	// UID and GID own every file. Nil means those of this process.
	UID, GID *uint32
	// Umask is taken from modes 0666 and 0777. Nil means 0022.
	Umask *uint32
	// Access is who may read the tree as a whole. Unless AllowOther or UID gives the tree to
	// others, modes deny what this and each node's own Access deny, so that a copy of
	// something private is private.
	Access store.Access
	// SmallFiles suits a tree of many small files: see [fsnode.Options.SkipOpen].
	SmallFiles bool
	// LargeFiles suits a tree whose files are whole arrays, as in the files view: see
	// [fsnode.Options.ReadAhead].
	LargeFiles bool
	// NoDirectIO is [fsnode.Options.NoDirectIO].
	NoDirectIO bool
	// MaxInodes is [fsnode.Options.MaxInodes].
	MaxInodes int
	// Status makes what [ReadStatus] returns. Nil means the statistics alone.
	Status func(fsnode.Stats) any
	// Log gets a line for each failure. Nil means [slog.Default].
	Log *slog.Logger
}

// A Mount is a tree being served to the kernel.
type Mount struct {
	dir      string // empty if someone else mounted it and passed a descriptor
	fs       *fsnode.FS
	writable vfs.MutableRoot // nil for a read-only mount
	busy     busyGuard
	done     chan struct{}
}

// New mounts root at dir and returns once it can be used. It first clears away
// what a killed zarrfs left there. A dir of /dev/fd/N is a FUSE descriptor that
// the caller has mounted already.
//
// Only other processes may map the files into memory: one that waits for a page
// of its own mount can block the threads that would supply it.
func New(dir string, root store.Dir, options Options) (*Mount, error) {
	options.Log = cmp.Or(options.Log, slog.Default())
	m := &Mount{done: make(chan struct{})}
	m.writable, _ = root.(vfs.MutableRoot)
	if !mountpoint.IsDescriptor(dir) {
		var err error
		if dir, err = prepare(dir, options.Log); err != nil {
			return nil, err
		}
		m.dir = dir
	}
	nodeOptions := m.nodeOptions(options)
	if m.writable != nil {
		m.addWriteControls(nodeOptions.Controls)
	}
	m.fs = fsnode.New(root, nodeOptions)
	fuseOptions := m.fuseOptions(options)
	m.fs.Tune(fuseOptions)
	server, err := newServer(m.fs.Raw(), dir, fuseOptions)
	if err != nil {
		return nil, explainFailure(dir, options, err)
	}
	keepDeviceFromChildren()
	go keepTimerPending(m.done)
	go func() {
		server.Serve()
		close(m.done)
		if m.writable != nil {
			_ = m.writable.Close() // whoever unmounted may be waiting for it, and Close gets the error again
		}
	}()
	if err := awaitMount(server, m.dir); err != nil && !errors.Is(err, os.ErrPermission) {
		return nil, errors.Join(fmt.Errorf("the mount at %s does not work: %w", dir, err), m.Close())
	}
	if stager, ok := root.(vfs.Stager); ok && m.dir != "" {
		m.busy.start(m.dir, m.done)
		stager.WatchStaged(m.busy.setStaged)
	}
	return m, nil
}

// keepTimerPending bounds a stall of Go 1.26's runtime. A collection can miss a
// thread that is just entering a system call, such as the wait for a request,
// and then holds every goroutine until the next timer is due, or for a minute.
func keepTimerPending(done <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-done:
			return
		}
	}
}

func (m *Mount) nodeOptions(options Options) fsnode.Options {
	valueOr := func(given *uint32, otherwise int) uint32 {
		if given != nil {
			return *given
		}
		return uint32(otherwise)
	}
	chosen := fsnode.Options{
		TTL: options.TTL, MaxInodes: options.MaxInodes, Log: options.Log,
		UID: valueOr(options.UID, os.Getuid()), GID: valueOr(options.GID, os.Getgid()), Umask: valueOr(options.Umask, 0o022),
		// Only the open call can refuse writing on a mount that is not marked read-only.
		SkipOpen:  options.SmallFiles && m.dir != "",
		ReadAhead: options.LargeFiles && m.writable == nil, NoDirectIO: options.NoDirectIO,
		Controls: map[string]func(context.Context) (string, error){
			pidControl: constant(strconv.Itoa(os.Getpid())),
			statusControl: func(context.Context) (string, error) {
				var status any = m.Stats()
				if options.Status != nil {
					status = options.Status(m.Stats())
				}
				text, err := json.Marshal(status)
				return string(text), err
			},
		},
	}
	if !options.AllowOther && chosen.UID == uint32(os.Getuid()) {
		chosen.ShowAccess = true
		chosen.Umask |= 0o777 &^ uint32(options.Access.Limit(0o777, chosen.GID))
	}
	return chosen
}

func (m *Mount) fuseOptions(options Options) *fuse.MountOptions {
	chosen := &fuse.MountOptions{
		Name: "zarrfs", FsName: cmp.Or(options.Name, "zarrfs"), AllowOther: options.AllowOther,
		// The kernel enforces modes and owners only when asked to.
		Options: []string{"ro", "default_permissions"},
		// Root, and root of a user namespace, need no fusermount3. Given
		// /dev/fd/N, go-fuse would follow that link and mount over /dev/fuse.
		DirectMountStrict: m.dir != "",
		DirectMountFlags:  readOnlyFlags,
		Logger:            slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	if m.writable != nil {
		chosen.Options[0], chosen.DirectMountFlags = "rw", writableFlags
	}
	return chosen
}

// Stats returns the filesystem's counters.
func (m *Mount) Stats() fsnode.Stats { return m.fs.Stats() }

// Wait serves until the mount is unmounted from outside, or until ctx ends,
// and then closes it.
func (m *Mount) Wait(ctx context.Context) error {
	select {
	case <-m.done:
	case <-ctx.Done():
	}
	return m.Close()
}

// Close unmounts. If the mount is in use it leaves the directory tree at once,
// and its users are served until they finish or this process ends. A
// writable mount then stores what is staged, and fails if it cannot.
func (m *Mount) Close() error {
	m.busy.suspend()
	err := m.detach()
	if m.writable != nil {
		err = errors.Join(err, m.writable.Close())
	}
	return err
}

// detach unmounts, lazily if the mount is in use.
func (m *Mount) detach() error {
	if m.dir == "" || m.endsWithin(0) {
		return nil
	}
	err := unmount(m.dir, false)
	if errors.Is(err, syscall.EBUSY) {
		return unmount(m.dir, true)
	}
	if m.endsWithin(time.Second) {
		return nil
	}
	return err
}

// endsWithin reports whether serving has ended, or does so in that time.
func (m *Mount) endsWithin(limit time.Duration) bool {
	select {
	case <-m.done:
		return true
	default:
	}
	select {
	case <-m.done:
		return true
	case <-time.After(limit):
		return false
	}
}
