package objects

import (
	"context"
	"net/http"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
)

// The index of a shard and the directory of a zip are at the end of a file, and a
// suffix range ("bytes=-N") gets them without knowing its size. Azure and some web
// servers lack such ranges: they refuse one, or send the whole object. There, one
// request learns the size, and a second asks for the end by its offset.

// firstByte is what to ask for to learn a version and its size. HTTP has no empty
// range, and signed URLs allow no HEAD.
var firstByte = store.Range{Length: 1}

// site returns the scheme and host of the bucket's URL.
func (b *Bucket) site() string {
	site, _, _ := location.Location(b.name).Split()
	return site
}

// AvoidSuffixRanges says that the server has none, which saves finding that out.
func (b *Bucket) AvoidSuffixRanges() { b.session.noSuffixRanges.Store(b.site(), true) }

// openSuffix is [Bucket.open] for the end of an object.
func (b *Bucket) openSuffix(ctx context.Context, key string, r store.Range) (*Response, extent, error) {
	if _, avoided := b.session.noSuffixRanges.Load(b.site()); avoided {
		return b.open(ctx, key, firstByte)
	}
	response, e, err := b.get(ctx, key, r, "")
	if err == nil {
		if offset, _ := r.Clip(e.size); e.start == offset {
			return response, e, nil
		}
		_ = response.Body.Close() // this ends the download
	} else if !refusesSuffix(err) {
		return nil, extent{}, err
	}
	response, e, err = b.open(ctx, key, firstByte)
	// Any server may refuse a range of an object that is empty, or that it inflates.
	if err == nil && e.size > 0 {
		b.AvoidSuffixRanges()
	}
	return response, e, err
}

// refusesSuffix is [refusesRange], and also takes a 400 whose code the client does not know.
func refusesSuffix(err error) bool {
	status := StatusOf(err)
	return refusesRange(err) || status.Status == http.StatusBadRequest && !status.Denied && !IsTransient(err)
}
