// Package check reads every stored byte of a hierarchy, to find damage and to
// give each array a digest of its values.
package check

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	arraysAtOnce, objectsAtOnce = 4, 64
	// ttl is long, so that each shard is read in one version and not looked up again.
	ttl = 24 * time.Hour
)

// Options configure a check.
type Options struct {
	Cache *cache.Cache
	// Arrays are as for --array. None means the whole source.
	Arrays   []string
	Progress *progress.Bar
}

type checker struct {
	Options
	root      store.Dir
	selection *selection.Selection
	account   *cache.Account // of all arrays

	mu     sync.Mutex
	report Report
}

// Run checks the arrays in root. What is wrong with them is in the report; the
// error says that there was nothing to check, or that ctx ended.
func Run(ctx context.Context, root store.Dir, options Options) (*Report, error) {
	c := &checker{Options: options, root: root, account: options.Cache.NewAccount(), report: Report{Arrays: []Array{}, Problems: []Problem{}, Stray: []string{}}}
	request, err := selection.Parse(selection.Flags{Arrays: options.Arrays})
	if err == nil {
		c.selection, err = request.Resolve(ctx, selection.Source{Root: root})
	}
	if err != nil {
		return nil, err
	}
	if c.Progress != nil {
		defer c.measure(ctx)()
	}
	sawMetadata := false
	nodes := func(yield func(catalog.Found) bool) {
		for found := range c.nodes(ctx) {
			sawMetadata = sawMetadata || found.Key != ""
			if !yield(found) {
				return
			}
		}
	}
	if err := parallel.Each(ctx, arraysAtOnce, nodes, c.checkNode); err != nil {
		return nil, err
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if !sawMetadata && len(c.report.Problems) == 0 {
		return nil, errors.New("there is no Zarr array or group to check")
	}
	c.report.finish()
	return &c.report, nil
}

// nodes yields the directories to check, and reports those that fail.
func (c *checker) nodes(ctx context.Context) iter.Seq[catalog.Found] {
	walk := catalog.Walk
	if len(c.Arrays) > 0 {
		walk = c.selection.Walk
	}
	return func(yield func(catalog.Found) bool) {
		invalid := "" // the path of the last invalid node, with a slash at each end
		for found, err := range walk(ctx, c.root) {
			switch path := "/" + store.Join(found.Path, "."); {
			case errors.Is(err, store.ErrUnlistable):
				c.fail(found.Path, fmt.Errorf("%w; name each array with --array", err))
			case err != nil:
				c.fail(found.Path, err)
			case found.Invalid != nil:
				c.fail(store.Join(found.Path, found.Key), found.Invalid)
				invalid = strings.TrimSuffix(path, ".")
			case found.Key == "" && invalid != "" && strings.HasPrefix(path, invalid):
				// These may be the chunks of the invalid array, and so are not stray.
			case !yield(found):
				return
			}
		}
	}
}

func (c *checker) fail(key string, why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Problems = append(c.report.Problems, Problem{key, option.FlagText(why)})
}

// noteFile reports a file of the node at path as stray, unless it is metadata.
func (c *checker) noteFile(path, key string) {
	if meta.IsDocument(key) {
		return
	}
	if strings.HasSuffix("/"+store.Join(path, key), "/OME/METADATA.ome.xml") { // as bioformats2raw writes it
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Stray = append(c.report.Stray, store.Join(path, key))
}

func (c *checker) checkNode(ctx context.Context, found catalog.Found) error {
	if found.Array != nil {
		return c.checkArray(ctx, found)
	}
	for entry, err := range found.Dir.List(ctx) {
		if err == nil && !entry.IsDir { // the walk reports a listing that fails
			c.noteFile(found.Path, entry.Name)
		}
	}
	return nil
}

func (c *checker) checkArray(ctx context.Context, found catalog.Found) error {
	result := Array{Path: found.Path, Shape: found.Array.Shape, Type: found.Array.Type.String()}
	if array, err := engine.OpenNode(found.Dir, found.Node, engine.Options{Cache: c.Cache, Account: c.account, TTL: ttl}); err != nil {
		c.fail(store.Join(found.Path, found.Key), err)
	} else {
		a := &arrayCheck{checker: c, path: found.Path, array: array, digest: newDigest(found.Array, array.ChunkGrid())}
		if err := parallel.Each(ctx, objectsAtOnce, a.objects(ctx, found), a.checkObject); err != nil {
			return err
		}
		result.Chunks = a.chunks.Load()
		if !a.failed.Load() {
			result.Digest = a.digest.String()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Arrays = append(c.report.Arrays, result)
	return nil
}

// storedKeys is [catalog.StoredKeys], or every key of the grid where nothing
// can be listed.
func storedKeys(ctx context.Context, found catalog.Found) iter.Seq2[catalog.Stored, error] {
	return func(yield func(catalog.Stored, error) bool) {
		for stored, err := range catalog.StoredKeys(ctx, found.Dir, found.Array) {
			if errors.Is(err, store.ErrUnlistable) && stored.Key == "" {
				for index := range found.Array.Grid().Indices().Points() {
					if !yield(catalog.Stored{Key: found.Array.Keys.Format(index), Index: append([]int64{}, index...)}, nil) {
						return
					}
				}
			} else if !yield(stored, err) {
				return
			}
		}
	}
}

// measure lists the arrays a second time, in the background, to give the progress bar
// its total. It returns a function that stops the listing.
func (c *checker) measure(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var counting sync.WaitGroup
	counting.Go(func() {
		_ = parallel.Safely(func() error { // errors are ignored here, since the check itself reports them
			var total int64
			for found, err := range c.selection.Walk(ctx, c.root) {
				if err != nil || found.Array == nil {
					continue
				}
				for stored := range storedKeys(ctx, found) {
					if ctx.Err() != nil {
						return ctx.Err()
					} else if stored.Index != nil {
						total += weight(found.Array, found.Array.Grid().Clipped(stored.Index))
					}
				}
			}
			c.Progress.SetTotal(total)
			return nil
		})
	})
	return func() {
		cancel()
		counting.Wait()
	}
}

// weight returns the size in bytes of a box of an array, for the progress bar.
func weight(array *meta.Array, box grid.Box) int64 {
	return box.Len() * int64(max(array.Type.Size, 1))
}
