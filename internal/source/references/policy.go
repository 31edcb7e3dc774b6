package references

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/location"
)

// A policy says where references may lead.
type policy struct {
	// home is the folder that holds the source.
	home address
	// rules are those of the user, with the longest prefix first.
	rules []rule
	// areas returns all that may be read. It resolves links on first use.
	areas func() []area
}

// A rule is a [Follow]: what lies below from is read below to.
type rule struct{ from, to address }

// An area is a folder or a file that may be read.
type area struct {
	top        address
	withHidden bool
}

func newPolicy(source location.Location, follows []Follow, isInMount func(address) bool) *policy {
	// The errors of parseAddress are ignored: the source has been opened, and ParseFollow has
	// checked the rest. An address that failed is empty, and is left out.
	at, _ := parseAddress(string(source.InRealFolder()), address{}, false)
	p := &policy{home: at.parent()}
	for _, f := range follows {
		to, _ := parseAddress(string(cmp.Or(f.Location, f.Prefix)), address{}, false)
		for _, prefix := range []string{string(f.Prefix), f.Relative} {
			if from, err := parseAddress(prefix, p.home, false); err == nil && to.path != "" {
				p.add(from, to)
			}
		}
	}
	slices.SortStableFunc(p.rules, func(a, b rule) int { return len(b.from.path) - len(a.from.path) })
	p.areas = sync.OnceValue(func() (areas []area) {
		for _, r := range p.rules {
			top := r.to
			if !isInMount(top) {
				top = top.withoutLinks()
			}
			areas = append(areas, area{top: top, withHidden: true})
		}
		if at.path != "" {
			areas = append(areas, area{top: p.home})
		}
		return areas
	})
	return p
}

// add adds a rule, and another for its prefix with percent escapes decoded, because people
// copy a prefix from references that have those.
func (p *policy) add(from, to address) {
	p.rules = append(p.rules, rule{from, to})
	decoded := from
	decoded.path = unescape(from.path)
	if from.isWeb() || decoded.path == from.path || decoded.path != path.Clean(decoded.path) {
		return
	}
	if to == from {
		to = decoded
	}
	p.rules = append(p.rules, rule{decoded, to})
}

// move returns the address at which a is read, with the secrets that go with it.
func (p *policy) move(a address) address {
	for _, r := range p.rules {
		if key, isBelow := a.below(r.from); isBelow {
			moved := r.to
			moved.path = path.Join(moved.path, key)
			if moved.site == a.site {
				moved.user, moved.query = cmp.Or(a.user, moved.user), cmp.Or(a.query, moved.query)
			}
			a = moved
			break
		}
	}
	if _, isBelow := a.below(p.home); isBelow {
		a.user, a.query = cmp.Or(a.user, p.home.user), cmp.Or(a.query, p.home.query)
	}
	return a
}

// followsLinks reports whether any local file is permitted. Otherwise a remote source must not
// make this machine look at its files.
func (p *policy) followsLinks() bool {
	return slices.ContainsFunc(p.areas(), func(in area) bool { return in.top.isLocal() })
}

// resolve returns the address at which a is read, without links, and the area that permits it.
func (p *policy) resolve(a address) (_ address, _ area, permitted bool) {
	a = p.move(a)
	if p.followsLinks() {
		a = a.withoutLinks()
	}
	in, permitted := p.areaOf(a)
	return a, in, permitted
}

// areaOf returns the widest area that permits a.
func (p *policy) areaOf(a address) (widest area, found bool) {
	for _, in := range p.areas() {
		key, isBelow := a.below(in.top)
		if isBelow && (in.withHidden || !hasHiddenName(key)) && (!found || len(in.top.path) < len(widest.top.path)) {
			widest, found = in, true
		}
	}
	return widest, found
}

// permitsRedirect reports whether a server may send a request on to a. The step from HTTP to
// HTTPS leads to no other place.
func (p *policy) permitsRedirect(a address) bool {
	plain := a
	plain.site = strings.Replace(a.site, "https://", "http://", 1)
	_, permitted := p.areaOf(a)
	_, plainPermitted := p.areaOf(plain)
	return a.isWeb() && (permitted || plainPermitted)
}
