// Package layout describes composites as plain data, and reads that from layout
// files, from the JSON of the Python package shardedstore, and from --attach.
// It does no I/O.
package layout

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/store"
)

// Limits on the size of a layout.
const (
	MaxFileSize = 128 << 20
	// MaxDepth is how deeply composites may be parts of one another.
	MaxDepth = 16
	// maxDims is the largest rank of an array.
	maxDims = 32
	// maxPathLength is Linux's PATH_MAX.
	maxPathLength = 4096
)

// A Layout describes a composite. No path in it lies inside another.
type Layout struct {
	// At most one of Base and Concat is set, and has every key that nothing else claims.
	Base        *Part
	Concat      *Concat
	Mounts      []Mount
	ArrayShards []ArrayShards
	// Arrays are generated. They alone may lie inside a mount.
	Arrays []Array
	// Attrs apply to all of the above.
	Attrs []Attrs
	// Select, unless nil, cuts all of the above.
	Select *Select
	// Follow says where the references of the parts may lead. It does not apply within
	// a part that is another layout file.
	Follow []references.Follow
	// Billing, unless nil, is for the buckets of [Layout.Billed].
	Billing *backend.Billing
	// ShardedStore marks a composite that shardedstore wrote. It is read-only,
	// and its chunks are where that package put them.
	ShardedStore bool
}

// A Part is a source at a Location, or else an Inline composite.
type Part struct {
	Location location.Location
	// Revision, unless empty, chooses the commit of the repository at Location.
	Revision icechunk.Revision
	Inline   *Layout
	Origin   Origin
}

// Name returns the location that stands for the part in messages and labels. For an inline
// composite that is the one of its base, or of the first source that it joins.
func (p Part) Name() location.Location {
	switch {
	case p.Inline == nil:
		return p.Location
	case p.Inline.Base != nil:
		return p.Inline.Base.Name()
	case p.Inline.Concat != nil:
		return p.Inline.Concat.Pieces[0].Name()
	}
	return p.Origin.File
}

// A Mount is a part that is shown at a path.
type Mount struct {
	Path string
	Part
}

// ArrayShards describes a split array: the first Dims chunk indices of the array at
// Path choose a split store, which is named by Template or else in Listed.
type ArrayShards struct {
	Path     string // empty for an array at the top
	Dims     int
	Template *Template
	// Listed holds the stores by their indices, joined by "/" or "." as in shardedstore.
	Listed map[string]Part
	Origin Origin
}

// A Template names the store for an index: it is in Folder, at the key made of
// Before, the indices joined by "/", and After. Before holds no "/".
type Template struct {
	Folder        location.Location
	Before, After string
}

// An Origin says where something was written, for messages.
type Origin struct {
	File location.Location // empty for the command line
	Line int               // 0 if unknown
	Key  string
}

// Errorf returns an error that starts with the origin.
func (o Origin) Errorf(format string, args ...any) error {
	where := o.File.String()
	if o.Line > 0 {
		where += fmt.Sprintf(", line %d", o.Line)
	}
	if o.Key != "" {
		where = strings.TrimPrefix(fmt.Sprintf("%s: %.200s", where, location.Location(o.Key).String()), ": ")
	}
	if where == "" {
		return fmt.Errorf(format, args...)
	}
	return fmt.Errorf("%s: %w", where, fmt.Errorf(format, args...))
}

func (o Origin) below(key string) Origin {
	key = location.Location(key).String()
	if o.Key != "" {
		key = o.Key + "." + key
	}
	o.Key = key
	return o
}

// Parse reads the layout file or shardedstore configuration that is at file.
func Parse(file location.Location, text []byte) (*Layout, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, Origin{File: file}.Errorf("%w", err)
	}
	if parsed, isOne, err := parseShardedStore(file, text); isOne {
		return parsed, err
	}
	return parseYAML(file, text)
}

// Attach returns the composite of base, which may be nil, and of each
// PATH=SOURCE in attachments.
func Attach(base *Part, attachments []string) (*Layout, error) {
	l, paths := &Layout{Base: base}, claims{}
	for _, text := range attachments {
		path, source, found := strings.Cut(text, "=")
		if !found || source == "" || location.HoldsURL(path) {
			return nil, fmt.Errorf("--attach %s: write PATH=SOURCE, as in people=people.zarr.zip", location.Location(text))
		}
		at := Origin{Key: "--attach " + path}
		path, err := paths.claimMount(path, at)
		if err != nil {
			return nil, err
		}
		source, _ = location.CutFormat(source)
		attached, err := location.Parse(source)
		if err != nil {
			return nil, at.Errorf("%w", err)
		}
		l.Mounts = append(l.Mounts, Mount{path, Part{Location: attached, Origin: at}})
	}
	return l, nil
}

// claims records the paths in use in one layout, and the directories above them, in
// order to detect paths that overlap.
type claims map[string]claim

type claim struct {
	path   string // the claimed path, which is the map's key or lies below it
	origin Origin
}

func (c claims) claimMount(written string, at Origin) (string, error) {
	path, err := c.claim(written, at)
	if err == nil && path == "" {
		err = at.Errorf("a mount needs a path below the top, which is the base's")
	}
	return path, err
}

// claim records a path and returns it as a clean key. It fails if the path is invalid
// or overlaps an earlier one.
func (c claims) claim(written string, at Origin) (string, error) {
	if len(written) > maxPathLength {
		return "", at.Errorf("the path is longer than %d bytes", maxPathLength)
	}
	if location.HoldsURL(written) {
		return "", at.Errorf("a path in the composite must come first here, not a URL")
	}
	var path string
	var above []string
	for name := range strings.SplitSeq(written, "/") {
		if name == "" || name == "." {
			continue
		}
		if !store.ValidName(name) {
			return "", at.Errorf("a path may not contain %q", name)
		}
		above, path = append(above, path), store.Join(path, name)
	}
	for _, key := range append(above, path) {
		if other, taken := c[key]; taken && (other.path == key || key == path) {
			return "", at.Errorf("%q overlaps %q%s; paths may not repeat or lie inside one another, but a part can be a layout of its own",
				path, other.path, onLine(other.origin.Line))
		}
	}
	for _, key := range append(above, path) {
		c[key] = claim{path, at}
	}
	return path, nil
}

func onLine(line int) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf(" on line %d", line)
}
