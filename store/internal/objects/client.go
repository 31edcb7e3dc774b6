// Package objects makes a store tree of a service that answers HTTP requests
// for keys. Deadlines, retries, range checks and version pinning live here, so
// that a service only has to say how one request is made.
package objects

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/store/request"
)

// A Client makes single requests to a bucket or site, and never retries. An
// unwanted status is a [StatusError], and a fault worth another try is
// [Transient].
type Client interface {
	// Get asks for key, with byteRange as the Range header unless it is empty.
	// A tag that is not empty is that of the version wanted.
	Get(ctx context.Context, key, byteRange, tag string) (*Response, error)
	// List returns a page of what lies directly under prefix, which is empty or
	// ends in "/". A positive limit asks for a short page.
	List(ctx context.Context, prefix, token string, limit int) (Page, error)
}

// A Response is a successful answer to [Client.Get].
type Response struct {
	*http.Response
	// Tag tells this version of the object from others, if the server can.
	Tag string
	// Encoding lists the content codings that have to be undone, as [Encoding] does.
	Encoding string
	// NoSuffixRanges is set if the answer shows a kind of server that has none.
	NoSuffixRanges bool
}

// Encoding returns the content codings of response in the order in which they
// were applied, joined by commas, or "" for none. Like other clients it ignores
// what is no coding, such as "identity", "utf-8" and S3's "aws-chunked".
func Encoding(response *http.Response) string {
	var codings []string
	for coding := range strings.SplitSeq(strings.Join(response.Header.Values("Content-Encoding"), ","), ",") {
		coding = strings.ToLower(strings.TrimSpace(coding))
		switch coding {
		case "gzip", "x-gzip":
			codings = append(codings, "gzip")
		case "br", "zstd", "deflate", "compress", "x-compress":
			codings = append(codings, coding)
		}
	}
	return strings.Join(codings, ",")
}

// A Page is part of a listing. Pages follow each other in the order of keys.
type Page struct {
	Items []Item
	Next  string // the token of the next page, or empty
}

// An Item is an object, or a prefix if its key ends in "/".
type Item struct {
	Key   string
	Empty bool // known to hold no bytes
}

// A Session is what the buckets or sites of one backend share.
type Session struct {
	request.Options
	warned sync.Map // of messages
	// noSuffixRanges holds the sites that are known to lack suffix ranges. It is kept here
	// because each URL that is opened on a web server is a Bucket of its own.
	noSuffixRanges sync.Map
}

// NewSession fills in the defaults of options.
func NewSession(options request.Options) *Session {
	options.Timeout = cmp.Or(options.Timeout, request.DefaultTimeout)
	options.Counters = cmp.Or(options.Counters, new(request.Counters))
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Session{Options: options}
}

func (s *Session) warnOnce(message, url string) {
	if _, repeated := s.warned.LoadOrStore(message, true); !repeated {
		s.Log.Warn(message, "url", url)
	}
}
