package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/source/shardedconfig"
)

// layoutKind is the value of --layout, which may be left out.
type layoutKind struct{ name string }

func (k *layoutKind) IsBoolFlag() bool { return true }
func (k *layoutKind) String() string   { return k.name }

func (k *layoutKind) Set(text string) (err error) {
	k.name, err = oneOf("zarrfs", "shardedstore")(strings.Replace(text, "true", "zarrfs", 1))
	return err
}

func layoutFlag() cli.Flag {
	return &cli.GenericFlag{
		Name: "layout", Value: &layoutKind{},
		Usage: "print the source as a layout file instead; with --layout=shardedstore, as that Python package's JSON",
	}
}

func printLayout(c *cli.Context, t *session.Tree) error {
	if c.Generic("layout").(*layoutKind).name == "shardedstore" {
		config, err := shardedconfig.Describe(c.Context, t.Source, t.Load)
		if err != nil {
			return err
		}
		return printJSON(c, config)
	}
	l := t.Source.Layout
	if l == nil {
		at, err := location.Parse(t.Options.Source)
		if err != nil {
			return err
		}
		l = &layout.Layout{Base: &layout.Part{Location: at}}
	}
	withFlags := *l
	withFlags.Follow = slices.Concat(t.Source.Follows(), l.Follow)
	text, err := withFlags.Format("", c.Bool("json"))
	if err == nil {
		_, err = c.App.Writer.Write(text)
	}
	return err
}
