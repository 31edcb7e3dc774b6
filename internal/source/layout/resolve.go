package layout

import (
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
)

var windowsPath = regexp.MustCompile(`^([A-Za-z]:[\\/]|\\\\)`)

// resolve turns a path or URL that is written in a layout file into a location. A
// relative path starts at the file's folder.
func resolve(file location.Location, written string) (location.Location, error) {
	written, _ = location.CutFormat(written)
	isLocal := strings.HasPrefix(written, "/") || strings.HasPrefix(written, "~/")
	switch {
	case written == "" || strings.ContainsRune(written, 0):
		return "", errors.New("this needs a path or a URL")
	case windowsPath.MatchString(written):
		return "", errors.New("this is a Windows path; write it relative to this file, with \"/\" between names")
	case file.IsURL() && (isLocal || strings.HasPrefix(strings.ToLower(written), "file:")):
		return "", errors.New("a remote layout may not name a local path; use a relative path or a URL")
	case isLocal || location.Location(written).IsURL():
		return location.Parse(written)
	}
	return file.Join("..").Join(written), nil
}

const placeholder = "{index}"

// parseTemplate resolves a path with a placeholder that is written in a layout file.
func parseTemplate(file location.Location, written string) (*Template, error) {
	site, where, query := location.Location(written).Split()
	before, after, found := strings.Cut(where, placeholder)
	if !found || strings.Count(written, placeholder) > 1 {
		return nil, errors.New("the path must contain " + placeholder + " exactly once, as in \"volume/" + placeholder + ".zarr\"")
	}
	folder, before := path.Split(before)
	if site+folder == "" {
		folder = "."
	}
	resolved, err := resolve(file, site+folder+query)
	if err != nil {
		return nil, err
	}
	if location.Location(written).IsWeb() {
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
	return &Template{resolved, before, after}, nil
}
