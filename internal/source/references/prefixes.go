package references

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
)

// maxGroups bounds the number of prefixes that are reported for one source.
const maxGroups = 1000

// A Prefix is a folder that references lead to.
type Prefix struct {
	Prefix string `json:"prefix"`
	// Location is where it is read from, if that is elsewhere.
	Location string `json:"location,omitempty"`
	// Needs is the flag that would let references lead there, and is empty if they may.
	Needs string `json:"needs,omitempty"`
}

// Warning tells what to do about a prefix that Needs a flag.
func (p Prefix) Warning() string {
	return "some chunks cannot be read; if you trust the references, add " + p.Needs
}

// Prefixes returns the prefixes in use, in order and without secrets. It opens no target.
func (t *Targets) Prefixes(ctx context.Context) ([]Prefix, error) {
	groups, err := t.sample(ctx)
	if err == nil && len(groups) == 0 && !t.options.SampleSuffices {
		groups, err = t.group(ctx, t.options.All)
	}
	prefixes := make([]Prefix, len(groups))
	for i, g := range groups {
		prefixes[i].Prefix = g.prefix()
		if !g.permitted {
			prefixes[i].Needs = followFlag(escapePrefix(g.prefix()))
		} else if moved := t.policy.move(g.folder); moved.String() != g.folder.String() {
			prefixes[i].Location = group{folder: moved, isFile: g.isFile}.prefix()
		}
	}
	return prefixes, err
}

// Locations yields every location that the references name or are read from, whether or not
// they may lead there. It may repeat them.
func (t *Targets) Locations(ctx context.Context) iter.Seq2[location.Location, error] {
	return func(yield func(location.Location, error) bool) {
		for named, err := range t.addresses(ctx, t.options.All) {
			if err != nil {
				yield("", err)
				return
			}
			moved := t.policy.move(named.address)
			if !yield(moved.location(), nil) || moved.String() != named.String() && !yield(named.location(), nil) {
				return
			}
		}
	}
}

// A listed address is that of a target, or of a folder of targets.
type listed struct {
	address
	written string
}

// addresses parses a listing, and leaves out most repeats. It skips what is no location,
// since that leads nowhere.
func (t *Targets) addresses(ctx context.Context, list Listing) iter.Seq2[listed, error] {
	const maxRemembered = 1 << 16
	return func(yield func(listed, error) bool) {
		if list == nil {
			return
		}
		seen := map[string]bool{}
		for written, err := range list(ctx) {
			if err != nil {
				yield(listed{}, err)
				return
			}
			if seen[written] {
				continue
			}
			if len(seen) == maxRemembered {
				clear(seen)
			}
			seen[written] = true
			if chainedURL.MatchString(written) { // it cannot be read, but the archive at its end must be kept
				written = written[strings.LastIndex(written, "::")+len("::"):]
			}
			a, err := parseAddress(written, t.policy.home, t.options.Escaped)
			if err == nil && !yield(listed{a, written}, nil) {
				return
			}
		}
	}
}

// A group is the deepest folder that holds some locations, which are all permitted or all not.
type group struct {
	folder address
	// isFile says that folder is the one file of the group instead.
	isFile    bool
	permitted bool
	// example is one of the locations as it was written.
	example string
}

func (g group) prefix() string {
	if g.isFile {
		return spellLike(g.example, g.folder.String())
	}
	return spellLike(g.example, g.folder.asFolder())
}

type sampleKey struct{ targets *Targets }

func (t *Targets) sample(ctx context.Context) ([]group, error) {
	return cache.Fresh(ctx, t.options.Cache, sampleKey{t}, t.options.TTL, func(ctx context.Context, _ []group) ([]group, int64, error) {
		groups, err := t.group(ctx, t.options.Sample)
		return groups, nodeCost * int64(1+len(groups)), err
	})
}

// group sorts the locations of a listing into a few groups.
func (t *Targets) group(ctx context.Context, list Listing) ([]group, error) {
	groups := map[string]group{}
	for a, err := range t.addresses(ctx, list) {
		if err != nil {
			return nil, err
		}
		if t.policy.followsLinks() && t.isInMount(a.address) {
			continue // resolving its links would ask the mount
		}
		key, next := t.groupOf(a)
		g, found := groups[key]
		if !found && len(groups) < maxGroups {
			groups[key] = next
		} else if found {
			for _, holds := next.folder.below(g.folder); !holds; _, holds = next.folder.below(g.folder) {
				g.folder, g.isFile = g.folder.parent(), false
			}
			groups[key] = g
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b group) int { return cmp.Compare(a.prefix(), b.prefix()) }), nil
}

// groupOf returns the group of one location, and a key that those share with which it may be
// merged. No merged prefix is all of this machine, or takes in more that is hidden.
func (t *Targets) groupOf(a listed) (key string, _ group) {
	g := group{folder: a.address, example: a.written}
	if !strings.HasSuffix(a.written, "/") {
		g.isFile = narrowPrefix(a.address) == a.String()
		if !g.isFile {
			g.folder = a.parent()
		}
	}
	for _, r := range t.policy.rules {
		if _, isBelow := a.below(r.from); isBelow {
			if _, holdsFolder := g.folder.below(r.from); !holdsFolder {
				g.folder, g.isFile = a.address, true
			}
			g.permitted = true
			return "rule " + r.from.String(), g
		}
	}
	if _, in, permitted := t.policy.resolve(a.address); permitted {
		g.permitted = true
		return "area " + in.top.String(), g
	}
	if g.isFile || hasHiddenName(a.path) {
		return "only " + g.folder.String(), g
	}
	return "refused " + firstNames(g.folder), g
}

// firstNames returns the site of a URL, or the first two names of a local path.
func firstNames(a address) string {
	if !a.isLocal() {
		return a.site
	}
	names := strings.SplitN(a.path, "/", 4)
	return strings.Join(names[:min(len(names), 3)], "/")
}
