package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

// ErrNoIndex is how [Client.List] says that a server which has real directories
// has none at the prefix.
var ErrNoIndex = fmt.Errorf("no index page: %w", store.ErrUnlistable)

func prefixOf(key string) string {
	if key == "" {
		return ""
	}
	return key + "/"
}

func (b *Bucket) pages(ctx context.Context, key string, limit int) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for token := ""; ; {
			var page Page
			err := b.retry(ctx, key, func() (err error) {
				page, err = b.client.List(ctx, prefixOf(key), token, limit)
				if err == nil && page.Next != "" && page.Next == token {
					return errors.New("the server sends the same page of the listing over and over")
				}
				return err
			})
			if errors.Is(err, fs.ErrPermission) && !StatusOf(err).Unrelated && token == "" {
				err = fmt.Errorf("%w: %w", store.ErrUnlistable, err)
			}
			if err == nil {
				b.access.listed.Store(true)
			}
			if !yield(page, b.count(ctx, err)) || err != nil || page.Next == "" {
				return
			}
			token = page.Next
		}
	}
}

// List implements [store.Dir]. It leaves out keys that cannot be file names.
func (d *Dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		// A server may go back in its order after entries have been given out. The
		// first names are remembered, so that these still come only once.
		const remembered = 1 << 16
		emitted := map[string]bool{}
		names := uniqueNames{emit: func(entry store.Entry) bool {
			if emitted[entry.Name] {
				return true
			}
			if len(emitted) < remembered {
				emitted[entry.Name] = true
			}
			if entry.IsDir {
				d.bucket.sawDir(store.Join(d.key, entry.Name))
			}
			return yield(entry, nil)
		}}
		for items, err := range sortedItems(d.bucket.pages(ctx, d.key, 0)) {
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, item := range items {
				var below bool
				item.Key, below = strings.CutPrefix(item.Key, prefixOf(d.key))
				if below && store.ValidName(strings.TrimSuffix(item.Key, "/")) && !names.add(item) {
					return
				}
			}
		}
		names.settle("")
	}
}

// sortedItems returns the items of pages in the order of their keys. They are
// streamed while the server keeps that order. Once it is seen not to, as in
// Amazon's directory buckets, all the rest is read and then sorted.
func sortedItems(pages iter.Seq2[Page, error]) iter.Seq2[[]Item, error] {
	// A server's order is not judged by fewer items than a usual page has.
	const minBatch = 1000
	return func(yield func([]Item, error) bool) {
		var batch []Item
		inOrder, highest := true, ""
		for page, err := range pages {
			if err != nil {
				// The links of a web page that is no whole index come before such an error.
				if yield(sorted(batch), nil) {
					yield(nil, err)
				}
				return
			}
			inOrder = inOrder && follows(page.Items, highest)
			for _, item := range page.Items {
				highest = max(highest, item.Key)
			}
			batch = append(batch, page.Items...)
			if page.Next != "" && (!inOrder || len(batch) < minBatch) {
				continue
			}
			if !yield(sorted(batch), nil) {
				return
			}
			batch = nil
		}
	}
}

// sorted returns the items in the order of their keys, each once.
func sorted(items []Item) []Item {
	slices.SortFunc(items, func(a, b Item) int { return strings.Compare(a.Key, b.Key) })
	return slices.Compact(items)
}

// follows reports whether a page continues a sorted listing that has reached key.
// Objects and prefixes are checked separately, because servers list them apart.
func follows(items []Item, key string) bool {
	object, prefix := key, key
	for _, item := range items {
		previous := &object
		if strings.HasSuffix(item.Key, "/") {
			previous = &prefix
		}
		if item.Key < *previous {
			return false
		}
		*previous = item.Key
	}
	return true
}

// uniqueNames lets through one entry where an object "a" and a prefix "a/" both
// exist: the object, unless it is empty, just as [Bucket.Find] decides.
type uniqueNames struct {
	emit func(store.Entry) bool
	// open holds the objects for which a prefix of the same name may still come. Each
	// one's key is a prefix of the next one's, so there are few.
	open []Item
}

func (u *uniqueNames) add(item Item) bool {
	if !u.settle(item.Key) {
		return false
	}
	name, isDir := strings.CutSuffix(item.Key, "/")
	if !isDir {
		u.open = append(u.open, item)
		return item.Empty || u.emit(store.Entry{Name: name})
	}
	if last := len(u.open) - 1; last >= 0 && u.open[last].Key == name {
		twin := u.open[last]
		u.open = u.open[:last]
		if !twin.Empty {
			return true
		}
	}
	return u.emit(store.Entry{Name: name, IsDir: true})
}

// settle drops the open objects whose prefix would have come before key, and emits the
// empty ones, which were held back. It returns false if emit does.
func (u *uniqueNames) settle(key string) bool {
	for last := len(u.open) - 1; last >= 0; last-- {
		object := u.open[last]
		if strings.HasPrefix(key, object.Key) && key <= object.Key+"/" {
			break
		}
		u.open = u.open[:last]
		if object.Empty && !u.emit(store.Entry{Name: object.Key}) {
			return false
		}
	}
	return true
}
