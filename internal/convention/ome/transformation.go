package ome

import (
	"encoding/json"
	"slices"
)

type transformation struct {
	Type               string
	Scale, Translation []float64
	Transformations    []transformation // of a sequence
	Output             systemName
}

// A systemName refers to a coordinate system: by an object, or in drafts of 0.6 by a string.
type systemName string

func (s *systemName) UnmarshalJSON(text []byte) error {
	var reference struct{ Name string }
	if json.Unmarshal(text, &reference.Name) != nil {
		if err := json.Unmarshal(text, &reference); err != nil {
			return err
		}
	}
	*s = systemName(reference.Name)
	return nil
}

// compose reduces steps to one scale and one translation, or returns nil if
// they do anything else.
func compose(steps []transformation, rank int) (scale, translation []float64) {
	scale, translation = slices.Repeat([]float64{1}, rank), make([]float64, rank)
	for _, step := range steps {
		factor, shift := step.parts(rank)
		if len(factor) != rank || len(shift) != rank {
			return nil, nil
		}
		for axis := range rank {
			scale[axis] *= factor[axis]
			translation[axis] = float64(translation[axis]*factor[axis]) + shift[axis]
		}
	}
	return scale, translation
}

func (t transformation) parts(rank int) (scale, translation []float64) {
	scale, translation = compose(nil, rank)
	switch t.Type {
	case "identity":
		return scale, translation
	case "scale":
		return t.Scale, translation
	case "translation":
		return scale, t.Translation
	case "sequence":
		return compose(t.Transformations, rank)
	}
	return nil, nil
}

// From returns the level as seen by a slice that starts at origin.
func (l Level) From(origin []int64) Level {
	l.Translation = slices.Clone(l.Translation)
	for axis := range min(len(l.Translation), len(origin)) {
		l.Translation[axis] += float64(float64(origin[axis]) * l.Scale[axis])
	}
	return l
}
