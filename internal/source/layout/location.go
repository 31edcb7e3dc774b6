package layout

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

var (
	urlStart    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	windowsPath = regexp.MustCompile(`^([A-Za-z]:[\\/]|\\\\)`)
)

// Locate returns the location of a SOURCE given on the command line.
func Locate(written string) (Location, error) {
	if Location(written).IsURL() {
		return Location(written), nil
	}
	if written == "" {
		return "", errors.New("the source is empty; give a directory, a zip, a layout file or a URL")
	}
	if rest, ok := strings.CutPrefix(written, "~/"); ok {
		home, err := os.UserHomeDir()
		return Location(filepath.Join(home, rest)), err
	}
	absolute, err := filepath.Abs(written)
	return Location(absolute), err
}

// IsURL reports whether l is not a local path.
func (l Location) IsURL() bool {
	return urlStart.MatchString(string(l))
}

func (l Location) String() string { return redact.URL(string(l)) }

// split cuts a URL into its scheme and host, its path, and its "?" and query.
// In a bucket, "?" is a character like any other.
func (l Location) split() (site, path, query string) {
	if !l.IsURL() {
		return "", string(l), ""
	}
	text := string(l)
	if at := strings.IndexByte(text, '?'); at >= 0 && l.isWeb() {
		text, query = text[:at], text[at:]
	}
	host := strings.Index(text, "://") + len("://")
	if at := strings.IndexByte(text[host:], '/'); at >= 0 {
		return text[:host+at], text[host+at:], query
	}
	return text, "/", query
}

func (l Location) isWeb() bool {
	return l.IsURL() && strings.HasPrefix(strings.ToLower(string(l)), "http")
}

// Ext returns the extension of the last name, in lower case.
func (l Location) Ext() string {
	_, name, _ := l.split()
	return strings.ToLower(path.Ext(strings.TrimRight(name, "/")))
}

// Join returns the location at a relative path from the directory l. A URL
// keeps its query, which may be what grants access.
func (l Location) Join(relative string) Location {
	site, dir, query := l.split()
	if l.isWeb() {
		relative = (&url.URL{Path: relative}).EscapedPath()
	}
	return Location(site + path.Join(dir, relative) + query)
}

// resolve returns the location that is written in the file at l.
func (l Location) resolve(written string) (Location, error) {
	isLocal := strings.HasPrefix(written, "/") || strings.HasPrefix(written, "~/")
	switch {
	case written == "" || strings.ContainsRune(written, 0):
		return "", errors.New("this needs a path or a URL")
	case windowsPath.MatchString(written):
		return "", errors.New("this is a Windows path; write it relative to this file, with \"/\" between names")
	case l.IsURL() && (isLocal || strings.HasPrefix(strings.ToLower(written), "file:")):
		return "", errors.New("a remote layout may not name a local path; use a relative path or a URL")
	case isLocal || Location(written).IsURL():
		return Locate(written)
	}
	return l.Join("..").Join(written), nil
}

const placeholder = "{index}"

// template resolves a path with a placeholder that is written in the file at l.
func (l Location) template(written string) (*Template, error) {
	site, where, query := Location(written).split()
	before, after, found := strings.Cut(where, placeholder)
	if !found || strings.Count(written, placeholder) > 1 {
		return nil, errors.New("the path must contain " + placeholder + " exactly once, as in \"shards/" + placeholder + ".zarr\"")
	}
	folder, before := path.Split(before)
	if site+folder == "" {
		folder = "."
	}
	location, err := l.resolve(site + folder + query)
	if err != nil {
		return nil, err
	}
	if Location(written).isWeb() {
		var beforeErr, afterErr error
		before, beforeErr = url.PathUnescape(before)
		after, afterErr = url.PathUnescape(after)
		if beforeErr != nil || afterErr != nil {
			return nil, errors.New("the URL has a \"%\" that is no escape; write it as %25")
		}
	}
	after = strings.TrimRight(after, "/")
	if path.Clean("0"+after) != "0"+after {
		return nil, errors.New("no name after " + placeholder + " may be empty, \".\" or \"..\"")
	}
	return &Template{location, before, after}, nil
}

// AsFolder returns l with the final "/" by which a URL says that it is no file.
func (l Location) AsFolder() Location {
	if site, dir, query := l.split(); site != "" {
		return Location(site + strings.TrimSuffix(dir, "/") + "/" + query)
	}
	return l
}

// Base returns the last name of the path, as a key spells it.
func (l Location) Base() string {
	_, dir, _ := l.split()
	if name, err := url.PathUnescape(path.Base(dir)); err == nil && l.isWeb() {
		return name
	}
	return path.Base(dir)
}

// Canonical returns one spelling for all locations that are known to be the same.
// It follows the symbolic links of a local path.
func (l Location) Canonical() Location {
	site, dir, query := l.split()
	if site == "" {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			return Location(resolved)
		}
		return l
	}
	if parsed, err := url.Parse(string(l)); err == nil && l.isWeb() {
		usualPort := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
		parsed.Host = strings.TrimSuffix(strings.ToLower(parsed.Host), usualPort)
		parsed.Path, parsed.RawPath, parsed.Fragment = path.Join("/", parsed.Path), "", ""
		return Location(parsed.String())
	}
	scheme, bucket, _ := strings.Cut(site, "://")
	scheme = strings.ToLower(scheme)
	if scheme == "gcs" {
		scheme = "gs"
	}
	return Location(scheme + "://" + bucket + path.Clean(dir) + query)
}
