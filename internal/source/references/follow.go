package references

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// A Follow lets references lead to a prefix, as the flag --follow does.
type Follow struct {
	// Prefix is a folder or a file, as references name it.
	Prefix location.Location
	// Location, unless empty, is where that is read from instead.
	Location location.Location
	// Relative is the prefix as it was written, if that was a relative path. With a Location,
	// it also stands for the relative references that start with it.
	Relative string
}

// ParseFollow reads PREFIX[=LOCATION]. resolve turns a path or URL in it into a location, and
// refuses one that its author may not name.
func ParseFollow(text string, resolve func(written string) (location.Location, error)) (Follow, error) {
	prefix, moved, isMoved := cutFollow(strings.TrimSpace(text))
	if prefix == "" || isMoved && moved == "" {
		return Follow{}, errors.New("write PREFIX or PREFIX=LOCATION, as in s3://bucket/data/ or /old/data=/new/data")
	}
	if !isMoved {
		at, err := resolveReadable(prefix, resolve)
		return Follow{Prefix: at}, err
	}
	// Nothing is read at a prefix that is moved, so it may be anywhere.
	f := Follow{Prefix: location.Location(withoutFileScheme(prefix))}
	var err error
	if !f.Prefix.IsURL() && !strings.HasPrefix(string(f.Prefix), "/") {
		f.Relative = string(f.Prefix)
		f.Prefix, err = resolve(f.Relative)
	}
	if err == nil {
		_, err = parseAddress(string(f.Prefix), address{}, false)
	}
	if err == nil {
		f.Location, err = resolveReadable(moved, resolve)
	}
	return f, err
}

// cutFollow cuts text at its first "=", other than one that is written as `\=` or lies in the
// query of a web URL.
func cutFollow(text string) (prefix, moved string, isMoved bool) {
	end := len(text)
	if _, _, query := location.Location(text).Split(); query != "" {
		end -= len(query)
	}
	prefix = text
	for i := range end {
		if text[i] == '=' && !strings.HasSuffix(text[:i], `\`) {
			prefix, moved, isMoved = text[:i], text[i+1:], true
			break
		}
	}
	return strings.ReplaceAll(strings.TrimSpace(prefix), `\=`, "="), strings.TrimSpace(moved), isMoved
}

func escapePrefix(prefix string) string { return strings.ReplaceAll(prefix, "=", `\=`) }

func resolveReadable(written string, resolve func(string) (location.Location, error)) (location.Location, error) {
	at, err := resolve(withoutFileScheme(written))
	if err == nil && at.IsURL() {
		if _, err = backend.For(at); err != nil {
			err = fmt.Errorf("%w; write PREFIX=LOCATION to read it from elsewhere", err)
		}
	}
	if err == nil {
		_, err = parseAddress(string(at), address{}, false)
	}
	return at, err
}

// IsRemote reports whether f lets references lead to a server.
func (f Follow) IsRemote() bool {
	return f.Location.IsURL() || f.Location == "" && f.Prefix.IsURL()
}

// String returns the text that [ParseFollow] reads, without the secrets of URLs.
func (f Follow) String() string {
	switch {
	case f.Location == "":
		return escapePrefix(f.Prefix.String())
	case f.Relative != "":
		return escapePrefix(f.Relative) + "=" + f.Location.String()
	}
	return escapePrefix(f.Prefix.String()) + "=" + f.Location.String()
}
