package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
)

// access records what the credentials have been seen to allow. It helps to tell a 403
// that stands for an absent key from a real refusal.
type access struct {
	listed atomic.Bool
	// first and latest are the first and the latest key that were read successfully.
	first, latest atomic.Pointer[string]
}

func (a *access) noteRead(key string) {
	a.first.CompareAndSwap(nil, &key)
	a.latest.Store(&key)
}

// classify returns [store.ErrNotFound] if err means that key is absent, and otherwise
// err, perhaps with advice. It is for requests that name no version.
func (b *Bucket) classify(ctx context.Context, key string, err error) error {
	status := StatusOf(err)
	optedIn := slices.Contains(b.session.AbsentStatus, status.Status)
	switch {
	case status.Unrelated, status.Denied, IsTransient(err):
		return err
	case status.Missing:
		return store.NotFound(b.url(key))
	case optedIn && errors.Is(err, fs.ErrPermission):
		if err := b.checkAccess(ctx, key); err != nil {
			return err
		}
		return store.NotFound(b.url(key))
	case optedIn:
		return store.NotFound(b.url(key))
	case status.Status != http.StatusForbidden:
		return err
	case b.access.listed.Load() || b.access.first.Load() != nil:
		return option.Errorf("%w (check the credentials; if this is how the server reports absent keys, pass --absent-status 403)", err)
	}
	return fmt.Errorf("%w (check the URL and the credentials)", err)
}

// checkAccess returns an error if the keys that were read before, other than
// refused, are refused now too. Then the credentials have expired or been
// revoked, and a refusal no longer says that a key is absent.
func (b *Bucket) checkAccess(ctx context.Context, refused string) error {
	var failure error
	for _, known := range []*string{b.access.first.Load(), b.access.latest.Load()} {
		if known == nil || *known == refused {
			continue
		}
		response, err := b.client.Get(ctx, *known, "bytes=0-0", "")
		if err == nil {
			Discard(response.Response)
			return nil
		}
		if status := StatusOf(err); status.Missing || status.Status == http.StatusRequestedRangeNotSatisfiable {
			return nil
		}
		failure = fmt.Errorf("%w (%s can no longer be read either; check the credentials)", err, b.url(*known))
	}
	return failure
}
