// Package gcs shows buckets of Google Cloud Storage as stores, through its JSON
// API. It uses Google's application default credentials, or none if
// STORAGE_EMULATOR_HOST names an emulator. Its directories are each a
// [store.Fetcher] and a [store.Writer].
package gcs

import (
	"cmp"
	"context"
	"os"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
	"github.com/zarrfs/zarrfs/store/request"
)

// Options configure a [Client].
type Options struct {
	request.Options
	// Anonymous sends no credentials, and looks for none.
	Anonymous bool
	// Endpoint replaces Google's address. Unlike an emulator, it gets credentials,
	// and so is reached by HTTPS unless it names another scheme.
	Endpoint string
	// RequesterPays bills every request to BillingProject, also in a bucket that does not
	// ask for that. The default is the project in GOOGLE_CLOUD_QUOTA_PROJECT,
	// GOOGLE_CLOUD_PROJECT or CLOUDSDK_CORE_PROJECT, and then that of the credentials.
	RequesterPays  bool
	BillingProject string
}

// A Client opens gs:// URLs, which all share its connections.
type Client struct{ buckets objects.Buckets }

// New returns a client. Credentials are looked for at the first request.
func New(options Options) *Client {
	session := objects.NewSession(options.Options)
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	endpoint := cmp.Or(location.WithDefaultScheme("https", options.Endpoint), location.WithDefaultScheme("http", emulator), "https://storage.googleapis.com")
	api := &service{transport: session.NewTransport(nil), endpoint: endpoint}
	api.pays, api.project = options.RequesterPays, cmp.Or(options.BillingProject, projectInEnvironment())
	if !options.Anonymous && emulator == "" {
		api.tokens = &tokens{timeout: session.Timeout}
	}
	return &Client{objects.Buckets{New: func(name string) *objects.Bucket {
		return session.NewBucket(&bucket{service: api, name: name}, "gs://"+name, redact.URL(endpoint))
	}}}
}

// Open returns the object or prefix at url, or [store.ErrNotFound]. Where the
// credentials cannot list, Open and Lookup return [store.ErrUnlistable] for
// anything but an object.
func (c *Client) Open(ctx context.Context, url string) (store.Node, error) {
	return c.buckets.Open(ctx, url)
}

// Dir returns the prefix at url, which need not exist. It makes no request.
func (c *Client) Dir(url string) (store.Dir, error) {
	dir, err := c.buckets.Dir(url)
	if err != nil {
		return nil, err
	}
	return dir, nil
}
