// Package remote turns URLs into trees: it picks the backend, makes up for
// missing listings, and puts the caches in front.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote/blocks"
	"github.com/zarrfs/zarrfs/internal/source/remote/disk"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
)

// DefaultTimeout is what a zero [Options.Timeout] means.
const DefaultTimeout = request.DefaultTimeout

// Options configure an [Opener]. Only Cache is required.
type Options struct {
	Cache *cache.Cache
	// Source is the SOURCE that the user typed. If it is a web URL, Headers go to its host
	// alone, whatever other hosts a layout file there may name. On a server that cannot
	// list, Source must have metadata to count as existing, while other directories are
	// assumed to exist.
	Source    string
	Timeout   time.Duration
	Anonymous bool
	// Billing is for all buckets. See also [Opener.Bill].
	Billing backend.Billing
	// Headers are of the form "Name: value".
	Headers      []string
	AbsentStatus []int
	// StrictConditions refuses a conditional put to a server that would ignore the
	// condition. Commands leave it unset, and ask [Opener.EnforcesConditions]
	// where data depends on the answer.
	StrictConditions bool
	// CacheDir, unless empty, holds a disk cache of CacheDirSize bytes.
	CacheDir     string
	CacheDirSize int64
	// CacheLocal extends the disk cache to local files, for slow mounted filesystems.
	CacheLocal bool
	// TTL is how long what is known about directories is trusted.
	TTL time.Duration
	Log *slog.Logger
}

// An Opener opens URLs, which share its connections, caches and counters. It is
// safe for concurrent use.
type Opener struct {
	options  Options
	counters request.Counters
	blocks   *blocks.Layer
	disk     *disk.Cache // nil if there is none

	settings backend.Settings
	// clients holds a func() (backend.Client, error) for each clientKey in use.
	clients sync.Map
	// billed holds a [backend.Billing] for the URL of each bucket that [Opener.Bill] was given.
	billed sync.Map
}

// A clientKey tells apart the clients of an [Opener].
type clientKey struct {
	backend     *backend.Backend
	sendsHeader bool
	billing     backend.Billing
}

// New checks the options and opens the disk cache. It reads no credentials.
func New(options Options) (*Opener, error) {
	header, err := parseHeaders(options.Headers)
	if err = cmp.Or(err, checkOptions(options)); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	o := &Opener{options: options}
	if options.CacheDir != "" {
		if o.disk, err = disk.Open(options.CacheDir, cmp.Or(options.CacheDirSize, cache.DefaultDirSize), options.Log); err != nil {
			return nil, err
		}
		options.Cache.ShareDir(o.disk.Lend)
	}
	o.blocks = blocks.New(options.Cache)
	common := request.Options{
		Timeout: options.Timeout, AbsentStatus: options.AbsentStatus, TTL: options.TTL,
		Spool: options.Cache.Inflated, Counters: &o.counters, Log: options.Log,
		NewTempFile:               func() (request.TempFile, error) { return options.Cache.NewScratch(0) },
		AllowUnenforcedConditions: !options.StrictConditions,
	}
	o.settings = backend.Settings{Options: common, Anonymous: options.Anonymous, Header: header}
	return o, nil
}

// Close cancels reading ahead and closes the disk cache.
func (o *Opener) Close() error {
	o.blocks.Close()
	if o.disk == nil {
		return nil
	}
	return o.disk.Close()
}

// clientFor returns the client of a URL's backend, which it makes on first use.
func (o *Opener) clientFor(at location.Location) (backend.Client, error) {
	return o.client(at, o.sendsHeader(at))
}

func (o *Opener) sendsHeader(at location.Location) bool {
	home := location.Location(o.options.Source)
	return !home.IsWeb() || sameOrigin(home, at)
}

func sameOrigin(a, b location.Location) bool {
	return a.Canonical().WebOrigin() == b.Canonical().WebOrigin()
}

func (o *Opener) client(at location.Location, sendsHeader bool) (backend.Client, error) {
	row, err := backend.For(at)
	if err != nil {
		return nil, err
	}
	key := clientKey{backend: row, sendsHeader: sendsHeader, billing: o.billingOf(at)}
	connect, known := o.clients.Load(key)
	if !known {
		settings := o.settings
		settings.Billing = key.billing
		if !key.sendsHeader {
			settings.Header = nil
		}
		connect, _ = o.clients.LoadOrStore(key, sync.OnceValues(func() (backend.Client, error) { return row.Connect(settings) }))
	}
	return connect.(func() (backend.Client, error))()
}

// Open returns the directory or file at url, or an error that matches
// [store.ErrNotFound].
func (o *Opener) Open(ctx context.Context, url string) (store.Node, error) {
	at := location.Location(url)
	client, err := o.clientFor(at)
	if err != nil {
		return nil, err
	}
	node, err := client.Open(ctx, url)
	unlistable := errors.Is(err, store.ErrUnlistable)
	// The page above a source may be a site's home page, and no index.
	if unlistable || errors.Is(err, store.ErrNotFound) && backend.HasIndexPages(at) && o.isSource(url) {
		node, err = o.openUnlistable(ctx, client, url, err)
		// A bucket that has refused every request has not said that the source is absent.
		refused := unlistable && at.InBucket() && slices.Contains(o.options.AbsentStatus, http.StatusForbidden)
		if refused && o.isSource(url) && errors.Is(err, store.ErrNotFound) {
			err = option.Errorf(`%s: %w: either nothing is there, or the credentials may not read it (if the store has no metadata at its top, `+
				`end the URL with "/"; if the bucket is Requester Pays, pass --requester-pays)`, at, fs.ErrPermission)
		}
	} else if dir, ok := node.(store.Dir); ok {
		node = o.newTree(dir, url).root()
	}
	if err != nil {
		return nil, err
	}
	return o.cached(node, at.Name()), nil
}

// Create returns the directory at url for writing. It need not exist yet, and
// no request is made.
func (o *Opener) Create(url string) (store.Dir, error) {
	dir, err := o.destination(url)
	if err != nil {
		return nil, err
	}
	t := o.newTree(dir, url)
	t.isDestination = true
	return o.cached(t.root(), location.Location(url).Name()).(store.Dir), nil // a wrapped directory is a directory
}

func (o *Opener) destination(url string) (store.Dir, error) {
	at := location.Location(url)
	if row, err := backend.For(at); err == nil && !row.Writable {
		return nil, fmt.Errorf("%s: %w; write to %s", at, store.ErrReadOnly, backend.Destinations())
	}
	client, err := o.clientFor(at)
	if err != nil {
		return nil, err
	}
	return client.Dir(url)
}

// bucket returns the directory at url as the [vfs.Bucket] that writers need.
func (o *Opener) bucket(url string) (vfs.Bucket, error) {
	dir, err := o.destination(url)
	if err != nil {
		return nil, err
	}
	bucket, ok := dir.(vfs.Bucket)
	if !ok {
		return nil, fmt.Errorf("%s: %w: its backend cannot say how safely it writes", location.Location(url), errors.ErrUnsupported)
	}
	return bucket, nil
}

// EnforcesConditions reports whether the server of the directory at url refuses
// a write whose [store.Condition] fails. It writes and deletes a small object.
func (o *Opener) EnforcesConditions(ctx context.Context, url string) (bool, error) {
	bucket, err := o.bucket(url)
	if err != nil {
		return false, err
	}
	return bucket.EnforcesConditions(ctx)
}

// Server returns the endpoint that serves the bucket of url. It makes no request.
func (o *Opener) Server(url string) (string, error) {
	bucket, err := o.bucket(url)
	if err != nil {
		return "", err
	}
	return bucket.Server(), nil
}

// WrapLocal puts the caches in front of a local directory or file, if
// [Options.CacheLocal] asks for that.
func (o *Opener) WrapLocal(node store.Node, path string) store.Node {
	if !o.options.CacheLocal || o.disk == nil {
		return node
	}
	return o.blocks.Wrap(o.disk.Wrap(node, path))
}

func (o *Opener) cached(node store.Node, name string) store.Node {
	if o.disk != nil {
		node = o.disk.Wrap(node, name)
	}
	return o.blocks.Wrap(node)
}

// Stats are an opener's counters.
type Stats struct {
	Requests     int64      `json:"requests"`
	BytesRead    int64      `json:"bytes_read"`
	BytesWritten int64      `json:"bytes_written"`
	Retries      int64      `json:"retries"`
	Errors       int64      `json:"errors"`
	Disk         disk.Stats `json:"disk"`
}

// Stats returns the counters.
func (o *Opener) Stats() Stats {
	c := &o.counters
	stats := Stats{
		Requests: c.Requests.Load(), BytesRead: c.BytesRead.Load(), BytesWritten: c.BytesWritten.Load(),
		Retries: c.Retries.Load(), Errors: c.Errors.Load(),
	}
	if o.disk != nil {
		stats.Disk = o.disk.Stats()
	}
	return stats
}
