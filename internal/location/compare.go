package location

import (
	"net/url"
	"path"
	"path/filepath"
	"strings"
)

// Canonical returns one spelling for all locations that syntax and symbolic links
// show to be the same. Which schemes and web addresses lead to one bucket is known
// only to package backend.
func (l Location) Canonical() Location {
	if !l.IsURL() {
		return l.WithoutLinks()
	}
	if parsed, err := url.Parse(string(l)); err == nil && l.IsWeb() {
		usualPort := ":80"
		if parsed.Scheme == "https" {
			usualPort = ":443"
		}
		parsed.Host = strings.TrimSuffix(strings.ToLower(parsed.Host), usualPort)
		parsed.Path, parsed.RawPath, parsed.Fragment = path.Join("/", parsed.Path), "", ""
		return Location(parsed.String())
	}
	site, dir, query := l.WithScheme(l.Scheme()).Split()
	return Location(site + path.Clean(dir) + query)
}

// WithoutLinks follows the symbolic links in as much of a local path as exists.
func (l Location) WithoutLinks() Location {
	if l.IsURL() || l == "" {
		return l
	}
	if resolved, err := filepath.EvalSymlinks(string(l)); err == nil {
		return Location(resolved)
	}
	return l.InRealFolder()
}

// InRealFolder returns the location of a file with the links to its folder
// followed, so that ".." in it means what it means to a shell there.
func (l Location) InRealFolder() Location {
	folder := Location(filepath.Dir(string(l)))
	if l.IsURL() || folder == l {
		return l
	}
	return Location(filepath.Join(string(folder.WithoutLinks()), filepath.Base(string(l))))
}

// Contains reports whether inner is l or lies below it. It goes by spelling alone,
// so a caller who cares about links compares [Location.Canonical] locations.
func (l Location) Contains(inner Location) bool {
	outerSite, outerPath, _ := l.Split()
	innerSite, innerPath, _ := inner.Split()
	if outerSite != innerSite {
		return false
	}
	relative, err := filepath.Rel(outerPath, innerPath)
	return err == nil && filepath.IsLocal(relative)
}
