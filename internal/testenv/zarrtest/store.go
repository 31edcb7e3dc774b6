package zarrtest

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// A Store is a store in memory that counts requests as an object store would
// see them. Like one, it serves only the current version of a key.
type Store struct {
	store.Dir
	Requests, Bytes atomic.Int64
	// Before, if set, runs before each request and can fail it.
	Before func(key string) error
}

// NewStore returns a store that holds files.
func NewStore(files map[string][]byte) *Store { return &Store{Dir: memory.New(files)} }

// Write stores files, and removes those whose content is nil.
func (s *Store) Write(t testing.TB, files map[string][]byte) {
	t.Helper()
	for key, data := range files {
		var err error
		if data == nil {
			err = store.Delete(t.Context(), s.Dir, key, store.Condition{})
		} else {
			err = store.Put(t.Context(), s.Dir, key, store.Condition{}, func(w io.Writer) error {
				_, err := w.Write(data)
				return err
			})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Lookup implements [store.Dir].
func (s *Store) Lookup(ctx context.Context, name string) (store.Node, error) {
	return directory{s.Dir, s, ""}.Lookup(ctx, name)
}

// Fetch implements [store.Fetcher].
func (s *Store) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	if err := s.request(key); err != nil {
		return nil, nil, err
	}
	file, data, err := store.Fetch(ctx, s.Dir, key, r)
	if err != nil {
		return nil, nil, err
	}
	s.Bytes.Add(int64(len(data)))
	return &countedFile{file, s, key}, data, nil
}

func (s *Store) request(key string) error {
	s.Requests.Add(1)
	if s.Before != nil {
		return s.Before(key)
	}
	return nil
}

type directory struct {
	store.Dir
	top *Store
	key string
}

func (d directory) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	switch node := node.(type) {
	case store.Dir:
		return directory{node, d.top, store.Join(d.key, name)}, err
	case store.File:
		return &countedFile{node, d.top, store.Join(d.key, name)}, err
	}
	return nil, err
}

func (d directory) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return d.top.Fetch(ctx, store.Join(d.key, key), r)
}

type countedFile struct {
	store.File
	top *Store
	key string
}

func (f *countedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	if err := f.top.request(f.key); err != nil {
		return 0, err
	}
	if now, err := store.Stat(ctx, f.top.Dir, f.key); err != nil || now.Info().Version != f.Info().Version {
		return 0, store.ErrChanged
	}
	f.top.Bytes.Add(int64(len(p)))
	return f.File.ReadAt(ctx, p, off)
}
