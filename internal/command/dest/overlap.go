package dest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// checkApart refuses targets that overlap one another or the source, and a
// source that is not whole.
func checkApart(ctx context.Context, targets []Target, options Options) error {
	taken := &targetIndex{at: map[string][]*Target{}, above: map[string]*Target{}}
	links := linkSearch{ctx: ctx, targets: taken, seen: map[string]bool{}}
	anyLocal := false
	for i := range targets {
		if err := taken.add(&targets[i]); err != nil {
			return err
		}
		_, err := os.Lstat(string(targets[i].folder()))
		links.thorough = links.thorough || options.Overwrite && err == nil && !targets[i].IsFile
		anyLocal = anyLocal || !targets[i].Location.IsURL()
	}
	for _, kept := range options.Keep {
		if found := taken.find(kept); found != nil {
			return fmt.Errorf("the destination %s overlaps %s", found.Location, kept)
		}
	}
	if options.Source == nil {
		return nil
	}
	if options.Privacy == nil {
		return errors.New("a run that reads a source must watch its permissions")
	}
	if err := checkPatterns(options.Source.Source.Patterns, targets); err != nil {
		return err
	}
	parts := partsOf(options.Source.Source)
	if len(parts) > 0 { // a source without a location has no journal
		if err := options.Source.CheckNoJournal(ctx); err != nil {
			return err
		}
	}
	for _, part := range parts {
		if found := taken.find(part); found != nil {
			return errOverlap(found.Location, part.String())
		}
	}
	for _, part := range parts {
		if anyLocal && !part.IsURL() {
			if err := links.search(string(part)); err != nil {
				return err
			}
		}
	}
	if err := checkBeforeDeleting(ctx, targets, taken, options); err != nil {
		return err
	}
	return CheckFinished(ctx, options.Source.Source.Root, "the source")
}

func checkPatterns(patterns []location.Pattern, targets []Target) error {
	for _, pattern := range patterns {
		for _, target := range targets {
			if pattern.Covers(target.Location) {
				return fmt.Errorf("the destination %s matches the source %s, and would become part of it; choose one that does not", target.Location, pattern)
			}
		}
	}
	return nil
}

func mayExist(target Target) bool {
	if target.Location.IsURL() {
		return true
	}
	_, err := os.Lstat(string(target.Location))
	return !errors.Is(err, fs.ErrNotExist)
}

// checkBeforeDeleting makes the checks that read all references, if a DEST is about to be deleted.
func checkBeforeDeleting(ctx context.Context, targets []Target, taken *targetIndex, options Options) error {
	if !options.Overwrite || !slices.ContainsFunc(targets, mayExist) {
		return nil
	}
	if err := checkReferences(ctx, options.Source.Source, taken); err != nil {
		return err
	}
	return checkBehindMounts(ctx, options.Source, targets, taken)
}

// checkReferences refuses a DEST that holds a file which a reference of the source leads to.
func checkReferences(ctx context.Context, src *source.Source, taken *targetIndex) error {
	for at, err := range src.Targets(ctx) {
		if err != nil {
			return fmt.Errorf("cannot tell whether the source refers to files in the destination, so that is not replaced: %w", err)
		}
		if found := taken.find(at); found != nil {
			return errOverlap(found.Location, at.String()+", which its references lead to")
		}
	}
	return ctx.Err()
}

func partsOf(src *source.Source) []location.Location {
	parts := slices.Clone(src.Locations)
	for _, template := range src.Beside {
		// A store that is not there yet would become part of the source.
		parts = append(parts, template.Folder.Join(template.Before+"0"+template.After))
		entries, _ := os.ReadDir(string(template.Folder)) // what fails here fails to be read too
		for _, entry := range entries {
			if template.Starts(entry.Name(), 1) || template.Starts(entry.Name(), 2) {
				parts = append(parts, template.Folder.Join(entry.Name()))
			}
		}
	}
	return append(parts, behindMounts(parts)...)
}

func errOverlap(at location.Location, part string) error {
	return fmt.Errorf("the destination %s overlaps the source at %s; choose one outside it", at, part)
}

// A targetIndex finds targets by the identity of the places that they may write or delete.
type targetIndex struct {
	at    map[string][]*Target // by Location, which targets with a Template may share
	above map[string]*Target   // by each directory on the way there
}

func (t *targetIndex) add(target *Target) error {
	first := target.Location
	if target.Template != nil {
		first = first.Join(target.Template.Key(slices.Repeat([]string{"0"}, target.Dims)))
	}
	if other := t.find(first); other != nil {
		return fmt.Errorf("the parts %s and %s of the destination overlap", other.Location, first)
	}
	steps := lineage(target.Location)
	t.at[steps[0].identity] = append(t.at[steps[0].identity], target)
	for _, step := range lineage(first) {
		t.above[step.identity] = target
	}
	return nil
}

// find returns a target that is at, inside or around a location, or nil.
func (t *targetIndex) find(at location.Location) *Target {
	steps := lineage(at)
	for _, step := range steps {
		for _, target := range t.at[step.identity] {
			if target.Template == nil || target.Template.Starts(step.next, target.Dims) {
				return target
			}
		}
	}
	return t.above[steps[0].identity]
}

// Overlap reports whether a and b are the same, or one is inside the other.
func Overlap(a, b location.Location) bool { return within(a, b) || within(b, a) }

func within(inner, outer location.Location) bool {
	identity := lineage(outer)[0].identity
	return slices.ContainsFunc(lineage(inner), func(s step) bool { return s.identity == identity })
}

// A step is one directory on the way to a location: its identity, and the name of its
// entry that comes next.
type step struct{ identity, next string }

// lineage returns a location and then every directory through which it is
// reached, as it is spelled and with links followed. It need not exist.
func lineage(at location.Location) (steps []step) {
	spellings := []string{objectName(at)}
	if !at.IsURL() {
		spellings = slices.Compact([]string{string(at.WithoutLinks()), string(at)})
	}
	for _, path := range spellings {
		for next := ""; path != "." && next != "/"; path, next = filepath.Dir(path), filepath.Base(path) {
			steps = append(steps, step{identify(path), next})
		}
	}
	return steps
}

// identify returns a text that is equal for paths that name the same directory. It
// uses device and inode numbers where it can, which sees through bind mounts and
// case-insensitive names.
func identify(path string) string {
	if !filepath.IsAbs(path) || path == "/" {
		return path
	}
	var status syscall.Stat_t
	if syscall.Stat(path, &status) != nil || status.Ino == 0 || status.Mode&syscall.S_IFMT != syscall.S_IFDIR {
		return identify(filepath.Dir(path)) + "/" + filepath.Base(path)
	}
	return fmt.Sprintf("/%d:%d", status.Dev, status.Ino)
}

// objectName spells a URL as scheme:/bucket/key, also if it is the web address of a bucket.
func objectName(at location.Location) string {
	if at.IsWeb() {
		at = location.Location(at.String()) // a user or a query does not make it another place
	}
	site, path, _ := backend.Identity(at).Split()
	return filepath.Join(site, path)
}
