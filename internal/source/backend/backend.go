// Package backend is the table of URL schemes: for each, which package serves it
// and what messages call it. No other code tells one scheme from another.
//
// To add a backend, write its package under store/ and add a row to the table.
package backend

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/azureurl"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/azure"
	"github.com/zarrfs/zarrfs/store/gcs"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/s3"
	"github.com/zarrfs/zarrfs/store/web"
)

var table = []*Backend{
	{
		Name: "S3", Scheme: "s3", Writable: true, BillsReaders: true,
		webHost:   regexp.MustCompile(`^(?:(.+)\.)?s3(?:[.-][a-z0-9.-]+)?\.amazonaws\.com$`),
		endpoints: []string{"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"},
		Connect: func(s Settings) (Client, error) {
			return s3.New(context.Background(), s3.Options{Options: s.Options, Anonymous: s.Anonymous, RequesterPays: s.RequesterPays})
		},
	},
	{
		Name: "GCS", Scheme: "gs", aliases: []string{"gcs"}, Writable: true, BillsReaders: true,
		webHost:   regexp.MustCompile(`^(?:(.+)\.)?storage\.googleapis\.com$`),
		endpoints: []string{"STORAGE_EMULATOR_HOST"},
		Connect: func(s Settings) (Client, error) {
			return gcs.New(gcs.Options{Options: s.Options, Anonymous: s.Anonymous, RequesterPays: s.RequesterPays, BillingProject: s.Project}), nil
		},
	},
	{
		Name: "Azure", Scheme: azureurl.Schemes[0], aliases: azureurl.Schemes[1:], Writable: true,
		opensWeb: func(at location.Location) bool {
			_, ok := azureurl.ParseWeb(at, azureAccount())
			return ok
		},
		identity: func(at location.Location) (location.Location, bool) { return azureurl.Identity(at, azureAccount()) },
		Connect: func(s Settings) (Client, error) {
			return azure.New(azure.Options{Options: s.Options, Anonymous: s.Anonymous, Header: s.Header}), nil
		},
	},
	{Name: "HTTP", Scheme: "http", hasIndexPages: true, Connect: connectToWeb},
	{Name: "HTTPS", Scheme: "https", hasIndexPages: true, Connect: connectToWeb},
}

func azureAccount() azureurl.Account {
	account, _ := azureurl.LoadAccount("") // a mistake is reported when a URL that needs it is opened
	return account
}

func connectToWeb(s Settings) (Client, error) {
	return web.New(web.Options{Options: s.Options, Header: s.Header}), nil
}

// A Backend is one row of the table.
type Backend struct {
	// Name is what messages call it.
	Name string
	// Scheme is the usual scheme of its URLs, and aliases mean the same.
	Scheme  string
	aliases []string
	// Writable says that it can be a destination.
	Writable bool
	// BillsReaders says that it has buckets for which the requester pays.
	BillsReaders bool
	// Connect returns a client. It is called when the first such URL is opened.
	Connect func(Settings) (Client, error)

	// A bucket can also be read at a web address, and must be recognised there so
	// that no command overwrites its own source. webHost matches the provider's
	// hosts, with the bucket's name as its group if the host has that. endpoints
	// are the environment variables that name another server.
	webHost   *regexp.Regexp
	endpoints []string
	// identity replaces both where a bucket's name alone does not tell which it is.
	identity func(location.Location) (location.Location, bool)
	// opensWeb, unless nil, picks the web URLs that it opens in the place of a web client.
	opensWeb func(location.Location) bool

	hasIndexPages bool
}

// Settings are what users can say about reaching URLs. A backend takes those that apply to it.
type Settings struct {
	request.Options
	Anonymous bool
	Header    http.Header
	Billing
}

// A Client opens the URLs of one backend.
type Client interface {
	// Open returns the file or directory at url, or [store.ErrNotFound].
	Open(ctx context.Context, url string) (store.Node, error)
	// Dir returns the directory at url without looking for it.
	Dir(url string) (store.Dir, error)
}

// For returns the backend of a URL.
func For(at location.Location) (*Backend, error) {
	scheme := at.Scheme()
	for _, b := range table {
		if b.Scheme == scheme || slices.Contains(b.aliases, scheme) || b.opensWeb != nil && at.IsWeb() && b.opensWeb(at) {
			return b, nil
		}
	}
	return nil, fmt.Errorf("%s: a URL must start with %s", at, Schemes())
}

// IsWritable reports whether at is a URL whose backend takes writes.
func IsWritable(at location.Location) bool {
	b, err := For(at)
	return err == nil && b.Writable
}

// HasIndexPages reports whether at is a URL whose listings, if it has any, are web pages.
func HasIndexPages(at location.Location) bool {
	b, err := For(at)
	return err == nil && b.hasIndexPages
}

// Schemes lists the starts of all URLs for a message, as "s3://, gs:// or ...".
func Schemes() string { return listed(prefixes(false), "or") }

// Destinations lists where zarrfs can write, as "a directory, s3:// or ...".
func Destinations() string { return listed(append([]string{"a directory"}, prefixes(true)...), "or") }

// WritableNames lists what zarrfs can write, as "directories, S3 and ...".
func WritableNames() string {
	names := []string{"directories"}
	for _, b := range table {
		if b.Writable {
			names = append(names, b.Name)
		}
	}
	return listed(names, "and")
}

func prefixes(onlyWritable bool) []string {
	var all []string
	for _, b := range table {
		if b.Writable || !onlyWritable {
			all = append(all, string(location.InBucketAt(b.Scheme, "")))
		}
	}
	return all
}

func listed(items []string, conjunction string) string {
	last := len(items) - 1
	return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
}

// Canonical is [location.Location.Canonical] with each backend's usual scheme.
func Canonical(at location.Location) location.Location {
	if b, err := For(at); err == nil && !at.IsWeb() {
		at = at.WithScheme(b.Scheme)
	}
	return at.Canonical()
}

// Identity is like [Canonical], but also turns the web address of a bucket into
// the bucket's own URL. The result is for comparing, and may not open.
func Identity(at location.Location) location.Location {
	for _, b := range table {
		if b.identity == nil || !at.IsURL() {
			continue
		}
		if identity, ok := b.identity(at); ok {
			return identity
		}
	}
	address, err := url.Parse(string(at))
	if err != nil || !at.IsWeb() {
		return Canonical(at)
	}
	for _, b := range table {
		if bucketAndKey, ok := b.serves(address); ok {
			return location.InBucketAt(b.Scheme, bucketAndKey).Canonical()
		}
	}
	return Canonical(at)
}

// serves returns "BUCKET/KEY" if address is a web address of one of b's buckets.
func (b *Backend) serves(address *url.URL) (bucketAndKey string, ok bool) {
	if b.webHost != nil {
		if match := b.webHost.FindStringSubmatch(strings.ToLower(address.Hostname())); match != nil {
			return match[1] + address.Path, true
		}
	}
	for _, variable := range b.endpoints {
		endpoint, err := url.Parse(location.WithDefaultScheme("http", os.Getenv(variable)))
		if err == nil && endpoint.Host != "" && strings.EqualFold(endpoint.Host, address.Host) {
			return address.Path, true
		}
	}
	return "", false
}
