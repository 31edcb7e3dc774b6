package tiff

import (
	"context"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/source/joined"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/virtual"
)

// This file deals with an OME-TIFF whose planes are in several files. One file never opens
// another. It shows its own part of the image, and [joined] puts the parts together.

// severalFilesNote names the ways to read such an image.
const severalFilesNote = "some of its planes are in other files; if each has whole time points, channels or slices, " +
	"join them along t, c or z, or else make one file of them with Bio-Formats' bfconvert"

// recogniser returns a function that reports whether planes are in the file of that name, which
// the document came from. Files are often renamed, so its UUID counts for more, unless its writer
// gave that to several files.
func (d omeDocument) recogniser(name string) func(tiffData) bool {
	files, namesWithOwnUUID := d.files(), 0
	for file := range files {
		if d.UUID != "" && file.uuid == d.UUID && file.name != "" {
			namesWithOwnUUID++
		}
	}
	hasOwnUUID := namesWithOwnUUID == 1 || namesWithOwnUUID == 0 && d.UUID != "" && files[fileReference{uuid: d.UUID}]
	return func(data tiffData) bool {
		file := data.file()
		switch {
		case file == fileReference{}:
			return true
		case hasOwnUUID:
			return file.uuid == d.UUID
		}
		return path.Base(file.name) == name || d.UUID == "" && len(files) == 1
	}
}

// files returns the set of those that the document refers to.
func (d omeDocument) files() map[fileReference]bool {
	files := map[fileReference]bool{}
	for _, described := range d.Images {
		for _, data := range described.Pixels.TiffData {
			files[data.file()] = true
		}
	}
	return files
}

// unplacedPart returns the plain pages of one of several files, of which it is not known which
// planes they are. Their names may be in any order, so they cannot be joined along t, c or z.
func (f *file) unplacedPart(ctx context.Context, why string) (*contents, error) {
	if new(stack).planeAxis(f.JoinedAlong) != nil {
		return nil, option.Errorf("%s, so there is no telling where its planes belong along %q; make one file of the image with "+
			"Bio-Formats' bfconvert, or stack the files in the order of their names with --concat file", why, f.JoinedAlong)
	}
	return f.withoutDescription(ctx, why)
}

// keepOwnPlanes deals with a stack that has planes in other files. If files are being joined along
// an axis, and this one has a whole part of that, the stack is cut to it and its first plane is
// returned. Otherwise the stack cannot be read.
func (o *omeFile) keepOwnPlanes(s *stack, spans []span) (firstPlane int64) {
	own := slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return !o.isHere(s.tiffData) })
	if len(own) == len(spans) {
		return 0
	}
	along := s.planeAxis(o.JoinedAlong)
	start, stop, isWhole := s.coveredBy(own, along)
	if !isWhole {
		s.unsupported = "an OME-TIFF of several files"
		return 0
	}
	// Every file has the same OME-XML, so all agree on which has the first plane.
	first := spans[0].file()
	part := joined.Part{Whole: virtual.Digest(first.uuid, first.name), Start: start, Stop: stop, Length: along.planes}
	s.describe = func(_ *group, values *meaning) { values.attributes.Set(joined.PartKey, part) }
	if along == &s.c {
		described := int64(len(s.channels))
		s.channels = s.channels[min(start, described):min(stop, described)]
	}
	along.planes = stop - start
	return start * along.stride
}

// coveredBy returns the indices along an axis, which may be nil, that some spans reach. It reports
// whether they have all planes at those indices.
func (s *stack) coveredBy(spans []span, along *stackAxis) (start, stop int64, isWhole bool) {
	if along == nil {
		return 0, 0, false
	}
	var planes int64
	start = along.planes
	for _, span := range spans {
		from, to := span.first/along.stride, (span.first+span.count-1)/along.stride
		if from/along.planes != to/along.planes { // it passes the end of the axis
			return 0, 0, false
		}
		start, stop = min(start, from%along.planes), max(stop, to%along.planes+1)
		planes += span.count
	}
	return start, stop, planes == s.planes()/along.planes*(stop-start)
}
