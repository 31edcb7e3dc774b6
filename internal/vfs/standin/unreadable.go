package standin

import (
	"context"
	"crypto/rand"

	"github.com/zarrfs/zarrfs/store"
)

// Unreadable returns a file that exists, and whose reads fail with cause. Its
// version is new, so that the next lookup tries again. Size is 0 if unknown.
func Unreadable(ctx context.Context, size int64, cause error) (store.Node, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// The kernel would not ask for the bytes of an empty file.
	info := store.Info{Size: max(size, 1), Version: "failed:" + rand.Text()}
	return &unreadable{info, store.Required(cause)}, nil
}

type unreadable struct {
	info  store.Info
	cause error
}

func (f *unreadable) Info() store.Info { return f.info }

func (f *unreadable) ReadAt(context.Context, []byte, int64) (int, error) { return 0, f.cause }
