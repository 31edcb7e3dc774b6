package vfs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// AccessBelow returns who may read everything in dir, and in whatever that is made
// from. It looks at each local file until it finds a private one. What it cannot
// examine counts as private.
func AccessBelow(ctx context.Context, dir store.Dir) (store.Access, error) {
	survey := &accessSurvey{origins: map[*store.Dir]bool{}}
	survey.visit(ctx, dir)
	return survey.access, ctx.Err()
}

// ResolveWithAccess is [store.Resolve] that also returns who may read dir, the node and every
// directory between them. With an error, that covers as much of key as was found.
func ResolveWithAccess(ctx context.Context, dir store.Dir, key string) (node store.Node, access store.Access, err error) {
	node, access = dir, dir.Info().Access
	for name := range strings.SplitSeq(key, "/") {
		parent, isDir := node.(store.Dir)
		if !isDir {
			return nil, access, store.NotFound(key)
		}
		if node, err = parent.Lookup(ctx, name); err != nil {
			return nil, access, err
		}
		access = access.Intersect(node.Info().Access)
	}
	return node, access, nil
}

type accessSurvey struct {
	access  store.Access
	origins map[*store.Dir]bool // those that have been visited
}

// visit reports whether dir holds computed chunks. Those may be countless, and
// have no permissions of their own.
func (s *accessSurvey) visit(ctx context.Context, dir store.Dir) (computed bool) {
	info := dir.Info()
	s.access = s.access.Intersect(info.Access)
	if info.MadeFrom != nil && !s.origins[info.MadeFrom] {
		s.origins[info.MadeFrom] = true
		s.visit(ctx, *info.MadeFrom)
	}
	for entry, err := range dir.List(ctx) {
		if s.access.Readers == store.OwnerOnly || ctx.Err() != nil {
			break
		}
		if errors.Is(err, store.ErrUnlistable) || isOnServer(ctx, dir, cmp.Or(entry.Name, store.WorkFolder)) {
			continue
		}
		if err != nil {
			s.access = store.Access{Readers: store.OwnerOnly}
			break
		}
		isChunk := chunkname.Is(entry.Name)
		if s.visitChild(ctx, dir, entry.Name) && isChunk {
			return true
		}
	}
	return false
}

func (s *accessSurvey) visitChild(ctx context.Context, dir store.Dir, name string) (computed bool) {
	node, err := dir.Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return false
	}
	if err != nil {
		s.access = store.Access{Readers: store.OwnerOnly}
		return false
	}
	if child, isDir := node.(store.Dir); isDir {
		// The name of a group or an array may look like a chunk's, but it has metadata.
		return s.visit(ctx, child) && !hasMetadata(ctx, child)
	}
	s.access = s.access.Intersect(node.Info().Access)
	return node.Info().Computed
}

func hasMetadata(ctx context.Context, dir store.Dir) bool {
	return slices.ContainsFunc(meta.DocumentKeys(), func(name string) bool {
		_, err := dir.Lookup(ctx, name)
		return err == nil
	})
}

func isOnServer(ctx context.Context, dir store.Dir, name string) bool {
	owner, _, err := Owner(ctx, dir, name)
	_, isBucket := owner.(Bucket)
	return isBucket && err == nil
}

// A Restricter is a store whose directories have permissions, which new files inherit.
type Restricter interface {
	// RestrictDir makes the directory at key unless it exists, and closes it to
	// those whom access shuts out.
	RestrictDir(ctx context.Context, key string, access store.Access) error
}

// RestricterFor follows routers to the store that owns key. It returns nil if that
// has no permissions.
func RestricterFor(ctx context.Context, dir store.Dir, key string) (_ Restricter, inner string, err error) {
	dir, key, err = Owner(ctx, dir, key)
	restricter, _ := dir.(Restricter)
	return restricter, key, err
}
