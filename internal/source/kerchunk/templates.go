package kerchunk

import (
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/references"
)

// templates have the text that stands for each "{{name}}" in a location.
type templates map[string]string

// expand substitutes templates, and runs none of the Jinja that the format allows.
func (t templates) expand(written string) (string, error) {
	if !strings.Contains(written, "{{") {
		return written, nil
	}
	var expanded strings.Builder
	for rest := written; rest != ""; {
		before, after, found := strings.Cut(rest, "{{")
		expanded.WriteString(before)
		if !found {
			break
		}
		name, after, isClosed := strings.Cut(after, "}}")
		text, isKnown := t[strings.TrimSpace(name)]
		switch {
		case !isClosed || !isKnown:
			return "", fmt.Errorf("the location %.200q names no template; only plain {{name}} is substituted", location.Location(written))
		case strings.Contains(text, "{{"):
			return "", fmt.Errorf("the template %.200q takes arguments, which is not supported; only plain {{name}} is substituted", name)
		case expanded.Len()+len(text) > references.MaxLocation:
			return "", fmt.Errorf("its templates make a location longer than the limit of %d bytes", references.MaxLocation)
		}
		expanded.WriteString(text)
		rest = after
	}
	return expanded.String(), nil
}
