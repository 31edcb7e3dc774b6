package layout

import (
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/source/icechunk"
)

func (a *arrayReader) concat(v value) error {
	a.Concat = new(Concat)
	return a.readConcat(v, a.Concat)
}

// concatStores reads a concat of whole stores.
func (r *reader) concatStores(v value) error {
	c := new(Concat)
	r.layout.Concat = c
	return r.readConcat(v, c, field{"arrays", func(v value) error {
		for _, item := range v.items() {
			pattern, err := item.text()
			if err != nil {
				return err
			}
			c.Arrays = append(c.Arrays, pattern)
		}
		return nil
	}})
}

// readConcat reads the keys that every concat has, and further ones.
func (r *reader) readConcat(v value, c *Concat, further ...field) error {
	c.Origin = v.origin
	var common string
	readSources := func(v value) error {
		if err := r.spend(v, int64(len(v.node.Content))); err != nil {
			return err
		}
		for _, item := range v.items() {
			piece, err := item.piece()
			if err != nil {
				return err
			}
			c.Pieces = append(c.Pieces, piece)
		}
		return nil
	}
	readDimension := func(v value) (err error) {
		c.Origin = v.origin
		c.Dimension, err = v.text()
		return err
	}
	if v.node.Kind == yaml.MappingNode {
		if err := v.fields(append(fields{{"dim", readDimension}, {"sources", readSources}, {"array", pathInto(&common)}}, further...)); err != nil {
			return err
		}
	}
	if c.Dimension == "" || len(c.Pieces) == 0 {
		return v.origin.Errorf("this needs both dim and sources, as in {dim: time, sources: [2020.zarr, 2021.zarr]}")
	}
	for i := range c.Pieces {
		if c.Pieces[i].Array == "" {
			c.Pieces[i].Array = common
		}
	}
	return nil
}

func (v value) piece() (p Piece, err error) {
	readSource := func(v value) (err error) {
		p.Part, err = v.part()
		return err
	}
	if v.node.Kind != yaml.MappingNode || v.isComposite() {
		err = readSource(v)
		return p, err
	}
	var revision icechunk.Revision
	err = v.fields(fields{{"source", readSource}, {"array", pathInto(&p.Array)}, {"revision", revisionInto(&revision)}})
	switch {
	case err != nil:
	case p.Location == "" && p.Inline == nil:
		err = v.origin.Errorf("this needs a source, as in {source: 2020.zarr.zip, array: rain}")
	case revision != "":
		err = p.applyRevision(revision, v.origin)
	}
	return p, err
}

// pathInto returns a field reader that stores a cleaned path in target.
func pathInto(target *string) func(value) error {
	return func(v value) error {
		text, err := v.text()
		*target = strings.Trim(path.Clean("/"+text), "/")
		if err == nil && strings.Contains("/"+text+"/", "/../") {
			err = v.origin.Errorf("a path may not contain \"..\"")
		}
		return err
	}
}
