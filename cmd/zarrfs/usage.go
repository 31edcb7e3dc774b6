package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"
)

// A usageError is a mistake on the command line.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func errNoCommand(name string) error { return usagef("there is no command %q", name) }

// expectArgs checks the number of arguments against the command's usage.
func expectArgs(c *cli.Context, least, most int) error {
	if c.NArg() > most && c.IsSet("concat") {
		return usagef("--concat takes one SOURCE; put a pattern in quotes, so that the shell leaves it alone: 'era5/*.zarr'")
	}
	if c.NArg() < least || c.NArg() > most {
		return usagef("usage: zarrfs %s [flags] %s", c.Command.Name, c.Command.ArgsUsage)
	}
	return nil
}

// The flag package reports mistakes as text alone, and spells flags with one dash.
var (
	unknownFlag = regexp.MustCompile(`^flag provided but not defined: -(.+)$`)
	badValue    = regexp.MustCompile(`^invalid value (".*") for flag -([a-z-]+): (.*)$`)
)

func onUsageError(c *cli.Context, err error, inCommand bool) error {
	if found := unknownFlag.FindStringSubmatch(err.Error()); found != nil {
		return explainUnknownFlag(c, found[1], inCommand)
	}
	if found := badValue.FindStringSubmatch(err.Error()); found != nil {
		subject := fmt.Sprintf("%s %s: ", dashed(found[2]), found[1])
		return usagef("%s%s", subject, strings.TrimPrefix(found[3], subject))
	}
	return usageError{err}
}

func explainUnknownFlag(c *cli.Context, name string, inCommand bool) error {
	var owners []string
	for _, command := range c.App.Commands {
		if findFlag(command, name) != nil {
			owners = append(owners, command.Name)
		}
	}
	switch {
	case !inCommand && len(owners) > 0:
		return usagef("%s goes after the command, as in `zarrfs %s %[1]s`", dashed(name), owners[0])
	case strings.Contains(c.Command.ArgsUsage, "-- COMMAND"):
		return usagef("%s has no flag %s; if it is COMMAND's, put -- before COMMAND", c.Command.Name, dashed(name))
	case len(owners) > 0:
		return usagef("%s has no flag %s, which is for %s", c.Command.Name, dashed(name), strings.Join(owners, ", "))
	}
	return usagef("there is no flag %s", dashed(name))
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
