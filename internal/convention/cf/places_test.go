package cf_test

import (
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
)

func TestPlacesFollowNamesAndPaths(t *testing.T) {
	for name, want := range map[string][]string{"v": {"a/b/v", "a/v", "v"}, "../v": {"a/v"}, "c/v": {"a/b/c/v"}, "/x/v": {"x/v"}, "": nil} {
		if got := cf.Places("a/b/data", name); !slices.Equal(got, want) {
			t.Errorf("%q is looked for at %q, want %q", name, got, want)
		}
	}
}
