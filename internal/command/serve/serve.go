// Package serve offers a tree over HTTP, read-only.
package serve

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/peer"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure a server.
type Options struct {
	// Origins may read from a browser. "*" stands for any.
	Origins []string
	// AllowOther answers every user of the machine on loopback too.
	AllowOther bool
	Log        *slog.Logger
}

// Serve answers on listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, root store.Dir, options Options) error {
	address, _ := listener.Addr().(*net.TCPAddr)
	server := &http.Server{
		Handler:           &handler{root: root, options: options, loopback: address != nil && address.IP.IsLoopback()},
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(options.Log.Handler(), slog.LevelWarn),
	}
	if !options.AllowOther {
		if err := peer.KeepToOwnUser(server, listener); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type handler struct {
	root     store.Dir
	options  Options
	loopback bool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Otherwise any web page could read the tree, by pointing its own name at 127.0.0.1.
	if h.loopback && !isLocalName(r.Host) {
		http.Error(w, "this server answers only to localhost and to addresses", http.StatusMisdirectedRequest)
		return
	}
	h.allowOrigin(w.Header(), r)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Allow", "GET, HEAD, OPTIONS")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		if err := h.get(w, r); err != nil {
			h.fail(w, r, err)
		}
	case http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, "this server is read-only", http.StatusMethodNotAllowed)
	}
}

func isLocalName(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil || host == "" || strings.EqualFold(host, "localhost")
}

func (h *handler) allowOrigin(header http.Header, r *http.Request) {
	origin := r.Header.Get("Origin")
	if slices.Contains(h.options.Origins, "*") {
		origin = "*"
	} else if len(h.options.Origins) > 0 {
		header.Set("Vary", "Origin")
	}
	if slices.Contains(h.options.Origins, origin) {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Methods", "GET, HEAD")
		header.Set("Access-Control-Allow-Headers", "Range, If-Match, If-None-Match, If-Range, If-Modified-Since")
		header.Set("Access-Control-Expose-Headers", "Accept-Ranges, Content-Length, Content-Range, ETag")
	}
}

// get returns an error only while nothing has been sent.
func (h *handler) get(w http.ResponseWriter, r *http.Request) error {
	node, err := h.resolve(r)
	if err != nil {
		return err
	}
	dir, isDir := node.(store.Dir)
	switch asDir := strings.HasSuffix(r.URL.Path, "/"); {
	case isDir && asDir:
		return h.sendListing(w, r, dir)
	case isDir:
		w.Header().Set("Location", link(path.Base(r.URL.Path), true))
		w.WriteHeader(http.StatusMovedPermanently)
		return nil
	case asDir:
		return store.ErrNotFound
	}
	return h.sendFile(w, r, node.(store.File))
}

// resolve returns the node that a request names. If its version is too recent to be
// trusted, resolve waits until it can be, so that the ETag is the same in the next
// response and still true after a restart.
func (h *handler) resolve(r *http.Request) (store.Node, error) {
	isSlash := func(r rune) bool { return r == '/' }
	// Resolve refuses "..", so no path leaves the tree.
	key := strings.Join(strings.FieldsFunc(r.URL.Path, isSlash), "/")
	node, err := store.Resolve(r.Context(), h.root, key)
	if err != nil || node.Info().TrustedFrom.IsZero() {
		return node, err
	}
	time.Sleep(time.Until(node.Info().TrustedFrom)) // two seconds at most
	if file, isFile := node.(store.File); isFile {
		// The lookup below may be answered from a cache, but a read makes the last
		// check of the version. If it fails, the response's own read reports that.
		_, _ = file.ReadAt(r.Context(), make([]byte, 1), 0)
	}
	return store.Resolve(r.Context(), h.root, key)
}

func (h *handler) sendFile(w http.ResponseWriter, r *http.Request, file store.File) error {
	info := file.Info()
	w.Header().Set("ETag", etag(info))
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("Content-Type", "application/octet-stream")
	if name := path.Base(r.URL.Path); strings.HasSuffix(name, ".json") || strings.HasPrefix(name, ".z") {
		w.Header().Set("Content-Type", "application/json")
	}
	response := &heldResponse{ResponseWriter: w, status: http.StatusOK}
	http.ServeContent(response, r, "", lastModified(info), store.NewReader(r.Context(), file))
	return h.conclude(response, r, response.err)
}

// processID goes into the ETag of a version that is not yet trusted, so that such a
// tag never matches after a restart.
var processID = rand.Text()

func etag(info store.Info) string {
	version := info.Version
	if !info.TrustedFrom.IsZero() {
		version += processID
	}
	digest := sha256.Sum256([]byte(version))
	return fmt.Sprintf(`"%x"`, digest[:16])
}

// lastModified returns the time for the Last-Modified header. It returns zero, which
// omits the header, while the file's second is not over: another version could get the
// same second and pass for unmodified.
func lastModified(info store.Info) time.Time {
	if info.ModTime.Unix() >= time.Now().Unix() {
		return time.Time{}
	}
	return info.ModTime
}

// conclude ends a response. If its content failed before anything was sent, it returns
// the error for the caller to report. If later, it aborts the connection.
func (h *handler) conclude(response *heldResponse, r *http.Request, err error) error {
	switch {
	case err == nil:
		response.release()
	case response.released:
		h.logFailure(r, err)
		panic(http.ErrAbortHandler) // breaking the connection is all that is left
	}
	return store.Required(err)
}

func (h *handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, store.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, store.ErrChanged):
		status = http.StatusServiceUnavailable
	case errors.Is(err, fs.ErrPermission):
		status = http.StatusBadGateway // several Zarr readers take 403 for an absent chunk
	}
	if status != http.StatusNotFound {
		h.logFailure(r, err)
	}
	w.Header().Del("Content-Range")
	w.Header().Del("ETag")
	http.Error(w, http.StatusText(status), status)
}

func (h *handler) logFailure(r *http.Request, err error) {
	if r.Context().Err() == nil {
		h.options.Log.Error("request failed", "path", r.URL.Path, "error", err)
	}
}
