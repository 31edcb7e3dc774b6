package objects

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/coarse"
)

// file is one version of an object.
type file struct {
	bucket *Bucket
	key    string
	tag    string
	info   store.Info
	// tickEnd is set if the tag is made of a recent modification time. Until tickEnd the
	// object could change again and keep its tag.
	tickEnd time.Time
	// spooled is set once the object turns out to be available only whole.
	spooled atomic.Pointer[store.File]
}

// fetch is [store.Fetch], and may return [ErrDirectory].
func (b *Bucket) fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	began := time.Now()
	f, data, err := b.fetchByTag(ctx, key, r)
	if err != nil {
		return nil, nil, err
	}
	guarded, err := b.clock.Guard(ctx, f, f.tickEnd)
	if err == nil && began.Before(f.tickEnd) {
		// These bytes were fetched while the tag could not be trusted. Read them again through
		// the guard, which must see every such byte that is served.
		data, err = store.ReadRange(ctx, guarded, r)
	}
	return guarded, data, err
}

// fetchByTag does the work of fetch, trusting the server's tag to identify the
// version.
func (b *Bucket) fetchByTag(ctx context.Context, key string, r store.Range) (*file, []byte, error) {
	var f *file
	var data []byte
	var have int
	ask := r
	err := b.retry(ctx, key, func() error {
		response, e, err := b.open(ctx, key, ask)
		if err != nil {
			if ask.Suffix && StatusOf(err).Status == http.StatusInternalServerError {
				ask = firstByte // some servers fail on every suffix range
			}
			return b.classify(ctx, key, err)
		}
		b.access.noteRead(key)
		f = b.newFile(key, response, e.size)
		if e.size < 0 {
			_ = response.Body.Close() // first, because the download needs a slot of its own
			return f.learnSize(ctx)
		}
		defer response.Body.Close()
		offset, length := r.Clip(e.size)
		data = make([]byte, length)
		if length > 0 {
			have, _ = response.read(e, data, offset) // the rest is read below, with retries
		}
		if e.end-e.start == 1 {
			Discard(response.Response)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	offset, length := r.Clip(f.info.Size)
	if data == nil {
		data = make([]byte, length)
	}
	if err := f.fill(ctx, data[have:], offset+int64(have)); err != nil {
		return nil, nil, err
	}
	return f, data, nil
}

// open asks for r of the current version, or failing that for all of it. The answer
// may hold other bytes than r, and then only tells the version and its size.
func (b *Bucket) open(ctx context.Context, key string, r store.Range) (*Response, extent, error) {
	if r.Length == 0 {
		r = firstByte
	}
	if r.Suffix {
		return b.openSuffix(ctx, key, r)
	}
	response, e, err := b.get(ctx, key, r, "")
	if refusesRange(err) {
		return b.get(ctx, key, store.Range{}, "")
	}
	return response, e, err
}

// get makes one request, for the whole object if r is zero.
func (b *Bucket) get(ctx context.Context, key string, r store.Range, tag string) (*Response, extent, error) {
	header := ""
	if r.Length > 0 {
		header = rangeHeader(r)
	}
	response, err := b.client.Get(ctx, key, header, tag)
	if err != nil {
		return nil, extent{}, err
	}
	if response.NoSuffixRanges {
		b.AvoidSuffixRanges()
	}
	var e extent
	if r.Length > 0 {
		e, err = response.rangeExtent(r)
	} else {
		e, err = response.wholeExtent()
	}
	if err != nil {
		return nil, extent{}, errors.Join(err, response.Body.Close())
	}
	return response, e, nil
}

func (b *Bucket) newFile(key string, response *Response, size int64) *file {
	modTime, _ := http.ParseTime(response.Header.Get("Last-Modified")) // zero if there is none
	if response.Tag == "" {
		b.session.warnOnce("the server sends neither ETag nor Last-Modified, so a replaced object is noticed only by its size", b.url(key))
	}
	info := store.Info{Size: size, ModTime: modTime, Version: b.version(key, response.Tag, size), ETag: response.Header.Get("ETag")}
	f := &file{bucket: b, key: key, tag: response.Tag, info: info}
	if response.tagIsTime(modTime) {
		now, err := http.ParseTime(response.Header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		// The file may have its time from another machine than the one that answers.
		// A minute is what RFC 7232 allows for that.
		f.tickEnd = b.clock.TickEnd(coarse.Stamp{Time: modTime, Now: now, Skew: time.Minute, Tick: time.Second})
	}
	return f
}

// tagIsTime reports whether the tag is made of the object's time in whole
// seconds: it is Last-Modified itself, or an ETag as nginx makes them.
func (r *Response) tagIsTime(modTime time.Time) bool {
	return !modTime.IsZero() &&
		(r.Tag == r.Header.Get("Last-Modified") || strings.HasPrefix(strong(r.Tag), fmt.Sprintf(`"%x-`, modTime.Unix())))
}

func (f *file) Info() store.Info { return f.info }

func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.info.Size)
	if err := f.fill(ctx, p, off); err != nil {
		return 0, f.bucket.count(ctx, err)
	}
	return len(p), end
}

// fill reads all of p. If a body breaks off, it resumes from that offset.
func (f *file) fill(ctx context.Context, p []byte, off int64) error {
	for len(p) > 0 {
		err := f.bucket.retry(ctx, f.key, func() error {
			n, err := f.readSome(ctx, p, off)
			p, off = p[n:], off+int64(n)
			if err != nil && n >= progressStep {
				f.bucket.session.Counters.Retries.Add(1)
				return nil // progress was made, so the count of attempts starts again
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *file) readSome(ctx context.Context, p []byte, off int64) (int, error) {
	if whole := f.spooled.Load(); whole != nil {
		return f.readCopy(ctx, *whole, p, off)
	}
	n, err := f.readRange(ctx, p, off)
	if !refusesRange(err) {
		return n, err
	}
	if off <= maxSkip {
		if n, err = f.read(ctx, store.Range{}, p, off); !errors.Is(err, errBadRange) {
			return n, err
		}
	}
	whole, err := f.spool(ctx)
	if err != nil {
		return 0, err
	}
	return f.readCopy(ctx, whole, p, off)
}

// readCopy reads from the spooled copy. If that cannot be made, as for lack of room, the
// server gets another chance to send the range.
func (f *file) readCopy(ctx context.Context, whole store.File, p []byte, off int64) (int, error) {
	n, copyErr := whole.ReadAt(ctx, p, off)
	if copyErr == nil || errors.Is(copyErr, store.ErrChanged) || ctx.Err() != nil {
		return n, copyErr
	}
	n, err := f.readRange(ctx, p, off)
	if refusesRange(err) {
		return n, copyErr
	}
	f.spooled.Store(nil)
	return n, err
}

// readRange asks for the range of p. Where a refusal would cost a long download, it
// asks again first, since a proxy may ignore only the range of a request that misses its cache.
func (f *file) readRange(ctx context.Context, p []byte, off int64) (int, error) {
	ask := store.Range{Offset: off, Length: int64(len(p))}
	costly := off > maxSkip && f.info.Size > shortDownload
	for attempt := 1; ; attempt++ {
		n, err := f.read(ctx, ask, p, off)
		if !refusesRange(err) || !costly || attempt == rangeAttempts {
			return n, err
		}
	}
}

func (f *file) read(ctx context.Context, ask store.Range, p []byte, off int64) (int, error) {
	response, e, err := f.get(ctx, ask)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	return response.read(e, p, off)
}

// get is [Bucket.get] for this version. It does not rely on the server to
// honour the condition.
func (f *file) get(ctx context.Context, r store.Range) (*Response, extent, error) {
	response, e, err := f.bucket.get(ctx, f.key, r, f.tag)
	if status := StatusOf(err); status.Missing || status.Status == http.StatusPreconditionFailed || errors.Is(err, ErrDirectory) {
		return nil, e, store.ErrChanged
	} else if err != nil {
		return nil, e, err
	}
	switch {
	case strong(response.Tag) != strong(f.tag):
		err = store.ErrChanged
	case e.size < 0 || f.info.Size < 0 || e.size == f.info.Size:
		return response, e, nil
	case r.Length > 0:
		err = errBadRange // asking for the whole object settles its size
	default:
		err = store.ErrChanged
	}
	return nil, e, errors.Join(err, response.Body.Close())
}

// strong drops the mark of a weak ETag, which servers add and remove at will.
func strong(tag string) string { return strings.TrimPrefix(tag, "W/") }

// learnSize downloads an object whose length the server does not state.
func (f *file) learnSize(ctx context.Context) error {
	whole, err := f.spool(ctx)
	if err != nil {
		return err
	}
	f.info.Size = whole.Info().Size
	if f.tag != "" {
		f.info.Version = f.bucket.version(f.key, f.tag, f.info.Size)
	}
	return nil
}

// spool downloads the whole object through the session's Spool, and has later reads
// served from that copy.
func (f *file) spool(ctx context.Context) (store.File, error) {
	session := f.bucket.session
	if session.Spool == nil {
		return nil, errBadRange
	}
	session.warnOnce(errBadRange.Error()+" for some objects, so they are downloaded whole", f.bucket.url(f.key))
	// The copy is cached under the tag and never compared with the object again, so wait
	// until the tag can be trusted.
	if err := coarse.Wait(ctx, f.tickEnd); err != nil {
		return nil, err
	}
	// The download may outlive this call, and learnSize modifies f, so the download gets a
	// copy.
	source := &file{bucket: f.bucket, key: f.key, tag: f.tag, info: f.info}
	whole, err := session.Spool(ctx, f.info, source.download)
	if err == nil {
		f.spooled.Store(&whole)
	}
	return whole, err
}

func (f *file) download(ctx context.Context) (io.ReadCloser, error) {
	response, _, err := f.get(ctx, store.Range{})
	if err != nil {
		return nil, err
	}
	if response.Encoding == "" {
		return response.Body, nil
	}
	var plain io.Reader = response.Body
	for coding := range strings.SplitSeq(response.Encoding, ",") {
		if coding == "gzip" {
			plain, err = gzip.NewReader(plain)
		} else {
			err = errors.New("only gzip is supported")
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("undoing Content-Encoding %q: %w", response.Encoding, err), response.Body.Close())
		}
	}
	return struct {
		io.Reader
		io.Closer
	}{plain, response.Body}, nil
}
