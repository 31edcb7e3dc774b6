package check

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize/english"
)

// A Report is what a check found. Paths and keys are from the source's root.
type Report struct {
	// OK is set if Problems is empty. Stray keys do not count as problems.
	OK       bool      `json:"ok"`
	Arrays   []Array   `json:"arrays"`
	Problems []Problem `json:"problems"`
	// Stray are the keys that no reader would find.
	Stray []string `json:"stray"`
}

// An Array is the result for one array.
type Array struct {
	Path  string  `json:"path"`
	Shape []int64 `json:"shape"`
	Type  string  `json:"dtype"`
	// Chunks counts the stored chunks that decoded.
	Chunks int64 `json:"chunks"`
	// Digest is empty unless every value could be read.
	Digest string `json:"digest,omitempty"`
}

// A Problem is a key that is damaged or cannot be read.
type Problem struct {
	Key string `json:"key"`
	Why string `json:"why"`
}

func (r *Report) finish() {
	r.OK = len(r.Problems) == 0
	slices.SortFunc(r.Arrays, func(a, b Array) int { return cmp.Compare(a.Path, b.Path) })
	slices.SortFunc(r.Problems, func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Why, b.Why)) })
	slices.Sort(r.Stray)
}

// AddProblems adds problems of the source as a whole.
func (r *Report) AddProblems(reasons []string) {
	for _, why := range reasons {
		r.Problems = append(r.Problems, Problem{Why: why})
	}
	r.finish()
}

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	chunks := 0
	for _, a := range r.Arrays {
		chunks += int(a.Chunks)
		fmt.Fprintf(table, "%s\t%s\t%s %d\t%s\n", cmp.Or(a.Digest, "no digest"), printable(a.Path), printable(a.Type), a.Shape, english.Plural(int(a.Chunks), "chunk", ""))
	}
	_ = table.Flush() // into memory
	for _, key := range r.Stray {
		fmt.Fprintf(&text, "stray: %s\n", printable(key))
	}
	for _, problem := range r.Problems {
		fmt.Fprintf(&text, "FAILED: %s: %s\n", printable(problem.Key), printable(problem.Why))
	}
	fmt.Fprintf(&text, "%s, %s, %s, %s\n", english.Plural(len(r.Arrays), "array", ""), english.Plural(chunks, "sound chunk", ""),
		english.Plural(len(r.Problems), "problem", ""), english.Plural(len(r.Stray), "stray key", ""))
	_, err := io.WriteString(w, text.String())
	return err
}

// printable keeps a name from breaking a line or steering the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.Quote(text)
	}
	return cmp.Or(text, "/")
}
