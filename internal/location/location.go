// Package location says where something is: at a local path, at a web URL, or at
// the URL of a bucket. It is the only code that takes such text apart.
//
// It knows syntax, and no backend. The schemes http and https follow the rules of
// the web, with escapes and a query. Every other scheme is SCHEME://BUCKET/KEY, in
// which the key is taken literally, as the clouds' own tools take it. Azure's
// BUCKET may be CONTAINER@ACCOUNT, which package azureurl reads.
package location

import (
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location/redact"
)

// A Location is an absolute path or a URL. Formatting one leaves out a URL's
// user and query, which may be secrets; string(l) is the whole of it.
type Location string

// separator ends the scheme of a URL.
const separator = "://"

var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// Parse returns the location that a user wrote. A relative path starts from the
// working directory, and "~/" from the home directory.
func Parse(written string) (Location, error) {
	if written == "" {
		return "", errors.New("the location is empty; give a path or a URL")
	}
	if Location(written).IsURL() {
		return Location(written), nil
	}
	if rest, ok := strings.CutPrefix(written, "~/"); ok {
		home, err := os.UserHomeDir()
		return Location(filepath.Join(home, rest)), err
	}
	absolute, err := filepath.Abs(written)
	return Location(absolute), err
}

// HoldsURL reports whether there is a URL anywhere in text.
func HoldsURL(text string) bool { return strings.Contains(text, separator) }

// WithDefaultScheme returns address as a URL. An empty one stays empty.
func WithDefaultScheme(scheme, address string) string {
	if address == "" || HoldsURL(address) {
		return address
	}
	return scheme + separator + address
}

// String returns l without its secrets.
func (l Location) String() string { return redact.URL(string(l)) }

// IsURL reports whether l is not a local path.
func (l Location) IsURL() bool { return urlStart.MatchString(string(l)) }

// Scheme returns the scheme of a URL in lower case, and "" for a local path.
func (l Location) Scheme() string {
	if !l.IsURL() {
		return ""
	}
	scheme, _, _ := strings.Cut(string(l), separator)
	return strings.ToLower(scheme)
}

// WithScheme returns the URL l under another scheme.
func (l Location) WithScheme(scheme string) Location {
	_, rest, _ := strings.Cut(string(l), separator)
	return Location(scheme + separator + rest)
}

// IsWeb reports whether l is an http or https URL.
func (l Location) IsWeb() bool {
	scheme := l.Scheme()
	return scheme == "http" || scheme == "https"
}

// InBucket reports whether l is the URL of a bucket, or of a key in one.
func (l Location) InBucket() bool { return l.IsURL() && !l.IsWeb() }

// Bucket returns the bucket that l names, and the key in it, which may be empty.
func (l Location) Bucket() (name, key string) {
	_, rest, _ := strings.Cut(string(l), separator)
	name, key, _ = strings.Cut(rest, "/")
	return name, strings.Trim(key, "/")
}

// InBucketAt returns the URL of "BUCKET/KEY" under a scheme.
func InBucketAt(scheme, bucketAndKey string) Location {
	return Location(scheme + separator + strings.TrimLeft(bucketAndKey, "/"))
}

// WebOrigin returns the scheme, host and port of a web URL in lower case, and ""
// for any other location.
func (l Location) WebOrigin() string {
	if !l.IsWeb() {
		return ""
	}
	site, _, _ := Location(l.String()).Split()
	return strings.ToLower(site)
}

// Split cuts a URL into its scheme and host, its path, and its "?" and query.
// In a bucket, "?" is a character like any other. A local path is all path.
func (l Location) Split() (site, path, query string) {
	if !l.IsURL() {
		return "", string(l), ""
	}
	text := string(l)
	if at := strings.IndexByte(text, '?'); at >= 0 && l.IsWeb() {
		text, query = text[:at], text[at:]
	}
	host := strings.Index(text, separator) + len(separator)
	if at := strings.IndexByte(text[host:], '/'); at >= 0 {
		return text[:host+at], text[host+at:], query
	}
	return text, "/", query
}

// Join returns the location at a relative path from the directory l. A URL
// keeps its query, which may be what grants access.
func (l Location) Join(relative string) Location {
	site, dir, query := l.Split()
	return Location(site + path.Join(dir, l.Escape(relative)) + query)
}

// Escape returns a relative path as it is spelled in locations of l's scheme.
func (l Location) Escape(relative string) string {
	if l.IsWeb() {
		return (&url.URL{Path: relative}).EscapedPath()
	}
	return relative
}

// Base returns the last name of the path, as a key spells it.
func (l Location) Base() string {
	_, dir, _ := l.Split()
	name := path.Base(dir)
	if unescaped, err := url.PathUnescape(name); err == nil && l.IsWeb() {
		return unescaped
	}
	return name
}

// AsFolder returns l with the final "/" by which a URL says that it is no file.
func (l Location) AsFolder() Location {
	site, dir, query := l.Split()
	if site == "" {
		return l
	}
	return Location(site + strings.TrimSuffix(dir, "/") + "/" + query)
}

// Name returns l without its secrets and without a final "/", so that the usual
// spellings of one URL have one name.
func (l Location) Name() string { return strings.TrimRight(l.String(), "/") }
