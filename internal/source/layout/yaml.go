package layout

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
)

// version is the version of the layout file format.
const version = "1"

func parseYAML(file location.Location, text []byte) (*Layout, error) {
	top, err := decode(file, text)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(top); err != nil {
		return nil, err
	}
	return top.layout(field{"zarrfs", func(value) error { return nil }})
}

// layout reads a composite. further lists the keys that its mapping may have besides
// the usual sections.
func (v value) layout(further ...field) (*Layout, error) {
	r := &reader{paths: claims{}, arrayPaths: claims{}}
	var revision icechunk.Revision
	// A new section is one more line here, and a field of Layout.
	if err := v.fields(append(further, fields{
		{"base", r.base},
		{"concat", r.concatStores},
		{"mounts", func(v value) error { return v.each(r.mount) }},
		{"array_shards", func(v value) error { return v.each(r.arrayShards) }},
		{"arrays", func(v value) error { return v.each(r.array) }},
		{"attrs", r.attrs},
		{"select", r.selectWindows},
		{"follow", r.follow},
		{"requester_pays", r.requesterPays},
		{"revision", revisionInto(&revision)},
	}...)); err != nil {
		return nil, err
	}
	switch l := &r.layout; {
	case l.Base != nil && l.Concat != nil:
		return nil, l.Concat.Origin.Errorf("a layout has either \"base:\" or \"concat:\"; put one of them under \"mounts:\"")
	case l.Base == nil && len(l.ArrayShards) > 0:
		return nil, l.ArrayShards[0].Origin.Errorf("the array's metadata must be in a base store; add \"base:\"")
	case l.Base == nil && l.Concat == nil && len(r.paths)+len(l.Arrays) == 0:
		return nil, v.origin.Errorf("the layout is empty; add \"base:\", \"concat:\", \"mounts:\" or \"arrays:\"")
	case revision != "":
		return l, l.applyRevision(revision, v.origin)
	}
	return &r.layout, nil
}

func decode(file location.Location, text []byte) (value, error) {
	var document, second yaml.Node
	at := Origin{File: file}
	decoder := yaml.NewDecoder(bytes.NewReader(respellJSON(text)))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return value{}, at.Errorf("the file is empty; a layout starts with \"zarrfs: %s\"", version)
	}
	if err == nil {
		if err = decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
			return value{}, Origin{File: file, Line: second.Line}.Errorf("a layout file holds one document; remove the \"---\"")
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return value{}, at.Errorf("not a zip archive or a valid layout file: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), likelyRemedy(text))
	}
	at.Line = document.Content[0].Line
	return value{node: document.Content[0], origin: at}, nil
}

var (
	markdownFence = regexp.MustCompile("(?m)^```")
	leadingStar   = regexp.MustCompile(`[\s,\[]\*[^\w-]`)
	slashComment  = regexp.MustCompile(`(?m)(^|\s)//`)
)

// likelyRemedy returns advice on common mistakes that the YAML parser's messages do
// not explain, or "" if text shows none.
func likelyRemedy(text []byte) string {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return "" // it is no text at all
	case markdownFence.Match(text):
		return "; remove the lines that start with ```"
	case leadingStar.Match(text):
		return `; put a pattern that starts with "*" in quotes`
	case slashComment.Match(text):
		return `; a comment starts with "#", not "//"`
	case bytes.ContainsAny(text, "\t\u00a0"):
		return "; replace its tabs and no-break spaces with plain spaces"
	}
	return ""
}

var jsonString = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// respellJSON rewrites the escapes that JSON has and the YAML parser lacks: "\/" and
// surrogate pairs. Line numbers do not change.
func respellJSON(text []byte) []byte {
	if !bytes.ContainsRune(text, '\\') || !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(literal []byte) []byte {
		var decoded string
		_ = json.Unmarshal(literal, &decoded) // cannot fail: the whole text is valid JSON
		return []byte(strconv.Quote(decoded))
	})
}

// checkVersion refuses a file that is not a layout of this version. It runs before the
// keys are read, so that a newer file is reported as such and not for its unknown
// keys.
func checkVersion(top value) error {
	found := map[string]value{}
	if top.node.Kind == yaml.MappingNode {
		if err := top.each(func(v value) error { found[v.name] = v; return nil }); err != nil {
			return err
		}
	}
	stated, ok := found["zarrfs"]
	switch {
	case !ok && found["zarr_format"].node != nil:
		return Origin{File: top.origin.File}.Errorf("this is Zarr metadata; give the directory that holds it")
	case !ok && found["record_size"].node != nil:
		return Origin{File: top.origin.File}.Errorf("this is the metadata of Kerchunk references in Parquet; give the directory that holds it")
	case !ok && found["config"].node != nil:
		return top.origin.Errorf("the \"name\" of a shardedstore configuration must be %q", shardedStoreClass)
	case !ok:
		return top.origin.Errorf("not a zip archive or a layout file, which starts with \"zarrfs: %s\"", version)
	case strings.TrimSuffix(stated.node.Value, ".0") != version:
		return stated.origin.Errorf("this zarrfs reads layout version %s, not %.20q", version, location.Location(stated.node.Value))
	}
	return nil
}

func partAt(written string, at Origin) (Part, error) {
	resolved, err := resolve(at.File, written)
	if err != nil {
		return Part{}, at.Errorf("%w", err)
	}
	return Part{Location: resolved, Origin: at}, nil
}

// A reader gathers a layout, a section at a time.
type reader struct {
	layout Layout
	paths  claims

	arrayPaths claims
	literals   int // how many values and attributes have been read
}

func (r *reader) base(v value) error {
	part, err := v.part()
	r.layout.Base = &part
	return err
}

func (r *reader) mount(v value) error {
	path, err := r.paths.claimMount(v.name, v.origin)
	if err != nil {
		return err
	}
	part, err := v.part()
	r.layout.Mounts = append(r.layout.Mounts, Mount{path, part})
	return err
}

func (r *reader) arrayShards(v value) error {
	path, err := r.paths.claim(v.name, v.origin)
	if err != nil {
		return err
	}
	shards := ArrayShards{Path: path, Origin: v.origin}
	if err := v.fields(fields{{"dims", shards.readDims}, {"path", shards.readTemplate}, {listedKey, shards.readListed}}); err != nil {
		return err
	}
	if shards.Dims == 0 || (shards.Template == nil) == (shards.Listed == nil) {
		return v.origin.Errorf("this needs both dims and path, as in {dims: 1, path: \"volume/%s.zarr\"}", placeholder)
	}
	r.layout.ArrayShards = append(r.layout.ArrayShards, shards)
	return shards.checkListed()
}

func (s *ArrayShards) readDims(v value) (err error) {
	if s.Dims, err = strconv.Atoi(v.node.Value); err != nil || s.Dims < 1 || s.Dims > maxDims {
		return v.origin.Errorf("this needs the number of leading dimensions that choose a store, from 1 to %d", maxDims)
	}
	return nil
}

func (s *ArrayShards) readTemplate(v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	if s.Template, err = parseTemplate(v.origin.File, text); err != nil {
		return v.origin.Errorf("%w", err)
	}
	return nil
}
