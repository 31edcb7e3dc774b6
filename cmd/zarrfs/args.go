package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/location"
)

// withHiddenArgs adds the JSON list in $ZARRFS_ARGS, which is for arguments
// that other users must not see in the list of processes.
func withHiddenArgs(args []string) ([]string, error) {
	var hidden []string
	if text := os.Getenv("ZARRFS_ARGS"); text != "" && json.Unmarshal([]byte(text), &hidden) != nil {
		return args, usagef(`ZARRFS_ARGS must be a JSON list of strings, such as ["--header", "NAME: VALUE"]`)
	}
	end := slices.Index(args, "--") // what follows may be another program's
	if end < 0 {
		end = len(args)
	}
	return slices.Concat(args[:end], hidden, args[end:]), nil
}

// normalize moves a command's flags in front of its arguments, where the parser
// wants them, and turns a call from mount(8) into the mount command.
func normalize(app *cli.App, args []string) ([]string, error) {
	if calledByMount(app, args) {
		args = append([]string{args[0], "mount"}, withoutHelperFlags(args[1:])...)
	}
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args, nil
	}
	command := app.Command(args[1])
	flags, operands := slices.Clone(args[:2]), []string{"--"}
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(flags, operands, rest[1:]), nil
		case arg == "--help" || arg == "-h":
			return append(flags[:2], arg), nil // drop the arguments, which the parser would read as help topics
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			operands = append(operands, arg)
		case !takesValue(command, arg):
			flags = append(flags, arg)
		case len(rest) == 1:
			return args, usagef("%s needs a value", arg)
		case arg == "-o" && command.Name == "mount":
			options, err := mountOptionFlags(command, rest[1])
			if err != nil {
				return args, err
			}
			flags, rest = append(flags, options...), rest[1:]
		default:
			flags, rest = append(flags, arg, rest[1]), rest[1:]
		}
	}
	return append(flags, operands...), nil
}

func findFlag(command *cli.Command, name string) cli.Flag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(command *cli.Command, arg string) bool {
	flag, ok := findFlag(command, strings.TrimLeft(arg, "-")).(cli.DocGenerationFlag)
	if generic, isGeneric := flag.(*cli.GenericFlag); isGeneric {
		_, optional := generic.Value.(interface{ IsBoolFlag() bool })
		return !optional
	}
	return ok && flag.TakesValue()
}

// calledByMount recognises `mount.zarrfs SOURCE DIR`, and mount.fuse's
// `zarrfs SOURCE DIR -o OPTIONS`.
func calledByMount(app *cli.App, args []string) bool {
	return strings.HasPrefix(filepath.Base(args[0]), "mount.") ||
		len(args) == 5 && args[3] == "-o" && app.Command(args[1]) == nil
}

func withoutHelperFlags(args []string) []string {
	if at := slices.Index(args, "-t"); at >= 0 && at+1 < len(args) {
		args = slices.Concat(args[:at], args[at+2:])
	}
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-n" || arg == "-s" || arg == "-v" })
}

// mountOptionFlags turns "view=files,allow_other" into flags.
func mountOptionFlags(command *cli.Command, options string) (flags []string, err error) {
	// mount(8) passes "rw" unasked, so it must not make a mount writable.
	generic := strings.Fields(`rw ro dev nodev suid nosuid exec noexec auto noauto user users nouser owner
		defaults _netdev nofail atime noatime relatime nodiratime async comment default_permissions`)
	for _, option := range splitOptions(options) {
		name, value, hasValue := strings.Cut(option, "=")
		if name == "" || slices.Contains(generic, name) || strings.HasPrefix(name, "x-") {
			continue
		}
		flag := "--" + strings.ReplaceAll(name, "_", "-")
		if findFlag(command, flag[2:]) == nil {
			if slices.ContainsFunc(flags, mayHoldSecret) {
				return nil, usagef("-o: an option after a header or URL is unknown; put a value that has a comma in double quotes")
			}
			return nil, usagef("-o: there is no option %q", name)
		}
		if hasValue {
			flag += "=" + value
		} else if takesValue(command, flag) {
			return nil, usagef("-o: %s needs a value", name)
		}
		flags = append(flags, flag)
	}
	return flags, nil
}

func mayHoldSecret(flag string) bool {
	return strings.HasPrefix(flag, "--header=") || location.HoldsURL(flag)
}

// splitOptions splits at commas outside double quotes, as mount(8) does.
func splitOptions(options string) []string {
	quoted := false
	split := strings.FieldsFunc(options, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ',' && !quoted
	})
	for i := range split {
		split[i] = strings.ReplaceAll(split[i], `"`, "")
	}
	return split
}
