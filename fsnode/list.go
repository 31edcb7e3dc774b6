package fsnode

import (
	"context"
	"errors"
	"iter"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/store"
)

// A listing is an open directory. An entry's offset is its position in the
// stream, so seeking backwards lists again from the start.
type listing struct {
	mu     sync.Mutex                        // guards the fields below
	next   func() (store.Entry, error, bool) // nil until the stream starts
	stop   func()
	cancel context.CancelFunc
	err    error
	// window holds the entries from position first on. The kernel asks again
	// for those of the last reply that did not fit the client's buffer.
	window []store.Entry
	first  uint64
}

func (fs *rawFS) OpenDir(_ <-chan struct{}, _ *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	fs.counts.listings.Add(1)
	out.Fh = fs.listings.add(&listing{})
	return fuse.OK
}

func (fs *rawFS) ReleaseDir(input *fuse.ReleaseIn) { fs.listings.remove(input.Fh).close() }

func (fs *rawFS) ReadDir(cancel <-chan struct{}, input *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ctx := newRequest(cancel, &input.InHeader)
	defer ctx.finish()
	in, node := fs.inodes.get(input.NodeId)
	l := fs.listings.get(input.Fh)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil || input.Offset == 0 || input.Offset < l.first {
		l.start(node.(store.Dir))
	}
	defer context.AfterFunc(ctx, l.cancel)()

	l.skipTo(input.Offset)
	position := input.Offset
	for entry, ok := l.at(position); ok; entry, ok = l.at(position) {
		if !out.AddDirEntry(fs.dirEntry(in, entry)) {
			break
		}
		position++
	}
	err := l.err
	if err == nil && ctx.Err() == nil || errors.Is(err, store.ErrNotFound) { // a removed directory is empty
		return fuse.OK
	}
	if position > input.Offset && ctx.Err() == nil {
		return fuse.OK // the error comes with the next call
	}
	l.reset()
	return fs.failure(ctx, "listing", in.place, err)
}

func (fs *rawFS) dirEntry(dir *inode, entry store.Entry) fuse.DirEntry {
	out := fuse.DirEntry{Name: entry.Name, Mode: syscall.S_IFREG, Ino: dir.number}
	if entry.IsDir {
		out.Mode = syscall.S_IFDIR
	}
	if store.ValidName(entry.Name) {
		out.Ino = fs.inodes.numberAt(place{dir, entry.Name})
	} else if entry.Name == ".." && dir.parent != nil {
		out.Ino = dir.parent.number
	}
	return out
}

// start begins a stream, under a context of its own since it outlives the call.
func (l *listing) start(dir store.Dir) {
	l.reset()
	var ctx context.Context
	ctx, l.cancel = context.WithCancel(context.Background())
	l.next, l.stop = iter.Pull2(dir.List(ctx))
	l.window = []store.Entry{{Name: ".", IsDir: true}, {Name: "..", IsDir: true}}
}

// at returns the entry at a position in or just past the window.
func (l *listing) at(position uint64) (store.Entry, bool) {
	// A longer name would make the kernel reject the whole reply.
	const maxName = 1024
	for position-l.first >= uint64(len(l.window)) {
		if l.err != nil {
			return store.Entry{}, false
		}
		entry, err, ok := l.next()
		l.err = err
		if !ok || err != nil {
			return store.Entry{}, false
		}
		if len(entry.Name) <= maxName {
			l.window = append(l.window, entry)
		}
	}
	return l.window[position-l.first], true
}

// skipTo drops the entries before a position.
func (l *listing) skipTo(position uint64) {
	for l.first < position {
		if _, ok := l.at(l.first); !ok {
			return
		}
		l.window, l.first = l.window[1:], l.first+1
	}
}

func (l *listing) reset() {
	if l.next != nil {
		l.cancel()
		l.stop()
	}
	l.next, l.err, l.window, l.first = nil, nil, nil, 0
}

func (l *listing) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reset()
}
