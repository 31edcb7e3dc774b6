package mount

import (
	"os"
	"sync"
	"time"
)

// A busyGuard keeps a writable mount in use while changes are only staged, so
// that umount and fusermount3 -u fail instead of returning before the store has them.
//
// It holds the mount's root with O_PATH. Neither opening nor closing such a
// descriptor sends a request, so a process that is killed never waits for itself.
type busyGuard struct {
	dir string

	mu      sync.Mutex // guards the fields below
	mountID string
	staged  bool
	// suspended counts those who are unmounting, and know what is staged.
	suspended int
	held      *os.File
}

// start is called once the mount is at dir, and goes on until done is closed.
func (g *busyGuard) start(dir string, done <-chan struct{}) {
	root, id := openMount(dir)
	if root == nil {
		return
	}
	defer root.Close()
	g.change(func() { g.dir, g.mountID = dir, id })
	go g.letGoOnceDetached(done)
}

func (g *busyGuard) setStaged(staged bool) { g.change(func() { g.staged = staged }) }

// suspend lets the mount be unmounted until resume is called.
func (g *busyGuard) suspend() (resume func()) {
	g.change(func() { g.suspended++ })
	return func() { g.change(func() { g.suspended-- }) }
}

// change edits the guard's state, and then takes or drops the descriptor to match.
func (g *busyGuard) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
	wanted := g.staged && g.suspended == 0 && g.dir != ""
	if wanted && g.held == nil {
		g.held = g.openOwnMount()
	} else if !wanted {
		g.drop()
	}
}

func (g *busyGuard) drop() {
	if g.held != nil {
		_ = g.held.Close()
		g.held = nil
	}
}

// openOwnMount returns nil if the mount is no longer at its directory.
func (g *busyGuard) openOwnMount() *os.File {
	root, id := openMount(g.dir)
	if root != nil && id != g.mountID {
		_ = root.Close()
		return nil
	}
	return root
}

// letGoOnceDetached lets a lazy unmount end the process, even if some change can
// never be stored.
func (g *busyGuard) letGoOnceDetached(done <-chan struct{}) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		g.change(func() {
			if g.held == nil {
				return
			}
			again := g.openOwnMount()
			g.drop()
			g.held = again
		})
	}
}
