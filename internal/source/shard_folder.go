package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A shardFolder finds an array's split stores by a template.
type shardFolder struct {
	opener   *opener
	chain    []location.Location
	template layout.Template
	array    *baseArray
}

// folder opens the folder of the split stores. A missing folder is a failure and not
// an absent key, because every chunk would otherwise read as fill values.
func (s *shardFolder) folder(ctx context.Context) (store.Dir, error) {
	return cache.Fresh(ctx, s.opener.Cache, s, s.opener.TTL, func(ctx context.Context, _ store.Dir) (store.Dir, int64, error) {
		node, err := s.opener.find(ctx, s.template.Folder.AsFolder())
		if errors.Is(err, fs.ErrNotExist) && s.opener.Create != nil && s.template.Folder.IsURL() {
			node, err = s.opener.Create(string(s.template.Folder))
		}
		dir, ok := node.(store.Dir)
		if err == nil && !ok {
			err = fmt.Errorf("%s is a file", s.template.Folder)
		}
		if err != nil {
			return nil, 0, s.array.origin.Errorf("cannot open the folder of split stores: %w", err)
		}
		return dir, opened{}.cost(), nil
	})
}

func (s *shardFolder) key(index composite.Index) string {
	return s.template.Before + strings.Join(index, "/") + s.template.After
}

type shardKey struct {
	folder *shardFolder
	key    string
}

type openShard struct {
	opened
	prefixed, bare bool
}

func (s *shardFolder) Open(ctx context.Context, index composite.Index) (composite.Shard, error) {
	key := s.key(index)
	shard, err := cache.Fresh(ctx, s.opener.Cache, shardKey{s, key}, s.opener.TTL, func(ctx context.Context, previous openShard) (openShard, int64, error) {
		shard, err := s.load(ctx, key, previous.opened)
		return shard, shard.cost(), err
	})
	return composite.Shard{Dir: shard.dir, Prefixed: shard.prefixed, Bare: shard.bare}, err
}

func (s *shardFolder) load(ctx context.Context, key string, previous opened) (shard openShard, err error) {
	node, err := s.find(ctx, key, location.Location(key).IsZarr())
	if err != nil {
		return shard, err
	}
	v := newVisit(s.chain)
	v.knownPlain = true
	if shard.opened, err = s.opener.interpret(ctx, s.template.Folder.Join(key), node, previous, v); err != nil {
		return shard, store.Required(err)
	}
	shard.bare = s.opener.Create != nil && shard.version == "" && isEmpty(ctx, shard.dir)
	g, err := s.array.grid(ctx)
	if err == nil && g.Prefixed {
		shard.prefixed, err = hasOwnPrefix(ctx, shard.dir)
	}
	return shard, store.Required(err)
}

// find returns what is at key in the folder.
func (s *shardFolder) find(ctx context.Context, key string, wantDir bool) (store.Node, error) {
	folder, err := s.folder(ctx)
	if err != nil {
		return nil, err
	}
	at := s.template.Folder.Join(key)
	if key == "" || !at.IsURL() {
		return store.Resolve(ctx, folder, key)
	}
	// On a server without listings, a lookup may miss a directory that has no
	// metadata. Opening its URL does not.
	if wantDir {
		at = at.AsFolder()
	}
	node, err := s.opener.find(ctx, at)
	if errors.Is(err, fs.ErrNotExist) {
		err = store.NotFound(key)
	}
	return node, err
}

// hasOwnPrefix reports whether a split store is a v3 array of its own, whose
// keys start with "c" again. Taking it for the usual kind would lose every chunk.
func hasOwnPrefix(ctx context.Context, dir store.Dir) (bool, error) {
	for entry, err := range dir.List(ctx) {
		if errors.Is(err, store.ErrUnlistable) {
			break
		} else if err != nil || chunkname.Is(entry.Name) {
			return strings.HasPrefix(entry.Name, "c"), err
		}
	}
	_, text, err := store.ReadFile(ctx, dir, meta.V3Key, meta.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	node, _ := meta.ParseV3(text)
	return err == nil && (node.Array == nil || node.Array.Keys.Prefixed), err
}

func (s *shardFolder) List(ctx context.Context, leading composite.Index) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var key string
		if len(leading) > 0 {
			key = s.template.Before + strings.Join(leading, "/")
		}
		node, err := s.find(ctx, key, true)
		dir, ok := node.(store.Dir)
		if !ok {
			yield("", cmp.Or(err, store.NotFound(key)))
			return
		}
		for entry, err := range dir.List(ctx) {
			if next, ok := s.match(ctx, dir, len(leading), entry); (ok || err != nil) && !yield(next, err) {
				return
			}
		}
	}
}

// match returns the index that an entry of dir stands for at that depth.
func (s *shardFolder) match(ctx context.Context, dir store.Dir, depth int, entry store.Entry) (string, bool) {
	var before, after, deeper string
	last := depth == s.array.dims-1
	if depth == 0 {
		before = s.template.Before
	}
	if last {
		after, deeper, _ = strings.Cut(s.template.After, "/")
	}
	index, starts := strings.CutPrefix(entry.Name, before)
	index, ends := strings.CutSuffix(index, after)
	if !starts || !ends || !chunkname.IsIndex(index) {
		return "", false
	}
	if last && deeper == "" || !last && entry.IsDir {
		return index, true
	}
	// An entry that cannot be resolved, such as a broken link, is listed so that it is not
	// taken for absent.
	node, err := store.Resolve(ctx, dir, store.Join(entry.Name, deeper))
	_, isFile := node.(store.File)
	return index, !errors.Is(err, store.ErrNotFound) && (last || !isFile)
}
