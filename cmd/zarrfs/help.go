package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/urfave/cli/v2"
)

// A group is a heading of the help, with the names of the commands or flags under it.
type group struct{ title, names string }

var commandGroups = []group{
	{"Mounting", "mount run unmount status sync"},
	{"Reading without a mount", "info ls cat check serve rows"},
	{"Writing a store", "copy convert write"},
	{"After a crash", "replay discard"},
	{"Learning", "demo manual"},
}

// flagGroups follow a command's own flags, which are all those that are not named here.
var flagGroups = []group{
	{"Choosing what is shown", "view formats array slice select chunks"},
	{"Writing", "rw shards shard-size no-shards codec format index-location chunk-order stage-dir stage-size"},
	{"Running the job", "dry-run overwrite resume verify start part finish"},
	{"Owner and permissions", "allow-other uid gid umask"},
	{"Opening the source", "attach concat revision follow ttl"},
	{"Servers", "anonymous requester-pays header timeout absent-status"},
	{"Memory and caches", "cache-size cache-dir cache-dir-size cache-local no-direct-io"},
	{"Log and metrics", "log-format log-file metrics"},
}

// An entry is a command or a flag, as the help and the man page show it.
type entry struct{ names, usage string }

// A section is a group with its entries.
type section struct {
	title   string
	entries []entry
}

// printHelp is a [cli.HelpPrinter]. The package's own can only sort groups by title.
func printHelp(w io.Writer, _ string, subject any) {
	switch subject := subject.(type) {
	case *cli.App:
		fmt.Fprintf(w, "zarrfs: %s\n\nUsage:\n   zarrfs COMMAND [flags] [arguments]\n\n%s\n", subject.Usage, subject.Description)
		printSections(w, commandSections(subject))
		fmt.Fprintln(w, "\n`zarrfs COMMAND --help` lists a command's flags, and `zarrfs --version` gives the version.")
	case *cli.Command:
		fmt.Fprintf(w, "zarrfs %s: %s\n\nUsage:\n   zarrfs %[1]s [flags] %[3]s\n\n%s\n", subject.Name, subject.Usage, subject.ArgsUsage, subject.Description)
		printSections(w, flagSections(subject))
	}
}

func printSections(w io.Writer, sections []section) {
	const lineWidth = 100
	column := 0
	for _, s := range sections {
		for _, e := range s.entries {
			column = max(column, len(e.names))
		}
	}
	indent := strings.Repeat(" ", 3+column+2)
	for _, s := range sections {
		fmt.Fprintf(w, "\n%s:\n", s.title)
		for _, e := range s.entries {
			usage := wordwrap.WrapString(e.usage, uint(lineWidth-len(indent)))
			fmt.Fprintf(w, "   %-*s  %s\n", column, e.names, strings.ReplaceAll(usage, "\n", "\n"+indent))
		}
	}
}

func commandSections(app *cli.App) (sections []section) {
	for _, g := range commandGroups {
		s := section{title: g.title}
		for name := range strings.FieldsSeq(g.names) {
			command := app.Command(name)
			s.entries = append(s.entries, entry{strings.Join(command.Names(), ", "), command.Usage})
		}
		sections = append(sections, s)
	}
	return sections
}

func flagSections(command *cli.Command) []section {
	sections := []section{{title: "Flags"}}
	for _, g := range flagGroups {
		sections = append(sections, section{title: g.title})
	}
	for _, flag := range command.VisibleFlags() {
		if flag == cli.HelpFlag {
			continue
		}
		at := 1 + slices.IndexFunc(flagGroups, func(g group) bool { return slices.Contains(strings.Fields(g.names), flag.Names()[0]) })
		sections[at].entries = append(sections[at].entries, describeFlag(flag))
	}
	return slices.DeleteFunc(sections, func(s section) bool { return len(s.entries) == 0 })
}

func describeFlag(flag cli.Flag) entry {
	names, usage, _ := strings.Cut(flag.String(), "\t")
	names, _, repeatable := strings.Cut(names, " [ ")
	if repeatable {
		usage += " (repeatable)"
	}
	return entry{names, usage}
}
