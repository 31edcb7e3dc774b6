package objects

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"

	"github.com/zarrfs/zarrfs/store"
)

// WriteIDName is the name of the user metadata that holds a [Write.ID].
const WriteIDName = "zarrfs-write"

// A Write describes one change to a key.
type Write struct {
	Key string
	// Absent requires that there is no object, and Tag that it has this tag.
	Absent bool
	Tag    string
	// ID is stored with the object, to recognise it if the answer gets lost.
	ID string
}

func (w Write) conditional() bool { return w.Absent || w.Tag != "" }

// holds reports whether the condition is met by an object, which is nil if absent.
func (w Write) holds(current *Stamp) bool {
	if current == nil {
		return w.Tag == ""
	}
	return !w.Absent && (w.Tag == "" || strong(current.Tag) == w.Tag)
}

// A Stamp says which version an object is in, and which [Write] made it.
type Stamp struct{ Tag, WriteID string }

// A WriteClient is a [Client] that can change keys.
type WriteClient interface {
	Limits() Limits
	Stamp(ctx context.Context, key string) (Stamp, error)
	Put(ctx context.Context, w Write, body *io.SectionReader) error
	Begin(ctx context.Context, w Write) (Upload, error)
	Delete(ctx context.Context, w Write) error
}

// A KeyChecker is a [WriteClient] whose service takes some keys for others.
type KeyChecker interface {
	// CheckKey fails if a write or a delete of key would change another key.
	CheckKey(key string) error
}

// CheckWritable implements [vfs.WriteChecker].
func (d *Dir) CheckWritable(_ context.Context, key string) error {
	key = store.Join(d.key, key)
	if d.bucket.writer == nil {
		return fmt.Errorf("%s: %w", d.bucket.url(key), store.ErrReadOnly)
	}
	if checker, ok := d.bucket.writer.(KeyChecker); ok {
		if err := checker.CheckKey(key); err != nil {
			return fmt.Errorf("%s: %w", d.bucket.url(key), err)
		}
	}
	return nil
}

// prepare turns a condition on a version into one on the server's tag.
func (d *Dir) prepare(ctx context.Context, key string, c store.Condition) (WriteClient, Write, error) {
	b := d.bucket
	w := Write{Key: store.Join(d.key, key), Absent: c.Absent, ID: rand.Text()}
	if err := d.CheckWritable(ctx, key); err != nil {
		return nil, w, err
	}
	if c.Version != "" {
		tag, isOurs := b.tagOf(w.Key, c.Version)
		if !isOurs || c.Absent {
			return nil, w, fmt.Errorf("%s: %w", b.url(w.Key), store.ErrConflict)
		}
		w.Tag = tag
	}
	return b.writer, w, nil
}

// Put implements [store.Writer].
func (d *Dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	client, w, err := d.prepare(ctx, key, c)
	if err != nil {
		return err
	}
	if err := d.bucket.checkEnforced(ctx, w); err != nil {
		return d.bucket.count(ctx, err)
	}
	s := newStream(ctx, d.bucket, client, w)
	defer s.close()
	if err := write(s); err != nil {
		return err
	}
	return d.bucket.count(ctx, s.finish())
}

// checkEnforced refuses a put whose condition the server would ignore, unless the
// options allow that. A condition on a tag runs the probe even then, to learn whether
// the tag is sent with quotes.
func (b *Bucket) checkEnforced(ctx context.Context, w Write) error {
	allowed := b.session.AllowUnenforcedConditions
	if !w.conditional() || allowed && w.Tag == "" {
		return nil
	}
	puts, err := b.supportFor(ctx, putRequest, w.Key)
	if err != nil || puts.enforced || allowed {
		return err
	}
	return fmt.Errorf("%s: %w: the server ignores conditional writes, so this one could undo another writer's; write without a condition",
		b.url(w.Key), errors.ErrUnsupported)
}

// peek returns the stamp of the object at key, or nil if there is none.
func (b *Bucket) peek(ctx context.Context, key string) (*Stamp, error) {
	stamp, err := b.writer.Stamp(ctx, key)
	if err == nil {
		return &stamp, nil
	}
	if err = b.classify(ctx, key, err); errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

// errRightTagRefused does not match [store.ErrConflict], because a caller that writes
// again after a conflict would then loop for ever.
var errRightTagRefused = errors.New("the server refuses a conditional write although the object is unchanged")

// commit retries send, the request that makes a write visible. With check, the
// condition is checked here before each attempt.
//
// An attempt that seemed to fail may have been applied, even after the next one began,
// which then fails on the condition. So commit compares the object's write ID with its
// own before it reports a conflict.
func (b *Bucket) commit(ctx context.Context, w Write, check bool, send func() error) error {
	mayHaveLanded := false
	return b.retry(ctx, w.Key, func() error {
		var before *Stamp
		if mayHaveLanded || check {
			var err error
			// Credentials that may not read can still create an object.
			switch before, err = b.peek(ctx, w.Key); {
			case err != nil && (w.Tag != "" || IsTransient(err)):
				return err
			case before != nil && before.WriteID == w.ID:
				return nil
			case check && !w.holds(before):
				return store.ErrConflict
			}
		}
		err := send()
		if err == nil || IsTransient(err) {
			mayHaveLanded = true
			return err
		}
		tagRefused := check && w.Tag != "" && StatusOf(err).Status == http.StatusPreconditionFailed
		if !mayHaveLanded && !tagRefused {
			return asConflict(w, err)
		}
		switch after, peekErr := b.peek(ctx, w.Key); {
		case mayHaveLanded && IsTransient(peekErr):
			return peekErr
		case after != nil && after.WriteID == w.ID:
			return nil
		case after != nil && tagRefused && *after == *before:
			return errRightTagRefused
		}
		return asConflict(w, err)
	})
}

func asConflict(w Write, err error) error {
	if status := StatusOf(err); status.Status == http.StatusPreconditionFailed || status.Missing && w.Tag != "" {
		return store.ErrConflict
	}
	return err
}

// Delete implements [store.Writer]. Many servers ignore the condition of a
// delete, so it is also checked just before.
func (d *Dir) Delete(ctx context.Context, key string, c store.Condition) error {
	client, w, err := d.prepare(ctx, key, c)
	if err != nil {
		return err
	}
	b := d.bucket
	var deletes support
	if w.Tag != "" {
		if deletes, err = b.supportFor(ctx, deleteRequest, w.Key); err != nil {
			return b.count(ctx, err)
		}
	}
	defer b.forgetDirs()
	mayHaveLanded := false
	return b.count(ctx, b.retry(ctx, w.Key, func() error {
		if w.conditional() {
			switch current, err := b.peek(ctx, w.Key); {
			case err != nil:
				return err
			case current == nil && (w.Absent || mayHaveLanded):
				return nil
			case !w.holds(current):
				return store.ErrConflict
			}
		}
		err := client.Delete(ctx, deletes.adapt(w))
		if StatusOf(err).Missing && (w.Tag == "" || mayHaveLanded) {
			return nil
		}
		mayHaveLanded = true
		return asConflict(w, err)
	}))
}

// RemoveMarkers deletes the objects by which other tools mark the directory at
// key: "key/", as the AWS console, Hadoop and s3fs make, and an empty "key".
// Either would keep the directory's name in listings after its last file is gone,
// and so would a directory of Azure's hierarchical namespace, which is deleted too.
func (d *Dir) RemoveMarkers(ctx context.Context, key string) error {
	b := d.bucket
	key = store.Join(d.key, key)
	if key == "" {
		return nil
	}
	top := b.Dir("")
	// The marker is looked for first, since a delete leaves a trace in a bucket
	// with versions, and needs a permission that may be lacking.
	for page, err := range b.pages(ctx, key, 2) {
		if err != nil {
			return err
		}
		if slices.ContainsFunc(page.Items, func(item Item) bool { return item.Key == prefixOf(key) }) {
			if err := top.Delete(ctx, prefixOf(key), store.Condition{}); err != nil {
				return err
			}
			break
		}
	}
	b.forgetDirs()
	twin, _, err := b.fetch(ctx, key, store.Range{})
	if errors.Is(err, ErrDirectory) || err == nil && twin.Info().Size == 0 {
		return top.Delete(ctx, key, store.Condition{})
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrPermission) {
		return nil // credentials for what is below key need not cover key itself
	}
	return b.count(ctx, err)
}
