package joined

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

// PartKey is the attribute in which an array of an input states its [Part]. The joined array lacks it.
const PartKey = "_zarrfs_part"

// A Part says where an array lies, along the joined dimension, in a whole that its writer has
// spread over several files. It is for formats that have no coordinates, such as OME-TIFF.
type Part struct {
	// Whole is the same for all parts of one whole. It is empty for an array that is no part.
	Whole string
	// Start and Stop are the indices that the part covers, out of the whole's Length.
	Start, Stop, Length int64
}

// inOrderOfParts returns the members as they are listed, except that the parts of a whole come
// together and in their own order. It refuses members that would move a part from its place.
func inOrderOfParts(listed []*member) ([]*member, error) {
	members := slices.Clone(listed)
	paths := slices.DeleteFunc(listed[0].paths(), func(path string) bool {
		return !slices.ContainsFunc(listed, func(m *member) bool { return m.variables[path].part.Whole != "" })
	})
	if len(paths) == 0 {
		return members, nil
	}
	sortParts(paths[0], members)
	for _, path := range paths {
		if err := checkParts(path, members); err != nil {
			return nil, err
		}
	}
	// A missing end moves nothing, and is what an acquisition looks like until it has finished.
	last := members[len(members)-1]
	if part := last.variables[paths[0]].part; part.Stop < part.Length {
		d := last.store.dataset
		d.Log.Warn(fmt.Sprintf("the sources have only the first %d of their image's %d indices along %q; the files that follow %s are missing",
			part.Stop, part.Length, d.Dimension, last.store.Location))
	}
	return members, nil
}

// sortParts puts each whole where the first of its parts is listed.
func sortParts(path string, members []*member) {
	places, placeOfWhole := map[*member]int{}, map[string]int{}
	for i, m := range members {
		whole := m.variables[path].part.Whole
		if _, found := placeOfWhole[whole]; !found || whole == "" {
			placeOfWhole[whole] = i
		}
		places[m] = placeOfWhole[whole]
	}
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(places[a], places[b]), cmp.Compare(a.variables[path].part.Start, b.variables[path].part.Start))
	})
}

// checkParts fails unless each part of the array at path starts where the one before it stops.
func checkParts(path string, members []*member) error {
	var before Part
	for i, m := range members {
		part := m.variables[path].part
		if part.Whole != before.Whole {
			if before.Stop < before.Length {
				return errMissingPart(members[i-1], path, before.Stop, before.Length)
			}
			before = Part{}
		}
		switch {
		case part.Start > before.Stop:
			return errMissingPart(m, path, before.Stop, part.Start)
		case part.Start < before.Stop:
			return m.store.errorf("its %q starts at the index %d along %q, but that of %s reaches %d; leave one of them out",
				path, part.Start, m.store.dataset.Dimension, members[i-1].store.Location, before.Stop-1)
		}
		before = part
	}
	return nil
}

func errMissingPart(m *member, path string, start, stop int64) error {
	return m.store.errorf("%w", option.Errorf("its %q is part of an image in several files, and the sources lack the indices %d:%d along %q; "+
		"join all of its files, and choose among them with --slice", path, start, stop, m.store.dataset.Dimension))
}
