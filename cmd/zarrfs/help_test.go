package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

func TestEveryCommandIsInOneGroup(t *testing.T) {
	var grouped, all []string
	for _, g := range commandGroups {
		grouped = append(grouped, strings.Fields(g.names)...)
	}
	for _, command := range commands() {
		all = append(all, command.Name)
	}
	slices.Sort(grouped)
	slices.Sort(all)
	if !slices.Equal(grouped, all) {
		t.Errorf("the help has %q, want %q", grouped, all)
	}
}

func TestEveryGroupedFlagExists(t *testing.T) {
	for _, g := range flagGroups {
		for name := range strings.FieldsSeq(g.names) {
			if !slices.ContainsFunc(commands(), func(c *cli.Command) bool { return findFlag(c, name) != nil }) {
				t.Errorf("no command has --%s", name)
			}
		}
	}
}
