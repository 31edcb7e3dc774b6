package selection

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var globCharacter = regexp.MustCompile(`[*?\[\]{}\\]`)

// addDependencies chooses the arrays without which the chosen ones lose their meaning: their
// coordinates, and those that their attributes name, such as bounds and grid mappings.
func (s *Selection) addDependencies(ctx context.Context) error {
	if len(s.request.patterns) == 0 {
		return nil
	}
	type placed struct {
		path  string
		array *meta.Array
	}
	var pending []placed
	seen := map[string]bool{}
	for found, err := range s.Walk(ctx, s.source.metadata()) {
		if err == nil && found.Array != nil { // whoever walks the selection reports the rest
			pending, seen[found.Path] = append(pending, placed{found.Path, found.Array}), true
		}
	}
	s.request.patterns, s.dependencies = slices.Clone(s.request.patterns), map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		from := pending[0]
		dimensions := cf.Dimensions(from.array)
		for i, name := range slices.Concat(dimensions, cf.References(from.array.Attributes)) {
			path, array, err := cf.Find(ctx, s.catalog.Tree(), from.path, name)
			if err != nil {
				return fmt.Errorf("looking for %q, which %q refers to: %w", name, from.path, err)
			}
			if array == nil || seen[path] {
				continue
			}
			inherited := catalog.Parent(path) != catalog.Parent(from.path)
			if inherited && i < len(dimensions) && !slices.Equal(array.Shape, from.array.Shape[i:i+1]) {
				continue // it belongs to another dimension of the same name
			}
			seen[path] = true
			opened, err := s.open(ctx, path)
			if err != nil {
				return err
			}
			if opened.unusable != nil {
				s.notes = append(s.notes, fmt.Sprintf("%q, which %q refers to, is left out: %v", path, from.path, opened.unusable))
				continue
			}
			pending, s.dependencies[path] = append(pending, placed{path, array}), true
			s.request.patterns = append(s.request.patterns, globCharacter.ReplaceAllString(path, `\$0`))
		}
	}
	return nil
}
