package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"
)

func manualCommand() *cli.Command {
	return &cli.Command{
		Name:      "manual",
		Usage:     "print the man page, or completions for a shell",
		ArgsUsage: "man|bash|zsh|fish",
		Description: `The .deb and the .rpm install these. This command is for a binary copied by hand.

Example:
   source <(zarrfs manual bash)`,
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			text, err := manual(c.App, c.Args().First())
			if err == nil {
				_, err = io.WriteString(c.App.Writer, text)
			}
			return err
		},
	}
}

func manual(app *cli.App, kind string) (string, error) {
	switch kind {
	case "man":
		return manPage(app), nil
	case "fish":
		text, err := app.ToFishCompletion()
		return strings.ReplaceAll(text, "`", ""), err // backquotes only mark placeholders in the help
	case "bash":
		return "_zarrfs() {\n" + chooseWords(app, "${COMP_WORDS[1]}") + `    if ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$2")
    elif [[ $2 == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$2")
    fi
}
complete -o default -F _zarrfs zarrfs
`, nil
	case "zsh":
		return "#compdef zarrfs\n" + chooseWords(app, "${words[2]}") + `    if ((CURRENT == 2)); then
        compadd -- ${=commands}
    elif [[ $PREFIX == -* ]]; then
        compadd -- ${=flags}
    else
        _files
    fi
`, nil
	}
	return "", usagef("there is no manual for %q; choose man, bash, zsh or fish", kind)
}

// manPage returns the man page. The cli package can generate one, but that shows every
// flag's value as ="".
func manPage(app *cli.App) string {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n", "\n\\&").Replace
	var page strings.Builder
	fmt.Fprintf(&page, `.TH ZARRFS 1 "" "zarrfs %s"
.ad l
.SH NAME
zarrfs \- %s
.SH SYNOPSIS
.B zarrfs
COMMAND [flags] [arguments]
.PP
Flags may stand before or after the arguments.
.SH COMMANDS
`, escape(app.Version), app.Usage)
	for _, c := range app.VisibleCommands() {
		if c.Name == "help" {
			continue
		}
		fmt.Fprintf(&page, ".SS zarrfs %s [flags] %s\n%s\n.PP\n.nf\n%s\n.fi\n", c.Name, escape(c.ArgsUsage), escape(c.Usage), escape(c.Description))
		for _, s := range flagSections(c) {
			fmt.Fprintf(&page, ".PP\n%s:\n", s.title)
			for _, flag := range s.entries {
				fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n\\&%s\n", escape(flag.names), escape(flag.usage))
			}
		}
	}
	return page.String() + `.SH EXIT STATUS
0 when done, 1 after a failure, and 2 for wrong usage.
.SH SEE ALSO
/usr/share/doc/zarrfs/README.md
`
}

// chooseWords returns shell code that sets $commands, and $flags to those of a command.
func chooseWords(app *cli.App, command string) string {
	var names []string
	var cases strings.Builder
	for _, c := range app.VisibleCommands() {
		flags := []string{"--help"}
		for _, flag := range c.Flags {
			if name := flag.Names()[0]; len(name) > 1 && name != "help" {
				flags = append(flags, "--"+name)
			}
		}
		names = append(names, c.Name)
		fmt.Fprintf(&cases, "    %s) flags='%s' ;;\n", c.Name, strings.Join(flags, " "))
	}
	return fmt.Sprintf("    local flags commands='%s'\n    case %s in\n%s    esac\n", strings.Join(names, " "), command, &cases)
}
