package references

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// MaxLocation bounds the length of a location, with room for a signed query.
const MaxLocation = 16 << 10

// An address is a location in the one spelling that is compared and opened.
type address struct {
	// site is "SCHEME://HOST" or "SCHEME://BUCKET", and empty for a local path.
	site string
	// path is absolute, clean and without escapes.
	path string
	// user and query belong to a web URL. They take no part in comparing.
	user, query string
}

var (
	// cachingPrefix matches the steps of an fsspec URL chain that only keep a copy.
	cachingPrefix = regexp.MustCompile(`^((simple|file|block)cache::)+`)
	chainedURL    = regexp.MustCompile(`::[a-zA-Z][a-zA-Z0-9+.-]*://|^(zip|tar)://.*::`)
	fileScheme    = regexp.MustCompile(`(?i)^(file|local):(//localhost/|//|/)`)
	// disguisedParent matches names that some web servers take for "..".
	disguisedParent = regexp.MustCompile(`(?i)[/\\]\.\.[\\;]|\\\.\.(/|$)|/(%2e|\.)(%2e|\.)(/|$|%2f|%5c)`)
)

// parseAddress reads a location. A relative path starts at base. If escaped is set, all URLs
// are percent-encoded, and otherwise only those of the web.
func parseAddress(written string, base address, escaped bool) (address, error) {
	if written == "" || len(written) > MaxLocation {
		return address{}, fmt.Errorf("a location must have from 1 to %d bytes, and this one has %d", MaxLocation, len(written))
	}
	a, err := split(cachingPrefix.ReplaceAllString(written, ""), base, escaped)
	a.path = path.Clean("/" + a.path)
	switch {
	case err != nil:
	case strings.ContainsRune(a.site+a.path, 0):
		err = errors.New("it has a NUL byte")
	case a.isWeb() && disguisedParent.MatchString(a.path):
		err = errors.New(`a server may take a name in it for ".."`)
	}
	if err != nil {
		return address{}, fmt.Errorf("the location %.200q cannot be used: %w", location.Location(written), err)
	}
	return a, nil
}

// split takes a location apart, and leaves the cleaning of its path to the caller.
func split(written string, base address, escaped bool) (address, error) {
	at := location.Location(written)
	if fileScheme.MatchString(written) {
		written = withoutFileScheme(written)
		if escaped {
			written = unescape(written)
		}
		at = ""
	}
	switch {
	case chainedURL.MatchString(written):
		return address{}, errors.New("it is a chain of fsspec URLs, as for a file in an archive; make the references to plain files")
	case at.IsWeb():
		return splitWeb(at)
	case at.IsURL():
		site, key, _ := at.Split()
		if escaped {
			key = unescape(key)
		}
		site, _, _ = backend.Canonical(location.Location(site)).Split()
		return address{site: site, path: key}, nil
	case strings.HasPrefix(written, "/"):
		return address{path: written}, nil
	}
	return address{site: base.site, path: base.path + "/" + written}, nil
}

// withoutFileScheme returns the path in a file URL. As in fsspec, that may be relative.
func withoutFileScheme(written string) string {
	scheme := fileScheme.FindString(written)
	if scheme == "" || strings.HasSuffix(scheme, "://") {
		return written[len(scheme):]
	}
	return "/" + written[len(scheme):]
}

func splitWeb(at location.Location) (address, error) {
	withoutFragment, _, _ := strings.Cut(string(at), "#")
	site, escapedPath, query := location.Location(withoutFragment).Split()
	parsed, err := url.Parse(site)
	if err != nil || parsed.Host == "" { // the parser's error would quote the secrets
		return address{}, errors.New("it has no valid host")
	}
	a := address{path: unescape(escapedPath), query: query}
	if parsed.User != nil {
		a.user = parsed.User.String() + "@"
	}
	parsed.User = nil
	a.site, _, _ = location.Location(parsed.String()).Canonical().Split()
	return a, nil
}

// unescape decodes percent escapes. Text in which a "%" is no escape was never encoded.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

func (a address) isLocal() bool { return a.site == "" }

func (a address) isWeb() bool { return location.Location(a.site).IsWeb() }

// location returns the address with its secrets.
func (a address) location() location.Location {
	site := strings.Replace(a.site, "://", "://"+a.user, 1)
	return location.Location(site + location.Location(site).Escape(a.path) + a.query)
}

// String returns the address without its secrets.
func (a address) String() string { return a.site + location.Location(a.site).Escape(a.path) }

// asFolder is String with a final "/".
func (a address) asFolder() string { return strings.TrimSuffix(a.String(), "/") + "/" }

func (a address) parent() address {
	a.path = path.Dir(a.path)
	return a
}

// below returns the key of a in the folder outer, which is empty if they are the same.
func (a address) below(outer address) (key string, isBelow bool) {
	if a.site != outer.site {
		return "", false
	}
	key, isBelow = strings.CutPrefix(a.path+"/", strings.TrimSuffix(outer.path, "/")+"/")
	return strings.Trim(key, "/"), isBelow
}

// withoutLinks resolves the symbolic links in as much of a local path as exists.
func (a address) withoutLinks() address {
	if a.isLocal() {
		a.path = string(location.Location(a.path).WithoutLinks())
	}
	return a
}

func hasHiddenName(key string) bool { return strings.Contains("/"+key, "/.") }
