// Package vfs is the part of the tree's contract that other modules do not see.
//
// Package store defines a [store.Dir] and its optional abilities. This package adds:
//
//   - [Forward], which a wrapper embeds so that it loses none of those abilities;
//   - [Router], by which a writer finds the backend behind any number of wrappers;
//   - [MutableDir] and [MutableFile], the nodes of a tree that is mounted for writing.
package vfs

import (
	"context"
	"io"

	"github.com/zarrfs/zarrfs/store"
)

// Abilities is everything that a directory can offer beyond [store.Dir]. A struct
// that embeds a plain store.Dir hides all of it, with no error to show for it.
type Abilities interface {
	store.Dir
	store.Fetcher
	store.Describer
	store.Writer
	Router
}

// Forward passes every call on to Dir. A wrapper embeds it, and overrides only
// what it changes. Its test calls storetest.RunWrapper.
//
// A wrapper that hides or replaces files must override both Lookup and Fetch. One
// that refuses writes must override Put, Delete and Route.
type Forward struct {
	store.Dir
}

var _ Abilities = Forward{}

// Fetch implements [store.Fetcher].
func (f Forward) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, f.Dir, key, r)
}

// Describe implements [store.Describer].
func (f Forward) Describe(ctx context.Context) (store.Description, error) {
	return store.Describe(ctx, f.Dir)
}

// Put implements [store.Writer].
func (f Forward) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	return store.Put(ctx, f.Dir, key, c, write)
}

// Delete implements [store.Writer].
func (f Forward) Delete(ctx context.Context, key string, c store.Condition) error {
	return store.Delete(ctx, f.Dir, key, c)
}

// Route implements [Router].
func (f Forward) Route(_ context.Context, key string) (store.Dir, string, error) {
	return f.Dir, key, nil
}
