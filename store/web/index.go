package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// maxIndexSize bounds an index page, at some hundred thousand entries.
const maxIndexSize = 64 << 20

// ErrStaticIndex ends a listing whose index page is a stored file, which lacks
// whatever was added after it was written. It matches [store.ErrUnlistable].
var ErrStaticIndex = fmt.Errorf("its index page is a stored file, which may be out of date: %w", store.ErrUnlistable)

// The reasons why a page may not be a complete listing. They serve as page tokens; see
// [site.List].
const (
	landingPage  = "landing"
	partialIndex = "partial"
	staticIndex  = "static"
)

var incompletePages = map[string]error{
	landingPage:  fmt.Errorf("its web page is not an index of the directory: %w", store.ErrUnlistable),
	partialIndex: fmt.Errorf("its index page shows only some of the entries: %w", store.ErrUnlistable),
	staticIndex:  ErrStaticIndex,
}

var pagingHeader = regexp.MustCompile(`(?i)\brel="?(next|prev)`)

func claimsHTML(response *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/html")
}

// refusePage returns an error if target is a web page and not data that is
// merely labelled as one. A login or error page must never pass for a chunk.
func (s *site) refusePage(ctx context.Context, target *url.URL, key string) error {
	response, err := s.get(ctx, target, nil) //nolint:bodyclose // Discard does
	if err != nil {
		return err
	}
	start := bytes.TrimPrefix(objects.Discard(response), []byte("\ufeff"))
	if kind := http.DetectContentType(start); !strings.HasPrefix(kind, "text/html") && !strings.HasPrefix(kind, "text/xml") &&
		objects.Encoding(response) == "" && (len(start) > 0 || response.ContentLength == 0) {
		return nil
	}
	if found, _ := parsePage(bytes.NewReader(start), target); found.titled && endsWithKey(response.Request.URL, key) { // reading memory cannot fail
		return objects.ErrDirectory
	}
	return option.Errorf("%w (check the URL and credentials; if this is how it reports absent keys, pass --absent-status 200)",
		objects.NewStatusError(response, "the server sent a web page in place of data"))
}

// List returns the links of the directory's page. If those may not be all of its
// children, the page's Next token names the reason, and asking for that next page
// returns the matching error of incompletePages.
func (s *site) List(ctx context.Context, prefix, token string, limit int) (objects.Page, error) {
	if token != "" {
		return objects.Page{}, incompletePages[token]
	}
	response, err := s.get(ctx, s.locate("/"+prefix), nil)
	switch status := objects.StatusOf(err); {
	case status.Missing && s.hasDirs.Load():
		return objects.Page{}, objects.ErrNoIndex
	case status.Status != 0 && !objects.IsTransient(err) && !errors.Is(err, fs.ErrPermission):
		return objects.Page{}, store.ErrUnlistable
	case err != nil:
		return objects.Page{}, err
	}
	defer response.Body.Close()
	at := response.Request.URL
	isDirectory := strings.HasSuffix(at.Path, "/") || at.Path+"/" == s.locate("/"+prefix).Path
	if !claimsHTML(response) || !isDirectory || !endsWithKey(at, prefix) { // a redirect may have led to any page
		return objects.Page{}, store.ErrUnlistable
	}
	body := &io.LimitedReader{R: response.Body, N: maxIndexSize}
	found, err := parsePage(body, at)
	_ = response.Body.Close() // which frees its slot for the request that may follow
	switch {
	case err != nil:
		return objects.Page{}, err
	case body.N == 0 && limit == 0:
		return objects.Page{}, fmt.Errorf("its index page is above the limit of 64 MiB: %w", store.ErrUnlistable)
	case !found.isIndex() && !found.plainLinks:
		return objects.Page{}, store.ErrUnlistable
	}
	listing := objects.Page{Items: []objects.Item{{Key: prefix}}} // an empty directory exists too
	for _, name := range found.names {
		listing.Items = append(listing.Items, objects.Item{Key: prefix + name})
	}
	if found.isIndex() {
		s.hasDirs.Store(true)
	}
	if limit == 0 {
		listing.Next, err = s.whyIncomplete(ctx, prefix, found, response)
	}
	return listing, err
}

// whyIncomplete returns a key of incompletePages, or "" for a whole index.
func (s *site) whyIncomplete(ctx context.Context, prefix string, found *page, response *http.Response) (string, error) {
	// If the body ends when the connection closes, only the page's closing tags show that
	// it was not cut short.
	endsWithConnection := response.ProtoMajor == 1 && response.ContentLength < 0 && len(response.TransferEncoding) == 0
	switch {
	case !found.isIndex():
		return landingPage, nil
	case found.paged, pagingHeader.MatchString(strings.Join(response.Header.Values("Link"), ",")), endsWithConnection && !found.hasEnd():
		return partialIndex, nil
	case !found.titled, response.Header.Get("ETag") == "" && response.Header.Get("Last-Modified") == "":
		return "", nil // a server sends a stored file with one of these headers
	}
	stored, err := s.get(ctx, s.locate("/"+prefix+"index.html"), nil) //nolint:bodyclose // Discard does
	if err != nil {
		if objects.StatusOf(err).Status != 0 && !objects.IsTransient(err) || errors.Is(err, objects.ErrDirectory) {
			return "", nil
		}
		return "", err
	}
	objects.Discard(stored)
	if path.Base(stored.Request.URL.Path) != "index.html" {
		return "", nil // some servers redirect that name to the directory, whether or not it exists
	}
	return staticIndex, nil
}
