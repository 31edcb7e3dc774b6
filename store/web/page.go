package web

import (
	"errors"
	"io"
	"net/url"
	"path"
	"regexp"
	"strings"

	"golang.org/x/net/html"

	"github.com/zarrfs/zarrfs/store"
)

var (
	// indexTitle matches how servers title an index, up to the directory's path.
	indexTitle = regexp.MustCompile(`(?i)^(index of|directory listing( for| of)?|listing of|listing directory|files within|directory:)\s*`)

	// These are the signs that a page holds only a part of an index.
	pagingRelation  = regexp.MustCompile(`(?i)\b(next|prev|previous)\b`)
	pagingParameter = regexp.MustCompile(`(?i)page|offset|marker|cursor|continu|after|start|skip|next|^(p|from)$`)
	pagingLabel     = regexp.MustCompile(`(?i)\b(next|more|older|previous|show all|page \d+)\b|^(\d+|[>»›→]+)$`)
	pagingRemark    = regexp.MustCompile(`(?i)\b(truncated|not shown|page \d+|(showing|first|only) \d+|\d+ more)\b`)
)

// A page is what an HTML page says about the directory that it stands for.
type page struct {
	at *url.URL
	// names are the children that it links to. Those of directories end in "/".
	names []string
	// titled is set if its title or heading is that of an index of the directory.
	titled bool
	// plainLinks is set if the text of a link is the name that it leads to.
	plainLinks bool
	// paged is set if it leads to further pages, or says that entries are left out.
	paged bool
	// hasProse is set if it shows anything besides the names of children.
	hasProse bool
	// opened and closed hold the elements whose start and end tags it has.
	opened, closed map[string]bool
}

// isIndex tells a server's index from a page that merely has links. The index of
// Go's file server has no title, and is nothing but links in a <pre>.
func (p *page) isIndex() bool {
	if len(p.names) == 0 && p.opened["script"] {
		return false // the script would fetch the entries
	}
	return p.titled || p.opened["pre"] && !p.hasProse
}

// hasEnd reports whether the outermost element of the page was closed.
func (p *page) hasEnd() bool {
	return p.closed["html"] || p.closed["body"] || !p.opened["html"] && p.closed["pre"]
}

func parsePage(text io.Reader, at *url.URL) (*page, error) {
	parser := pageParser{page: &page{at: at, opened: map[string]bool{}, closed: map[string]bool{}}}
	tokens := html.NewTokenizer(text)
	for {
		switch tokens.Next() {
		case html.ErrorToken:
			parser.finishElement()
			if errors.Is(tokens.Err(), io.EOF) {
				return parser.page, nil
			}
			return parser.page, tokens.Err()
		case html.StartTagToken, html.SelfClosingTagToken:
			parser.startTag(tokens.Token())
		case html.EndTagToken:
			parser.endTag(tokens.Token().Data)
		case html.TextToken:
			parser.text(string(tokens.Text()))
		}
	}
}

// A pageParser gathers the text of the elements that matter, one at a time.
type pageParser struct {
	*page
	element html.Token // its Data is empty between such elements
	content strings.Builder
}

func (p *pageParser) startTag(tag html.Token) {
	p.opened[tag.Data] = true
	if pagingRelation.MatchString(attribute(tag, "rel")) {
		p.paged = true
	}
	switch tag.Data {
	case "a", "button", "title", "h1", "script", "style":
		p.finishElement()
		p.element = tag
	}
}

func (p *pageParser) endTag(name string) {
	p.closed[name] = true
	if name == p.element.Data {
		p.finishElement()
	}
}

func (p *pageParser) text(text string) {
	if p.element.Data != "" {
		p.content.WriteString(text)
	} else if strings.TrimSpace(text) != "" {
		p.hasProse = true
		p.paged = p.paged || pagingRemark.MatchString(text)
	}
}

func (p *pageParser) finishElement() {
	text := strings.TrimSpace(p.content.String())
	switch p.element.Data {
	case "title", "h1":
		p.addTitle(text)
	case "a":
		p.addLink(attribute(p.element, "href"), text)
	case "button":
		p.paged = p.paged || pagingLabel.MatchString(text)
	}
	p.element = html.Token{}
	p.content.Reset()
}

// addTitle notes whether a title or heading is that of an index. It must name a path,
// so that "Index of our datasets" does not count. Behind a proxy, that path need not
// be the one that was asked for.
func (p *page) addTitle(text string) {
	p.hasProse = true
	dir := strings.TrimSuffix(p.at.Path, "/")
	rest := indexTitle.ReplaceAllString(text, "")
	if rest != text {
		endsInName := path.Base(rest) == path.Base(dir)
		p.titled = p.titled || rest == "" || strings.HasPrefix(rest, "/") || endsInName
	}
	// The title of Caddy and rclone is the path alone, and that of IIS is "host - path".
	shown := strings.TrimPrefix(text, p.at.Hostname()+" - ")
	if strings.HasPrefix(shown, "/") && strings.HasSuffix(dir, strings.TrimSuffix(shown, "/")) {
		p.titled = true
	}
	p.paged = p.paged || pagingRemark.MatchString(strings.Replace(text, dir, "", 1))
}

func (p *page) addLink(href, text string) {
	target, err := p.at.Parse(href)
	if err != nil || target.Host != p.at.Host {
		p.hasProse = true
		return
	}
	dir := strings.TrimSuffix(p.at.Path, "/") + "/"
	name, below := strings.CutPrefix(target.Path, dir)
	if below && store.ValidName(strings.TrimSuffix(name, "/")) {
		p.names = append(p.names, name)
		if isLabelOf(name, text) {
			p.plainLinks = true
			return
		}
	}
	p.hasProse = true
	// A link up the path is labelled with a name, which may be "2" or "next".
	isBreadcrumb := strings.HasPrefix(dir, target.Path) && path.Base(target.Path) == strings.Trim(text, "/") && target.RawQuery == ""
	if !isBreadcrumb && (pagingLabel.MatchString(text) || asksForAnotherPage(target, p.at)) {
		p.paged = true
	}
}

// isLabelOf reports whether the text of a link is the name that it leads to. Servers
// may shorten a long name with "..>", and mark a symbolic link with "@".
func isLabelOf(name, text string) bool {
	if start, shortened := strings.CutSuffix(text, "..>"); shortened {
		return strings.HasPrefix(name, start)
	}
	return strings.Trim(text, "/") == strings.Trim(name, "/") || text == strings.Trim(name, "/")+"@"
}

func asksForAnotherPage(target, at *url.URL) bool {
	for key, values := range target.Query() {
		if value := values[0]; pagingParameter.MatchString(key) && value != "" && value != "0" && value != at.Query().Get(key) {
			return true
		}
	}
	return false
}

func attribute(tag html.Token, key string) string {
	for _, attribute := range tag.Attr {
		if attribute.Key == key {
			return attribute.Val
		}
	}
	return ""
}
