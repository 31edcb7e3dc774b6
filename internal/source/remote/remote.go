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
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/source/remote/blocks"
	"github.com/zarrfs/zarrfs/internal/source/remote/disk"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/gcs"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/s3"
	"github.com/zarrfs/zarrfs/store/web"
)

// DefaultTimeout is what a zero [Options.Timeout] means.
const DefaultTimeout = request.DefaultTimeout

// Options configure an [Opener]. Only Cache is required.
type Options struct {
	Cache *cache.Cache
	// Source is the SOURCE that the user typed. If it is a web URL, Headers go
	// to its host alone, whatever other hosts a layout file there may name. And
	// where nothing can be listed, it alone must prove that it exists.
	Source    string
	Timeout   time.Duration
	Anonymous bool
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

	s3, gcs, web, strangers func() (backend, error)
}

type backend interface {
	Open(ctx context.Context, url string) (store.Node, error)
	Dir(url string) (store.Dir, error)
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
	}
	o.blocks = blocks.New(options.Cache)
	common := request.Options{
		Timeout: options.Timeout, AbsentStatus: options.AbsentStatus, TTL: options.TTL,
		Spool: options.Cache.Inflated, Counters: &o.counters, Log: options.Log,
		NewTempFile:               func() (request.TempFile, error) { return options.Cache.NewScratch(0) },
		AllowUnenforcedConditions: !options.StrictConditions,
	}
	o.s3 = sync.OnceValues(func() (backend, error) {
		return s3.New(context.Background(), s3.Options{Options: common, Anonymous: options.Anonymous})
	})
	o.gcs = sync.OnceValues(func() (backend, error) {
		return gcs.New(gcs.Options{Options: common, Anonymous: options.Anonymous}), nil
	})
	webWith := func(header http.Header) func() (backend, error) {
		return sync.OnceValues(func() (backend, error) { return web.New(web.Options{Options: common, Header: header}), nil })
	}
	o.web, o.strangers = webWith(header), webWith(nil)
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

func (o *Opener) backendFor(url string) (backend, error) {
	scheme, _, _ := strings.Cut(url, "://")
	switch strings.ToLower(scheme) {
	case "s3":
		return o.s3()
	case "gs", "gcs":
		return o.gcs()
	case "http", "https":
		if home := webOrigin(o.options.Source); home != "" && home != webOrigin(url) {
			return o.strangers()
		}
		return o.web()
	}
	return nil, fmt.Errorf("%s: a URL must start with s3://, gs://, http:// or https://", redact.URL(url))
}

// Open returns the directory or file at url, or an error that matches
// [store.ErrNotFound].
func (o *Opener) Open(ctx context.Context, url string) (store.Node, error) {
	service, err := o.backendFor(url)
	if err != nil {
		return nil, err
	}
	node, err := service.Open(ctx, url)
	// The page above a source may be a site's home page, and no index.
	if errors.Is(err, store.ErrUnlistable) || errors.Is(err, store.ErrNotFound) && webOrigin(url) != "" && o.isSource(url) {
		refused := errors.Is(err, store.ErrUnlistable) && webOrigin(url) == "" && slices.Contains(o.options.AbsentStatus, http.StatusForbidden)
		node, err = o.openBlindly(ctx, service, url, err)
		// A bucket that has refused every request has not said that the source is absent.
		if refused && o.isSource(url) && errors.Is(err, store.ErrNotFound) {
			err = fmt.Errorf(`%s: %w: either nothing is there, or the credentials may not read it (if the store has no metadata at its top, end the URL with "/")`,
				redact.URL(url), fs.ErrPermission)
		}
	} else if dir, ok := node.(store.Dir); ok {
		node = o.newTree(dir, url).root()
	}
	if err != nil {
		return nil, err
	}
	return o.cached(node, redact.URL(url)), nil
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
	return o.cached(t.root(), redact.URL(url)).(store.Dir), nil
}

func (o *Opener) destination(url string) (store.Dir, error) {
	if webOrigin(url) != "" {
		return nil, fmt.Errorf("%s: %w; write to a directory, s3:// or gs://", redact.URL(url), store.ErrReadOnly)
	}
	service, err := o.backendFor(url)
	if err != nil {
		return nil, err
	}
	return service.Dir(url)
}

// EnforcesConditions reports whether the server of the directory at url refuses
// a write whose [store.Condition] fails. It writes and deletes a small object.
func (o *Opener) EnforcesConditions(ctx context.Context, url string) (bool, error) {
	dir, err := o.destination(url)
	if err != nil {
		return false, err
	}
	return dir.(interface {
		EnforcesConditions(context.Context) (bool, error)
	}).EnforcesConditions(ctx)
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
		node = o.disk.Wrap(node, strings.TrimRight(name, "/"))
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
