package layout

import (
	"bytes"
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/location"
)

// Format returns the text of a layout file that is to be saved at file. Locations
// inside that file's folder are written as relative paths; if file is empty, all are
// written in full. URLs lose their user and query, which may be secrets.
func (l *Layout) Format(file location.Location, asJSON bool) ([]byte, error) {
	top := printer{file}.layout(l)
	top.Content = slices.Insert(top.Content, 0, scalar("zarrfs"), number(version))
	if asJSON {
		return formatJSON(top)
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(top), encoder.Close())
	return text.Bytes(), err
}

// A printer builds the YAML nodes of a layout that is to be saved at file.
type printer struct{ file location.Location }

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
func number(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: text}
}
func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

// set adds an entry to a mapping, unless the value is an empty mapping.
func set(in *yaml.Node, key string, value *yaml.Node) {
	if value.Kind != yaml.MappingNode || len(value.Content) > 0 {
		in.Content = append(in.Content, scalar(key), value)
	}
}

func (p printer) layout(l *Layout) *yaml.Node {
	top, mounts, arrays := mapping(), mapping(), mapping()
	if l.Base != nil {
		set(top, "base", p.part(Part{Location: l.Base.Location, Inline: l.Base.Inline}))
	}
	if l.Base != nil && l.Base.Revision != "" {
		set(top, "revision", scalar(string(l.Base.Revision)))
	}
	if l.Concat != nil {
		set(top, "concat", p.concat(l.Concat))
	}
	for _, mount := range l.Mounts {
		set(mounts, mount.Path, p.part(mount.Part))
	}
	for _, shards := range l.ArrayShards {
		set(arrays, cmp.Or(shards.Path, "/"), p.arrayShards(shards))
	}
	set(top, "mounts", mounts)
	set(top, "array_shards", arrays)
	generated := mapping()
	for _, array := range l.Arrays {
		set(generated, array.Path, p.array(array))
	}
	set(top, "arrays", generated)
	set(top, "attrs", p.attrs(l.Attrs))
	if len(l.Follow) > 0 {
		set(top, "follow", p.follow(l.Follow))
	}
	if l.Billing != nil {
		set(top, "requester_pays", p.billing(*l.Billing))
	}
	if l.Select != nil {
		set(top, "select", scalar(strings.Join(l.Select.Windows, ",")))
	}
	return top
}

func (p printer) part(part Part) *yaml.Node {
	if part.Inline != nil {
		return p.layout(part.Inline)
	}
	at := scalar(p.formatLocation(part.Location))
	if part.Revision == "" {
		return at
	}
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
		scalar("base"), at, scalar("revision"), scalar(string(part.Revision)),
	}}
}

func (p printer) arrayShards(shards ArrayShards) *yaml.Node {
	entry, listed := mapping(), mapping()
	set(entry, "dims", number(strconv.Itoa(shards.Dims)))
	if t := shards.Template; t != nil {
		folder := location.Location(p.formatLocation(t.Folder))
		before, after := folder.Escape(t.Before), folder.Escape(t.After)
		entry.Style = yaml.FlowStyle
		set(entry, "path", scalar(strings.TrimSuffix(string(folder), "/")+"/"+before+placeholder+after))
	}
	for _, name := range slices.Sorted(maps.Keys(shards.Listed)) {
		set(listed, name, p.part(shards.Listed[name]))
	}
	set(entry, listedKey, listed)
	return entry
}

// formatLocation returns at as the layout file should name it.
func (p printer) formatLocation(at location.Location) string {
	if p.file == "" {
		return at.String()
	}
	site, folder, query := p.file.Join("..").Split()
	relative, inFolder := strings.CutPrefix(string(at), site+strings.TrimSuffix(folder, "/")+"/")
	if _, _, ownQuery := at.Split(); !inFolder || ownQuery != query {
		return at.String()
	}
	relative = strings.TrimSuffix(relative, query) // a reader gives each part the query of the file
	if unescaped, err := url.PathUnescape(relative); err == nil && at.IsWeb() {
		relative = unescaped
	}
	if resolved, _ := resolve(p.file, relative); resolved != at {
		return "./" + relative // it would be taken for "~/" or a drive
	}
	return relative
}
