package objects

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// progressStep is how many bytes must be transferred within each timeout. A server
// that sends only a byte now and then counts as stalled.
const progressStep = 16 << 10

// A Transport makes single requests under the session's deadline, and counts
// them. It follows no redirect, and its errors never quote a URL.
//
// It is also the backend's request limit. A request holds one of its server's
// [parallel.BackendRequests] slots until the body of its response is closed, so a
// caller must close that, or call [FreeSlot], before it waits for another request.
type Transport struct {
	session *Session
	inner   *http.Transport
	// slots has a *semaphore.Weighted for each host, so that one server which
	// stalls does not hold up the others.
	slots sync.Map
}

// NewTransport returns a transport with its own connections. config may be nil.
func (s *Session) NewTransport(config *tls.Config) *Transport {
	// With HTTP/2, parallel reads would share one connection and its stalls.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	if config != nil {
		config = config.Clone()
		config.NextProtos = nil
	}
	return &Transport{session: s, inner: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		Protocols:           &protocols,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: s.Timeout,
		DisableCompression:  true,
		MaxIdleConns:        2 * parallel.BackendRequests,
		MaxIdleConnsPerHost: parallel.BackendRequests,
		IdleConnTimeout:     time.Minute,
	}}
}

// Do sends a request. The caller closes the body of the response.
func (t *Transport) Do(request *http.Request) (*http.Response, error) {
	slots := t.slotsOf(request.URL.Host)
	if err := slots.Acquire(request.Context(), 1); err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // as sending it would have
		}
		return nil, err
	}
	counters := t.session.Counters
	counters.Requests.Add(1)
	dog := newWatchdog(request.Context(), t.session.Timeout)
	// The watchdog's context is cancelled however the request ends, so that frees the
	// slot. A body that nobody reads or closes ends as a stall.
	freeSlot := sync.OnceFunc(func() { slots.Release(1) })
	context.AfterFunc(dog.ctx, freeSlot)
	request = request.WithContext(dog.ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = &meter{ReadCloser: request.Body, dog: dog, total: &counters.BytesWritten}
	}
	response, err := t.inner.RoundTrip(request)
	if err != nil {
		defer dog.stop()
		return nil, dog.explain(err)
	}
	dog.feed()
	response.Body = &responseBody{meter{ReadCloser: response.Body, dog: dog, total: &counters.BytesRead}, freeSlot}
	return response, nil
}

func (t *Transport) slotsOf(host string) *semaphore.Weighted {
	slots, found := t.slots.Load(host)
	if !found {
		slots, _ = t.slots.LoadOrStore(host, semaphore.NewWeighted(parallel.BackendRequests))
	}
	return slots.(*semaphore.Weighted)
}

// A watchdog cancels a request that is not fed for a whole timeout.
type watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func newWatchdog(parent context.Context, timeout time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(parent)
	timer := time.AfterFunc(timeout, func() {
		cancel(&transientError{fmt.Sprintf("the server stalled for %v", timeout), true})
	})
	return &watchdog{ctx, cancel, timer, timeout}
}

func (w *watchdog) feed() { w.timer.Reset(w.timeout) }

func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

func (w *watchdog) explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return err
	}
	if cause := context.Cause(w.ctx); cause != nil {
		err = cause
	}
	return Transient(err)
}

// A meter counts the bytes of a body, and feeds the watchdog after each progressStep
// of them.
type meter struct {
	io.ReadCloser
	dog   *watchdog
	total *atomic.Int64
	unfed int
}

func (m *meter) Read(p []byte) (int, error) {
	// A chunked body fills all of p before it returns, however slowly. Reads are kept
	// short so that the watchdog is fed in time.
	n, err := m.ReadCloser.Read(p[:min(len(p), 16*progressStep)])
	m.total.Add(int64(n))
	m.unfed += n
	if m.unfed >= progressStep {
		m.unfed = 0
		m.dog.feed()
	}
	return n, err
}

type responseBody struct {
	meter
	freeSlot func()
}

// FreeSlot stops counting a response of [Transport.Do] against the request limit.
// It is for a caller who must keep the body open across another request.
func FreeSlot(response *http.Response) {
	if body, ok := response.Body.(*responseBody); ok {
		body.freeSlot()
	}
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.meter.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.dog.explain(err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	defer b.dog.stop()
	return b.ReadCloser.Close()
}

// Discard ends a response and returns the start of what was left of its body.
// Reading a short body to its end keeps the connection for the next request.
func Discard(response *http.Response) []byte {
	defer response.Body.Close()
	rest, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10)) // the status has said what matters
	return rest
}
