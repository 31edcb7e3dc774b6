package objects

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/store"
)

// Servers differ in what they make of a condition, and so do the kinds of
// request on one server. Ceph 16, for example, enforces the condition of a put,
// but only for an ETag without its quotes, and ignores that of an upload in
// parts or a delete. So each kind is probed, on a small object of its own, when
// a write first depends on it.

// A requestKind is a kind of request that changes a key.
type requestKind int

const (
	putRequest requestKind = iota
	uploadRequest
	deleteRequest
	requestKinds
)

// support is what a probe found out about one kind of request. The zero value
// means that there has been no probe.
type support struct {
	probed bool
	// enforced is set if wrong conditions fail and right ones pass.
	enforced bool
	// bareTags is set if a tag has to be sent without its quotes.
	bareTags bool
}

// adapt returns w with its tag in the form that the server accepts.
func (s support) adapt(w Write) Write {
	if s.probed && !s.enforced {
		w.Tag = "" // it would be ignored at best, and might be refused
	} else if s.bareTags {
		w.Tag = strings.Trim(w.Tag, `"`)
	}
	return w
}

// needsCheck reports whether the client has to check the condition of w itself before
// it sends the write. A tag is always checked, because MinIO lets If-Match pass on a
// missing key.
func (s support) needsCheck(w Write) bool { return w.Tag != "" || w.Absent && !s.enforced }

// probes holds the results for one bucket.
type probes struct {
	running *semaphore.Weighted // lets concurrent writes share one probe
	results [requestKinds]atomic.Pointer[support]
}

func newProbes() *probes { return &probes{running: semaphore.NewWeighted(1)} }

func (b *Bucket) knownSupport(kind requestKind) support {
	if known := b.probes.results[kind].Load(); known != nil {
		return *known
	}
	return support{}
}

// supportFor probes a kind of request, unless that has been done. The probe's
// object lies beside key, since the credentials may allow no other place.
func (b *Bucket) supportFor(ctx context.Context, kind requestKind, key string) (support, error) {
	if known := b.knownSupport(kind); known.probed {
		return known, nil
	}
	if err := b.probes.running.Acquire(ctx, 1); err != nil {
		return support{}, err
	}
	defer b.probes.running.Release(1)
	if known := b.knownSupport(kind); known.probed {
		return known, nil
	}
	prefix, _ := path.Split(key)
	return b.probe(ctx, kind, prefix)
}

// EnforcesConditions reports whether the server itself refuses a put whose
// condition fails, and accepts one whose condition holds. If so, that goes for
// every [Dir.Put]. Each call finds out anew, with a small object in d.
func (d *Dir) EnforcesConditions(ctx context.Context) (bool, error) {
	if d.bucket.writer == nil {
		return false, fmt.Errorf("%s: %w", d.bucket.url(d.key), store.ErrReadOnly)
	}
	puts, err := d.bucket.probe(ctx, putRequest, prefixOf(d.key))
	return puts.enforced, d.bucket.count(ctx, err)
}

func (b *Bucket) probe(ctx context.Context, kind requestKind, prefix string) (support, error) {
	p := prober{bucket: b, client: b.writer, key: prefix + ".zarrfs-probe-" + rand.Text()}
	found, err := p.run(ctx, kind)
	p.cleanUp(ctx, err == nil)
	if refusesHeader(err) {
		found, err = support{}, nil
	}
	if err != nil {
		return support{}, err
	}
	found.probed = true
	b.probes.results[kind].Store(&found)
	b.session.Log.Debug("probed conditional writes", "url", b.name, "request", [...]string{"put", "upload", "delete"}[kind],
		"enforced", found.enforced, "bare_tags", found.bareTags)
	return found, nil
}

// refusesHeader reports whether the server says that it does not know a condition.
func refusesHeader(err error) bool {
	status := StatusOf(err)
	return status.Status == http.StatusNotImplemented || status.Status == http.StatusBadRequest && !status.Unrelated && !IsTransient(err)
}

// A prober tries conditions on one object. It changes that only twice before
// deleting it, since Google throttles a name that changes more than once a second.
type prober struct {
	bucket *Bucket
	client WriteClient
	key    string
}

func (p prober) run(ctx context.Context, kind requestKind) (support, error) {
	if ok, err := p.create(ctx, kind); !ok || err != nil {
		return support{}, err
	}
	var current Stamp
	err := p.bucket.retry(ctx, p.key, func() (err error) {
		current, err = p.client.Stamp(ctx, p.key)
		return err
	})
	if err != nil || current.Tag == "" {
		return support{}, err
	}
	for _, candidate := range []support{{enforced: true}, {enforced: true, bareTags: true}} {
		right := candidate.adapt(Write{Tag: strong(current.Tag)})
		if passed, err := p.try(ctx, kind, Write{Tag: otherTag(right.Tag)}); passed || err != nil {
			return support{}, err
		}
		if passed, err := p.try(ctx, kind, right); passed || err != nil {
			return candidate, err
		}
	}
	return support{}, nil
}

// create makes the object, and reports whether the condition of absence works.
func (p prober) create(ctx context.Context, kind requestKind) (bool, error) {
	if kind == deleteRequest {
		return p.try(ctx, putRequest, Write{})
	}
	if passed, err := p.try(ctx, kind, Write{Absent: true}); !passed || err != nil {
		return false, err
	}
	passed, err := p.try(ctx, kind, Write{Absent: true})
	return !passed, err
}

// otherTag returns a tag that has the form of tag, which may be a number.
func otherTag(tag string) string {
	quote := ""
	if strings.HasPrefix(tag, `"`) {
		quote = `"`
	}
	rest := strings.TrimPrefix(tag, quote)
	if strings.HasPrefix(rest, "1") {
		return quote + "2" + rest[1:]
	}
	return quote + "1" + rest[min(1, len(rest)):]
}

// try sends one request with the condition of w, and reports whether it passed.
func (p prober) try(ctx context.Context, kind requestKind, w Write) (passed bool, err error) {
	w.Key, w.ID = p.key, rand.Text()
	switch kind {
	case uploadRequest:
		for range maxAttempts {
			if err = p.upload(ctx, w); !errors.Is(err, errUploadRaced) {
				break
			}
		}
	case deleteRequest:
		err = p.delete(ctx, w)
	default:
		err = p.bucket.commit(ctx, w, false, func() error { return p.client.Put(ctx, w, probeBody(w)) })
	}
	if errors.Is(err, store.ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

// probeBody differs from write to write, so that the ETag does.
func probeBody(w Write) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(w.ID), 0, int64(len(w.ID)))
}

func (p prober) upload(ctx context.Context, w Write) error {
	upload, err := p.bucket.beginUpload(ctx, w, support{})
	if err != nil {
		return err
	}
	err = p.bucket.commit(ctx, w, false, func() error { return finishUpload(ctx, w, upload, Part{Number: 1, Body: probeBody(w)}) })
	if err != nil {
		p.bucket.abortUpload(ctx, w.Key, upload)
	}
	return err
}

func (p prober) delete(ctx context.Context, w Write) error {
	return p.bucket.retry(ctx, w.Key, func() error {
		err := p.client.Delete(ctx, w)
		if StatusOf(err).Missing {
			return nil
		}
		return asConflict(w, err)
	})
}

// cleanUp deletes the object. It does not wait long after a probe that failed,
// which may have been cancelled, and may not have made the object.
func (p prober) cleanUp(ctx context.Context, succeeded bool) {
	timeout := abortTime
	if succeeded {
		timeout = 2 * throttleTime
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	if err := p.delete(ctx, Write{Key: p.key}); err != nil && succeeded {
		p.bucket.session.Log.Warn("a small test object is left on the server", "url", p.bucket.url(p.key), "error", err)
	}
}
