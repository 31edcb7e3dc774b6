package main

import (
	"cmp"
	"fmt"
	"runtime/debug"
)

// version is set by the linker in release builds.
var version string

// describeVersion returns the version, with the commit if the program was built in a checkout.
func describeVersion(build *debug.BuildInfo) string {
	name := cmp.Or(version, build.Main.Version)
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	switch commit := settings["vcs.revision"]; {
	case commit == "":
		return name
	case settings["vcs.modified"] == "true":
		return fmt.Sprintf("%s (commit %.12s, with changes)", name, commit)
	default:
		return fmt.Sprintf("%s (commit %.12s)", name, commit)
	}
}
