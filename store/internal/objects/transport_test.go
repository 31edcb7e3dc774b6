package objects

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
)

// plainClient asks for whole objects.
type plainClient struct {
	Client
	transport *Transport
}

func (c plainClient) Get(ctx context.Context, key, _, _ string) (*Response, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/"+key, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.Do(get) //nolint:bodyclose // the bucket closes it
	return &Response{Response: response}, err
}

// drip answers one request with count pieces of size bytes, each after a pause.
func drip(conn net.Conn, count, size int, pause time.Duration) {
	defer conn.Close()
	_, err := http.ReadRequest(bufio.NewReader(conn))
	if err == nil {
		_, err = fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n", count*size)
	}
	for ; count > 0 && err == nil; count-- {
		time.Sleep(pause)
		_, err = conn.Write(make([]byte, size))
	}
}

// The clock is synctest's, since a busy machine looks like a stalled server.
func TestTimeoutLimitsStallsNotTransfers(t *testing.T) {
	const pieces, timeout = 30, time.Second
	for name, c := range map[string]struct {
		piece  int
		pause  time.Duration
		stalls bool
	}{
		"slow but moving": {16 << 10, timeout - time.Millisecond, false},
		"too slow":        {16 << 10, timeout + time.Millisecond, true},
		"a byte at times": {1, timeout / 10, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				session := NewSession(request.Options{Timeout: timeout})
				transport := session.NewTransport(nil)
				transport.inner.DialContext = func(context.Context, string, string) (net.Conn, error) {
					near, far := net.Pipe()
					go drip(far, pieces, c.piece, c.pause)
					return near, nil
				}
				dir := session.NewBucket(plainClient{transport: transport}, "bucket", "").Dir("")
				_, data, err := store.ReadFile(t.Context(), dir, "key", 1<<20)
				retries := session.Counters.Retries.Load()
				if c.stalls && (err == nil || !strings.Contains(option.FlagText(err), "--timeout")) {
					t.Errorf("got %v, want a timeout", err)
				} else if !c.stalls && (err != nil || retries > 0 || len(data) != pieces*c.piece) {
					t.Errorf("got %d bytes and %v after %d retries", len(data), err, retries)
				}
				time.Sleep(c.pause) // for the server to see that its client has left
			})
		})
	}
}
