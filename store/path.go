package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
)

// WorkFolder is the directory in which zarrfs keeps its own files in a store: the
// markers of unfinished runs, write journals and their notices. The names of other
// working files begin with its name.
//
// A source neither lists it nor looks it up, so that no mount, server or copy shows
// it. Code that knows a key in it uses Fetch, Put and Delete, which reach it through
// every backend and wrapper. This is the only name about which Lookup and Fetch
// differ.
const WorkFolder = ".zarrfs"

// ValidName reports whether name can be one element of a key.
func ValidName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

// ValidKey reports whether every element of key is a valid name.
func ValidKey(key string) bool {
	for name := range strings.SplitSeq(key, "/") {
		if !ValidName(name) {
			return false
		}
	}
	return true
}

// Join joins two keys, either of which may be empty.
func Join(parent, child string) string {
	if parent == "" || child == "" {
		return parent + child
	}
	return parent + "/" + child
}

// NotFound returns [ErrNotFound] for key.
func NotFound(key string) error { return notFoundError(key) }

// notFoundError formats lazily, because sparse arrays miss far more than they hit.
type notFoundError string

func (e notFoundError) Error() string { return string(e) + ": " + ErrNotFound.Error() }
func (e notFoundError) Unwrap() error { return ErrNotFound }

// Required returns err as the failure of something that must exist: the result
// never matches [ErrNotFound].
func Required(err error) error {
	if errors.Is(err, ErrNotFound) {
		return errors.New(err.Error())
	}
	return err
}

// Resolve returns the node at key below dir, or dir for the empty key.
func Resolve(ctx context.Context, dir Dir, key string) (Node, error) {
	if key == "" {
		return dir, nil
	}
	var node Node = dir
	for name := range strings.SplitSeq(key, "/") {
		parent, ok := node.(Dir)
		if !ok || !ValidName(name) {
			return nil, NotFound(key)
		}
		var err error
		if node, err = parent.Lookup(ctx, name); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// ResolveDir is [Resolve] for a directory. A file at key counts as absent.
func ResolveDir(ctx context.Context, dir Dir, key string) (Dir, error) {
	node, err := Resolve(ctx, dir, key)
	if err != nil {
		return nil, err
	}
	if found, ok := node.(Dir); ok {
		return found, nil
	}
	return nil, NotFound(key)
}

// Walk yields the key of every file below dir, depth first. An error comes
// with the key of the directory that it concerns, and the walk can go on.
func Walk(ctx context.Context, dir Dir) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) { walk(ctx, dir, "", yield) }
}

func walk(ctx context.Context, dir Dir, prefix string, yield func(string, error) bool) bool {
	for entry, err := range dir.List(ctx) {
		if err != nil {
			return yield(prefix, err)
		}
		key, more := Join(prefix, entry.Name), false
		if !entry.IsDir {
			more = yield(key, nil)
		} else if child, err := ResolveDir(ctx, dir, entry.Name); err != nil {
			more = yield(key, fmt.Errorf("listed directory %s: %w", key, Required(err)))
		} else {
			more = walk(ctx, child, key, yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// FailedList returns a listing that ends at once with err.
func FailedList(err error) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { yield(Entry{}, err) }
}
