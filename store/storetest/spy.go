package storetest

import (
	"context"
	"io"
	"sync"

	"github.com/zarrfs/zarrfs/store"
)

// A spyDir is a backend with every ability, which notes the calls that reach it.
type spyDir struct {
	store.Dir
	key string
	log *spyLog
}

// A spyLog is a set of calls, each a method and a key from the top.
type spyLog struct{ calls sync.Map }

func (l *spyLog) add(method, key string) { l.calls.Store([2]string{method, key}, true) }

func (l *spyLog) saw(method, key string) bool {
	_, seen := l.calls.Load([2]string{method, key})
	return seen
}

func (d *spyDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	switch node := node.(type) {
	case store.Dir:
		return &spyDir{Dir: node, key: store.Join(d.key, name), log: d.log}, nil
	case store.File:
		return spyFile{node}, nil
	}
	return nil, err
}

func (d *spyDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	d.log.add("Fetch", store.Join(d.key, key))
	file, data, err := store.Fetch(ctx, d.Dir, key, r)
	if err != nil {
		return nil, nil, err
	}
	return spyFile{file}, data, nil
}

func noteAt(key string) string { return "This is the note of /" + key + "." }

func (d *spyDir) Describe(context.Context) (store.Description, error) {
	return store.Description{Notes: []string{noteAt(d.key)}}, nil
}

func (d *spyDir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	d.log.add("Put", store.Join(d.key, key))
	return store.Put(ctx, d.Dir, key, c, func(w io.Writer) error {
		return write(spyWriter{w, store.Join(d.key, key), d.log})
	})
}

func (d *spyDir) Delete(ctx context.Context, key string, c store.Condition) error {
	d.log.add("Delete", store.Join(d.key, key))
	return store.Delete(ctx, d.Dir, key, c)
}

type spyFile struct{ store.File }

func (f spyFile) Info() store.Info { return withFacts(f.File.Info()) }

type spyWriter struct {
	io.Writer
	key string
	log *spyLog
}

func (w spyWriter) ExpectSize(int64) { w.log.add("ExpectSize", w.key) }
