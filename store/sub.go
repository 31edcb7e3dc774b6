package store

import (
	"context"
	"errors"
	"io"
	"iter"
)

// Sub returns the directory at key below dir without looking for it, which
// saves a remote store its requests. While there is none, it is empty.
func Sub(dir Dir, key string) Dir {
	if key == "" {
		return dir
	}
	if outer, ok := dir.(*subDir); ok {
		return &subDir{outer.root, Join(outer.key, key)}
	}
	return &subDir{dir, key}
}

// A subDir forwards by hand, since package vfs imports this one.
type subDir struct {
	root Dir
	key  string
}

func (s *subDir) Info() Info { return s.root.Info() }

func (s *subDir) Lookup(ctx context.Context, name string) (Node, error) {
	if !ValidName(name) {
		return nil, NotFound(name)
	}
	return Resolve(ctx, s.root, Join(s.key, name))
}

func (s *subDir) List(ctx context.Context) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		switch dir, err := ResolveDir(ctx, s.root, s.key); {
		case err == nil:
			dir.List(ctx)(yield)
		case !errors.Is(err, ErrNotFound):
			yield(Entry{}, err)
		}
	}
}

func (s *subDir) Fetch(ctx context.Context, key string, r Range) (File, []byte, error) {
	return fetchOnce(ctx, s.root, Join(s.key, key), r)
}

func (s *subDir) Describe(ctx context.Context) (Description, error) {
	dir, err := ResolveDir(ctx, s.root, s.key)
	if errors.Is(err, ErrNotFound) {
		return Description{}, nil
	}
	if err != nil {
		return Description{}, err
	}
	return Describe(ctx, dir)
}

func (s *subDir) Put(ctx context.Context, key string, c Condition, write func(io.Writer) error) error {
	return Put(ctx, s.root, Join(s.key, key), c, write)
}

func (s *subDir) Delete(ctx context.Context, key string, c Condition) error {
	return Delete(ctx, s.root, Join(s.key, key), c)
}

func (s *subDir) Route(_ context.Context, key string) (Dir, string, error) {
	return s.root, Join(s.key, key), nil
}
