package objects

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store/request"
)

func TestEachServerHasItsOwnRequestLimit(t *testing.T) {
	answer := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("body")) })
	busy, idle := httptest.NewServer(answer), httptest.NewServer(answer)
	defer busy.Close()
	defer idle.Close()
	session := NewSession(request.Options{Timeout: time.Hour})
	transport := session.NewTransport(nil)
	get := func(ctx context.Context, url string) error {
		r, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		_, err = transport.Do(r) //nolint:bodyclose // it stays open until ctx ends
		return err
	}

	first, endFirst := context.WithCancel(t.Context())
	defer endFirst()
	err := get(first, busy.URL)
	for i := 1; i < parallel.BackendRequests && err == nil; i++ {
		err = get(t.Context(), busy.URL)
	}
	if err != nil {
		t.Fatal(err)
	}

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	err = get(impatient, busy.URL)
	if sent := session.Counters.Requests.Load(); !errors.Is(err, context.DeadlineExceeded) || sent != parallel.BackendRequests {
		t.Errorf("%d requests were sent, and the one beyond the limit ended with %v", sent, err)
	}
	if err := get(t.Context(), idle.URL); err != nil {
		t.Errorf("another server: %v", err)
	}
	endFirst()
	if err := get(t.Context(), busy.URL); err != nil {
		t.Errorf("after a request has ended: %v", err)
	}
}
