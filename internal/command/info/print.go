package info

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
)

// Print writes the report for people: a line for each node, and one for each note.
func (r Report) Print(w io.Writer) error {
	out, width := bufio.NewWriter(w), 0
	for _, node := range r.Nodes {
		const widest = 40
		width = max(width, min(len([]rune(node.Path))+1, widest))
	}
	for _, node := range r.Nodes {
		fmt.Fprintf(out, "%-*s  %s\n", width, shell.Printable("/"+node.Path), shell.Printable(node.summary()))
		for _, note := range node.Notes {
			fmt.Fprintf(out, "    note: %s\n", shell.Printable(note))
		}
		if node.Error != "" {
			fmt.Fprintf(out, "    error: %s\n", shell.Printable(node.Error))
		}
	}
	for _, repository := range r.Repositories {
		printRepository(out, repository)
	}
	for _, prefix := range r.References {
		line := "references lead to " + shell.Printable(prefix.Prefix)
		if prefix.Location != "" {
			line += ", which is read from " + shell.Printable(prefix.Location)
		} else if prefix.Needs != "" {
			line += ", which needs " + prefix.Needs
		}
		fmt.Fprintln(out, line)
	}
	return out.Flush()
}

func printRepository(out io.Writer, r source.Repository) {
	fmt.Fprintf(out, "Icechunk repository %s, spec version %d\n", shell.Printable(r.Location), r.Spec)
	subject, _, _ := strings.Cut(r.Message, "\n")
	fmt.Fprintf(out, "    snapshot  %s  %s  %s\n", r.Snapshot, r.Time.Format(time.RFC3339), shell.Printable(subject))
	for _, ref := range r.Branches {
		fmt.Fprintf(out, "    branch    %s  %s\n", ref.Snapshot, shell.Printable(ref.Name))
	}
	for _, ref := range r.Tags {
		fmt.Fprintf(out, "    tag       %s  %s\n", ref.Snapshot, shell.Printable(ref.Name))
	}
	if r.Note != "" {
		fmt.Fprintf(out, "    note: %s\n", shell.Printable(r.Note))
	}
}

func (n Node) summary() string {
	if n.Format == 0 {
		return n.Kind
	}
	parts := []string{fmt.Sprintf("v%d %s", n.Format, n.Kind)}
	if n.Array == nil {
		return parts[0]
	}
	chunks, shards := "chunks "+shape(n.Chunks, nil), "shards "+shape(n.Shards, nil)
	switch {
	case n.ChunkShapes == nil:
	case n.Shards == nil:
		chunks = "rectilinear chunks " + n.lengthRanges()
	default:
		shards = "rectilinear shards " + n.lengthRanges()
	}
	parts = append(parts, n.Type+" "+shape(n.Shape, n.DimensionNames), chunks)
	for i := len(n.InnerShards) - 1; i >= 0; i-- {
		parts = append(parts, "inner shards "+shape(n.InnerShards[i], nil))
	}
	if n.Shards != nil {
		parts = append(parts, strings.Join(append([]string{shards}, n.ShardCodecs...), " in "))
	}
	if len(n.Codecs) > 0 {
		parts = append(parts, "codecs "+strings.Join(n.Codecs, ", "))
	}
	return strings.Join(parts, "  ")
}

// lengthRanges spells the shortest and the longest cell along each axis of the array's grid.
func (a *Array) lengthRanges() string {
	axes := make([]string, len(a.Shape))
	for axis, longest := range a.grid.Largest() {
		shortest := longest
		for _, run := range a.grid.Runs(axis) {
			shortest = min(shortest, run.Length)
		}
		axes[axis] = strconv.FormatInt(longest, 10)
		if shortest < longest {
			axes[axis] = fmt.Sprintf("%d to %d", shortest, longest)
		}
	}
	return "(" + strings.Join(axes, ", ") + ")"
}

func shape(sizes []int64, names []string) string {
	axes := make([]string, len(sizes))
	for axis, size := range sizes {
		axes[axis] = strconv.FormatInt(size, 10)
		if names != nil && names[axis] != "" {
			axes[axis] = names[axis] + "=" + axes[axis]
		}
	}
	return "(" + strings.Join(axes, ", ") + ")"
}
