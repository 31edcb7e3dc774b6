package store_test

import (
	"io/fs"
	"testing"

	"github.com/zarrfs/zarrfs/store"
)

func TestAccessLimitsWhatIsMadeFromTwoSources(t *testing.T) {
	const ours, theirs = 10, 20
	public := store.AccessOf(0o644, theirs)
	for _, c := range []struct {
		name string
		a, b store.Access
		want fs.FileMode
	}{
		{"public", public, store.Access{}, 0o666},
		{"private", public, store.AccessOf(0o600, ours), 0o600},
		{"our group", store.AccessOf(0o640, ours), public, 0o660},
		{"another group", store.AccessOf(0o640, theirs), public, 0o600},
		{"two groups", store.AccessOf(0o640, ours), store.AccessOf(0o640, theirs), 0o600},
		{"a group that is shut out", store.AccessOf(0o604, ours), public, 0o600},
		{"a directory that cannot be entered", store.AccessOf(fs.ModeDir|0o744, ours), public, 0o600},
	} {
		if got := c.a.Intersect(c.b).Limit(0o666, ours); got != c.want {
			t.Errorf("%s: mode %o, want %o", c.name, got, c.want)
		}
	}
}
