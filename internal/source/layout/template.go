package layout

import "strings"

// Key returns the key in Folder of the store for an index.
func (t *Template) Key(index []string) string { return t.Before + strings.Join(index, "/") + t.After }

// Starts reports whether a name in Folder starts the key of a store with dims indices.
func (t *Template) Starts(name string, dims int) bool {
	var after string
	if dims == 1 {
		after, _, _ = strings.Cut(t.After, "/")
	}
	index, starts := strings.CutPrefix(name, t.Before)
	index, ends := strings.CutSuffix(index, after)
	return starts && ends && index != "" && strings.Trim(index, "0123456789") == ""
}
