package selection_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestRefusedOptionsAreNamedAsOptions(t *testing.T) {
	for option, given := range map[string]selection.Flags{
		"Arrays": {Arrays: []string{"a"}}, "Slices": {Slices: []string{"x"}}, "Chunks": {Chunks: []string{"0"}},
	} {
		_, err := selection.ResolveOptions(t.Context(), memory.New(nil), given)
		var refused *selection.OptionError
		if !errors.As(err, &refused) {
			t.Fatalf("%s gave %v", option, err)
		}
		if text := err.Error(); !strings.HasPrefix(text, option) || strings.Contains(text, "--") || !strings.HasPrefix(refused.InFlags.Error(), "--") {
			t.Errorf("%s gave %q, or in flags %q", option, text, refused.InFlags)
		}
	}
}
