package references

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
)

// A refusedError says that a reference leads where it may not, and how to permit that. It
// does not match [fs.ErrPermission], so that a mount reports it as it does any bad target.
type refusedError struct {
	reason string
	// prefix is the value to give, and isGone says that nothing can be read there.
	prefix string
	isGone bool
}

func refuse(reason, prefix string, isGone bool) error {
	return &refusedError{reason, escapePrefix(prefix), isGone}
}

func (e *refusedError) Error() string {
	// The flag is here too, because notes keep only this text.
	return e.text(func(value string) string {
		return followFlag(value) + ", or in the library Follow " + strconv.Quote(value)
	})
}

// FlagText implements [option.Worded].
func (e *refusedError) FlagText() string { return e.text(followFlag) }

func (e *refusedError) text(setting func(value string) string) string {
	text := e.reason + "; if you trust the references, add " + setting(e.prefix)
	if e.isGone {
		text += " (nothing can be read there now, so put =LOCATION after it to say where the files are)"
	}
	return text
}

func followFlag(value string) string { return "--follow " + shell.Quote(value) }

// refusal explains why a reference is not followed. named is its address, and at is where that leads.
func (t *Targets) refusal(ctx context.Context, written string, named, at address) error {
	home := t.policy.home
	where := "outside " + home.asFolder()
	if _, isBelow := at.below(home); isBelow {
		where = "which is hidden"
	}
	if _, permitted := t.policy.areaOf(t.policy.move(named)); permitted || named.isLocal() && !t.isGone(named) && at.path != named.path {
		return refuse(fmt.Sprintf("a reference leads by a symbolic link from %s to %s, %s", printable(named), printable(at), where), narrowPrefix(at), false)
	}
	prefix := spellLike(written, t.suggest(ctx, named))
	return refuse(fmt.Sprintf("a reference leads to %s, %s", printable(named), where), prefix, t.isGone(named.parent()))
}

// suggest returns a prefix that permits a, and if it can the references like it as well.
func (t *Targets) suggest(ctx context.Context, a address) string {
	groups, _ := t.sample(ctx) // without a sample, the narrow prefix will do
	for _, g := range groups {
		if key, isBelow := a.below(g.folder); isBelow && !g.permitted && !hasHiddenName(key) && !hasHiddenName(a.path) {
			return g.prefix()
		}
	}
	return narrowPrefix(a)
}

// narrowPrefix returns the folder of a, or a itself if it is hidden or its folder is all of this machine.
func narrowPrefix(a address) string {
	if key, _ := a.below(a.parent()); hasHiddenName(key) || a.isLocal() && a.parent().path == "/" {
		return a.String()
	}
	return a.parent().asFolder()
}

// spellLike returns prefix as a file URL if written is one, so that users recognise it.
func spellLike(written, prefix string) string {
	if fileScheme.MatchString(written) && strings.HasPrefix(prefix, "/") {
		return "file://" + prefix
	}
	return prefix
}

// isGone reports whether it is plain, without a request, that nothing can be read at a.
func (t *Targets) isGone(a address) bool {
	if t.isInMount(a) {
		return true
	}
	if !a.isLocal() {
		_, err := backend.For(a.location())
		return err != nil
	}
	_, err := os.Stat(a.path)
	return errors.Is(err, fs.ErrNotExist)
}

func printable(a address) string { return shell.Printable(a.String()) }
