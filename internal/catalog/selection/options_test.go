package selection_test

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestRefusedOptionsAreNamedAsOptions(t *testing.T) {
	for field, given := range map[string]selection.Flags{
		"Arrays": {Arrays: []string{"a"}}, "Slices": {Slices: []string{"x"}}, "Select": {Select: []string{"x=1"}},
		"Chunks": {Chunks: []string{"0"}},
	} {
		_, err := selection.Resolve(t.Context(), sourceOf(t, memory.New(nil)), given)
		if err == nil {
			t.Fatalf("%s gave %v", field, err)
		}
		if text := err.Error(); !strings.HasPrefix(text, field) || strings.Contains(text, "--") || !strings.HasPrefix(option.FlagText(err), "--") {
			t.Errorf("%s gave %q, or in flags %q", field, text, option.FlagText(err))
		}
	}
}
