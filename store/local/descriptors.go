package local

import (
	"container/list"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxIdle is how many descriptors are kept open. It leaves most of the usual limit of
	// 1,024 to listings and sockets.
	maxIdle = 128
	// idleTime bounds how long a deleted file's space stays taken.
	idleTime = 5 * time.Second
	// briefIdleTime applies where an open file gets in the way of whoever deletes
	// it: see [hidesOpenFiles]. It only spans the reads of one scan.
	briefIdleTime = 50 * time.Millisecond
)

// openFiles serves the whole process, so that a writer can close a file whichever store opened it.
var openFiles = newDescriptors()

// descriptors keeps recently read files open. That saves two system calls per
// read, and lets a reader finish a file that is replaced under it.
type descriptors struct {
	// mu guards the fields below, and those of each descriptor that change.
	mu     sync.Mutex
	open   map[identity]*descriptor
	recent list.List // of *descriptor, the most recently used first
	// reading and removing count the calls in progress by inode number. Each
	// waits for the other on ended.
	reading, removing map[uint64]int
	ended             sync.Cond
}

type descriptor struct {
	fd int
	of identity
	// obstructs is set if deleting the file while it is open would cause a silly rename;
	// see [hidesOpenFiles].
	obstructs bool
	users     int
	used      bool          // since the timer was set
	timer     *time.Timer   // closes it once it is idle
	element   *list.Element // nil once it is closed
}

func newDescriptors() *descriptors {
	d := &descriptors{open: map[identity]*descriptor{}, reading: map[uint64]int{}, removing: map[uint64]int{}}
	d.ended.L = &d.mu
	return d
}

// acquire returns a descriptor of f, which the caller must release.
func (d *descriptors) acquire(f *file) (*descriptor, error) {
	if held := d.startReading(f.status.identity); held != nil {
		return held, nil
	}
	opened, err := openDescriptor(f)
	if err != nil {
		d.end(d.reading, f.status.inode)
		return nil, err
	}
	d.add(opened)
	return opened, nil
}

func openDescriptor(f *file) (*descriptor, error) {
	var fd int
	err := uninterrupted(func() (err error) {
		// O_NONBLOCK, in case a named pipe has taken the file's place.
		fd, err = unix.Open(f.path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := f.verify(fd); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	obstructs, known := f.root.hidesOpenFiles.Load(f.status.device)
	if !known {
		obstructs = hidesOpenFiles(fd)
		f.root.hidesOpenFiles.Store(f.status.device, obstructs)
	}
	return &descriptor{fd: fd, of: f.status.identity, obstructs: obstructs.(bool), users: 1}, nil
}

// startReading counts a read, and returns the file's descriptor if it is open.
func (d *descriptors) startReading(id identity) *descriptor {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.removing[id.inode] > 0 {
		d.ended.Wait()
	}
	d.reading[id.inode]++
	held := d.open[id]
	if held != nil {
		held.users++
		held.used = true
		d.recent.MoveToFront(held.element)
	}
	return held
}

// release ends a read. Finished says that no more are expected.
func (d *descriptors) release(held *descriptor, finished bool) {
	d.mu.Lock()
	held.users--
	closing := finished && held.obstructs && held.users == 0
	if closing {
		d.remove(held)
	}
	d.mu.Unlock()
	if closing {
		closeAll(held.fd)
	}
	d.end(d.reading, held.of.inode)
}

// end takes one call off counts, which is d.reading or d.removing.
func (d *descriptors) end(counts map[uint64]int, inode uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	counts[inode]--
	if counts[inode] == 0 {
		delete(counts, inode)
		d.ended.Broadcast()
	}
}

func (d *descriptors) add(opened *descriptor) {
	d.mu.Lock()
	d.open[opened.of] = opened // a twin opened at the same moment just ages out
	opened.element = d.recent.PushFront(opened)
	opened.timer = time.AfterFunc(opened.idleTime(), func() { d.expire(opened) })
	var surplus []int
	for element := d.recent.Back(); element != nil && d.recent.Len() > maxIdle; {
		oldest := element.Value.(*descriptor)
		element = element.Prev()
		if oldest.users == 0 {
			surplus = append(surplus, d.remove(oldest))
		}
	}
	d.mu.Unlock()
	closeAll(surplus...)
}

func (held *descriptor) idleTime() time.Duration {
	if held.obstructs {
		return briefIdleTime
	}
	return idleTime
}

// expire closes a descriptor unless it has been used since its timer was set.
func (d *descriptors) expire(held *descriptor) {
	var idle []int
	d.mu.Lock()
	switch {
	case held.element == nil:
	case held.users > 0 || held.used:
		held.used = false
		held.timer.Reset(held.idleTime())
	default:
		idle = append(idle, d.remove(held))
	}
	d.mu.Unlock()
	closeAll(idle...)
}

// whileClosed calls change, which deletes or replaces the file at path, while no
// descriptor of ours would cause a silly rename.
func (d *descriptors) whileClosed(path string, change func() error) error {
	doomed, err := stat(path)
	if err != nil {
		return change()
	}
	d.mu.Lock()
	d.removing[doomed.inode]++
	defer d.end(d.removing, doomed.inode)
	for d.reading[doomed.inode] > 0 {
		d.ended.Wait()
	}
	var inTheWay []int
	for element := d.recent.Front(); element != nil; {
		held := element.Value.(*descriptor)
		element = element.Next()
		if held.of.inode == doomed.inode && held.obstructs {
			inTheWay = append(inTheWay, d.remove(held))
		}
	}
	d.mu.Unlock()
	closeAll(inTheWay...)
	return change()
}

// remove forgets a descriptor, which the caller must close. d.mu is held.
func (d *descriptors) remove(held *descriptor) (fd int) {
	held.timer.Stop()
	d.recent.Remove(held.element)
	held.element = nil
	if d.open[held.of] == held {
		delete(d.open, held.of)
	}
	return held.fd
}

// closeAll runs outside the lock, since closing can wait on a file server.
func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd) // read-only, so nothing can be lost
	}
}
