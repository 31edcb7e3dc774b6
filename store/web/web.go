// Package web shows what an HTTP server offers under a URL as a read-only
// store. Directories are listed from the server's index pages. Where it has
// none, listings end with [store.ErrUnlistable], and so does looking up a name
// that is no file; [store.Fetch] still reaches every key. A page that is not a
// whole index gives the names that it links to, and then the same error.
package web

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
	"github.com/zarrfs/zarrfs/store/request"
)

// Options configure a [Client].
type Options struct {
	request.Options
	// Header is sent to the host of each URL that is opened, and to no other.
	Header http.Header
}

// A Client opens http:// and https:// URLs, which all share its connections.
// The query of a URL, such as a signature, goes with every key below it.
type Client struct {
	session   *objects.Session
	transport *objects.Transport
	header    http.Header
	// checkRedirect may be nil.
	checkRedirect func(url string) error
}

// New returns a client.
func New(options Options) *Client {
	session := objects.NewSession(options.Options)
	return &Client{session: session, transport: session.NewTransport(nil), header: options.Header}
}

// WithRedirectCheck returns a client that shares c's connections, and asks check before it
// follows a redirect. An error from check fails the request.
func (c *Client) WithRedirectCheck(check func(url string) error) *Client {
	checked := *c
	checked.checkRedirect = check
	return &checked
}

// Open returns the file or directory at location.
func (c *Client) Open(ctx context.Context, location string) (store.Node, error) {
	bucket, base, err := c.site(location)
	if err != nil {
		return nil, err
	}
	find := bucket.Find
	if base.Path == "" || strings.HasSuffix(base.Path, "/") {
		find = bucket.FindDir
	}
	node, err := find(ctx, "")
	if errors.Is(err, store.ErrUnlistable) && !errors.Is(err, fs.ErrPermission) && c.parentOmits(ctx, base) {
		return nil, store.NotFound(redact.URL(location))
	}
	return node, err
}

// parentOmits reports whether an index page shows that nothing is at target.
func (c *Client) parentOmits(ctx context.Context, target *url.URL) bool {
	parent := *target
	dir, name := path.Split(strings.TrimRight(target.Path, "/"))
	if name == "" || strings.HasPrefix(name, ".") { // index pages hide such names
		return false
	}
	parent.Path, parent.RawPath = dir, ""
	page, err := (&site{Client: c, base: &parent}).List(ctx, "", "", 0)
	return err == nil && page.Next == "" && !slices.ContainsFunc(page.Items, func(item objects.Item) bool { return strings.TrimSuffix(item.Key, "/") == name })
}

// Dir returns the directory at location without looking for it.
func (c *Client) Dir(location string) (store.Dir, error) {
	bucket, _, err := c.site(location)
	if err != nil {
		return nil, err
	}
	return bucket.Dir(""), nil
}

func (c *Client) site(location string) (*objects.Bucket, *url.URL, error) {
	name := strings.TrimRight(redact.URL(location), "/")
	base, err := url.Parse(location)
	if err != nil || base.Host == "" { // the parser's error would quote the secrets
		return nil, nil, fmt.Errorf("%s is not a valid URL; write a %% as %%25, and escape a password likewise", name)
	}
	base.RawQuery = strings.ReplaceAll(base.RawQuery, " ", "%20")
	scope := "web"
	if base.RawQuery != "" { // a query may select the content, so it is part of each version
		scope += fmt.Sprintf(":%.12x", sha256.Sum256([]byte(base.RawQuery)))
	}
	return c.session.NewBucket(&site{Client: c, base: base}, name, scope), base, nil
}
