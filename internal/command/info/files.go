package info

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// ExplainFiles adds to each group what its files in the files view leave out or
// rename. A file may cover the groups below, which do not repeat its notes.
func (r Report) ExplainFiles(ctx context.Context, view store.Dir) error {
	told := map[string]bool{}
	for i := range r.Nodes {
		node := &r.Nodes[i]
		if node.Error != "" || node.Array != nil && node.Path != "" {
			continue
		}
		for _, file := range explainFiles(ctx, view, node.Path) {
			for _, note := range file.notes {
				note = file.name + ": " + note
				if !told[note] {
					node.Notes = append(node.Notes, note)
				}
				told[note] = namesItsSubject(note, file.name)
			}
		}
	}
	return ctx.Err()
}

// namesItsSubject reports whether a note starts with the path that it is about.
func namesItsSubject(note, file string) bool { return strings.HasPrefix(note, file+`: "/`) }

type explainedFile struct {
	name  string
	notes []string
}

// explainFiles returns the notes of each file in the directory at path. It ignores a
// directory that cannot be read, which [Gather] has already reported.
func explainFiles(ctx context.Context, view store.Dir, path string) (files []*explainedFile) {
	dir, err := store.ResolveDir(ctx, view, path)
	if err != nil {
		return nil
	}
	for entry, err := range dir.List(ctx) {
		if err == nil && !entry.IsDir {
			files = append(files, &explainedFile{name: entry.Name})
		}
	}
	_ = parallel.Slice(ctx, parallel.Requests, files, func(ctx context.Context, file *explainedFile) error {
		var description store.Description
		node, err := dir.Lookup(ctx, file.name)
		if err == nil {
			description, err = store.Describe(ctx, node)
		}
		file.notes = description.Notes
		if err != nil {
			file.notes = []string{"cannot be opened: " + option.FlagText(err)}
		}
		return nil
	})
	return files
}
