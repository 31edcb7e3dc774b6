package vfs

import (
	"context"
	"fmt"
	"io"

	"github.com/zarrfs/zarrfs/store"
)

// A Router is a [store.Dir] that leaves the writing of its keys to others. Writers
// follow routers to reach what only a backend has: see [DirWriter] and [Bucket].
type Router interface {
	// Route returns the directory that owns key, and what that calls it. The
	// directory is nil if nothing is stored for key yet. Route fails with
	// [store.ErrReadOnly] for a key that may not be written.
	Route(ctx context.Context, key string) (store.Dir, string, error)
}

// ErrGenerated is how Route refuses the keys of an array that is made in this process.
var ErrGenerated = fmt.Errorf("it belongs to a generated array: %w", store.ErrReadOnly)

// Generated is embedded in a directory that has only generated arrays, and refuses all writes.
type Generated struct {
	// Path is the directory's, from the top of its tree.
	Path string
}

// Route implements [Router].
func (g Generated) Route(_ context.Context, key string) (store.Dir, string, error) {
	return nil, "", g.refuse(key)
}

// Put implements [store.Writer].
func (g Generated) Put(_ context.Context, key string, _ store.Condition, _ func(io.Writer) error) error {
	return g.refuse(key)
}

// Delete implements [store.Writer].
func (g Generated) Delete(_ context.Context, key string, _ store.Condition) error {
	return g.refuse(key)
}

func (g Generated) refuse(key string) error {
	return fmt.Errorf("%s: %w", store.Join(g.Path, key), ErrGenerated)
}

// Routed is [Forward] for a wrapper with a Route of its own, which Put and Delete
// then follow.
type Routed struct {
	Forward
	// Router is the wrapper itself.
	Router Router
}

// Put implements [store.Writer].
func (r Routed) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	dir, inner, err := r.routeFile(ctx, key)
	if err != nil {
		return err
	}
	return store.Put(ctx, dir, inner, c, write)
}

// Delete implements [store.Writer].
func (r Routed) Delete(ctx context.Context, key string, c store.Condition) error {
	dir, inner, err := r.routeFile(ctx, key)
	if err != nil {
		return err
	}
	return store.Delete(ctx, dir, inner, c)
}

func (r Routed) routeFile(ctx context.Context, key string) (store.Dir, string, error) {
	dir, inner, err := r.Router.Route(ctx, key)
	if err == nil && inner == "" {
		err = fmt.Errorf("cannot change %s: a mount needs it to be a directory", key)
	}
	return dir, inner, err
}

// Owner follows routers to the backend that owns key, and returns what that calls
// it. The backend is nil if nothing is stored for key yet.
func Owner(ctx context.Context, dir store.Dir, key string) (_ store.Dir, inner string, err error) {
	for {
		router, ok := dir.(Router)
		if !ok {
			return dir, key, nil
		}
		if dir, key, err = router.Route(ctx, key); err != nil {
			return nil, "", err
		}
	}
}

// A WriteChecker is a [store.Writer] that does not take writes to every key.
type WriteChecker interface {
	// CheckWritable returns the error that a write to key is sure to meet, if it
	// knows of one. It changes nothing, and makes no request to a server.
	CheckWritable(ctx context.Context, key string) error
}

// CheckWritable asks the backend that owns key whether it takes writes there. The
// usual refusal is [store.ErrReadOnly].
func CheckWritable(ctx context.Context, dir store.Dir, key string) error {
	backend, inner, err := Owner(ctx, dir, key)
	if err != nil {
		return err
	}
	switch backend := backend.(type) {
	case WriteChecker:
		return backend.CheckWritable(ctx, inner)
	case store.Writer, nil: // a store that is yet to come is made by its first write
		return nil
	}
	return fmt.Errorf("%s: %w", key, store.ErrReadOnly)
}
