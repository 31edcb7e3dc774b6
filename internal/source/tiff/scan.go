package tiff

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
)

// maxRuns is how many images, overviews and masks a file may have, not counting their planes.
const maxRuns = 1 << 16

var errTooManyImages = fmt.Errorf("the TIFF has more separate images than the limit of %d", maxRuns)

// A grouping says which pages are planes of one image.
type grouping int

const (
	// byShape takes all pages of one shape.
	byShape grouping = iota
	// byDescription also starts an image at a page that tifffile describes in another way.
	byDescription
	// eachPageApart is for GeoTIFF, where every page has a place of its own.
	eachPageApart
)

// A run is the directories of one shape that are, or may be, the planes of an image.
type run struct {
	first   *page.Page
	offsets []int64
	// description is that of its first page, if the grouping looks at it.
	description string
	// gdalFields are the nodata and metadata of its first page, which count for all its planes.
	gdalFields string
	// attached are the runs of its overviews and masks.
	attached []*run
}

func (r *run) count() int64 { return int64(len(r.offsets)) }

// A scanner sorts the directories of a file into runs.
type scanner struct {
	grouping grouping
	// images are in the order of their first pages.
	images []*run
	// latest has the last image of each shape, and current is that of the last full page.
	latest  map[page.Shape]*run
	current *run
	runs    int
}

// scan reads every directory, and returns a run for each image.
func (f *file) scan(ctx context.Context, g grouping) ([]*run, error) {
	s, chain := &scanner{grouping: g, latest: map[page.Shape]*run{}}, f.reader.Chain(f.reader.First)
	for number := int64(0); ; number++ {
		d, err := chain.Directory(ctx, number)
		if err != nil {
			return nil, err
		}
		if d == nil {
			return s.finish(), nil
		}
		p, err := page.New(ctx, d)
		if err != nil {
			return nil, err
		}
		r, err := s.runOf(ctx, p)
		if err != nil {
			return nil, err
		}
		r.offsets = append(r.offsets, d.Offset)
		if s.runs > maxRuns {
			return nil, errTooManyImages
		}
	}
}

// runOf returns the run that a page belongs to, which may be a new one.
func (s *scanner) runOf(ctx context.Context, p *page.Page) (_ *run, err error) {
	if owner := s.ownerOf(p); owner != nil {
		if owner.attachedLike(p) == nil {
			owner.attached = append(owner.attached, &run{first: p})
			s.runs++
		}
		return owner.attachedLike(p), nil
	}
	var description string
	if s.grouping == byDescription {
		if description, err = descriptionOf(ctx, p); err != nil {
			return nil, err
		}
	}
	v := p.Directory.Values()
	gdalFields := v.Text(ctx, ifd.GDALNoData) + v.Text(ctx, ifd.GDALMetadata)
	if v.Err != nil {
		return nil, v.Err
	}
	r, shape := s.latest[p.Shape], parseShaped(description)
	isDescribedApart := shape != nil && r != nil && (shape.Truncated || description != r.description)
	hasOwnMeaning := gdalFields != "" && r != nil && gdalFields != r.gdalFields
	if r == nil || isDescribedApart || hasOwnMeaning || s.grouping == eachPageApart || r.first.IsMask != p.IsMask {
		r = &run{first: p, gdalFields: gdalFields}
		if shape != nil {
			r.description = description
		}
		s.images, s.latest[p.Shape] = append(s.images, r), r
		s.runs++
	}
	if s.current == nil || !p.IsReduced && !p.IsMask {
		s.current = r
	}
	return r, nil
}

// ownerOf returns the image that a page is an overview or a mask of, or nil.
func (s *scanner) ownerOf(p *page.Page) *run {
	owns := func(r *run) bool {
		return len(r.attached) < 2*maxSubIFDs && (p.IsMask || p.IsReduced && p.Reduces(r.first.Shape))
	}
	switch {
	case s.current == nil:
		return nil
	case s.grouping == eachPageApart && !p.IsMask && owns(s.images[0]) && s.images[0].attachedLike(p) == nil:
		return s.images[0] // GDAL adds the overviews of the first image at the end of the file
	case owns(s.current):
		return s.current
	}
	return nil
}

// attachedLike returns the attached run whose pages are like p, or nil.
func (r *run) attachedLike(p *page.Page) *run {
	for _, attached := range r.attached {
		if attached.first.Shape == p.Shape && attached.first.IsMask == p.IsMask {
			return attached
		}
	}
	return nil
}

// finish returns the images, with thumbnails last. An attached run is one too if it lacks planes
// or has too many.
func (s *scanner) finish() []*run {
	isLesser := func(r *run) bool { return r.first.IsReduced || r.first.IsMask }
	images := slices.DeleteFunc(slices.Clone(s.images), isLesser)
	for _, r := range s.images {
		if isLesser(r) {
			images = append(images, r)
		}
		var kept []*run
		for _, attached := range r.attached {
			if attached.count() == r.count() {
				kept = append(kept, attached)
			} else {
				images = append(images, attached)
			}
		}
		r.attached = kept
	}
	return images
}

func (r *run) cost() int64 {
	cost := pageCost + r.first.Directory.Cost() + int64(8*cap(r.offsets)+len(r.description)+len(r.gdalFields))
	for _, attached := range r.attached {
		cost += attached.cost()
	}
	return cost
}

// imageOf returns the image of a run. If count is above the run's, the planes follow the
// first without directories of their own, and its overviews and masks are not theirs.
func (f *file) imageOf(ctx context.Context, r *run, count int64) (*image, error) {
	layerOf := func(r *run) *layer {
		return &layer{first: r.first, find: func(ctx context.Context, plane int64) (*page.Page, error) {
			if plane >= r.count() {
				return nil, fmt.Errorf("only the first %d planes have this overview or mask", r.count())
			}
			return f.pageAt(ctx, r.offsets[plane])
		}}
	}
	full := layerOf(r)
	if count > r.count() {
		full.find = func(_ context.Context, plane int64) (*page.Page, error) { return r.first.Following(plane), nil }
	}
	var others []*layer
	for _, attached := range r.attached {
		others = append(others, layerOf(attached))
	}
	// As in GDAL, a mask within the file comes first.
	if mask := f.sidecarsOf(r.first).mask; mask != nil && count == 1 {
		others = append(others, &layer{first: mask, find: func(context.Context, int64) (*page.Page, error) { return mask, nil }})
	}
	return f.newImage(ctx, full, others)
}

// hasPlanes reports whether a run with fewer directories has that many planes all the same,
// one after the other. If not, the description was copied from a larger file, which is an
// error unless the runs are all that this one holds.
func (f *file) hasPlanes(ctx context.Context, r *run, count int64, runs []*run) (bool, error) {
	follow, err := r.first.CanStart(ctx, count, r.offsets)
	if follow || err != nil {
		return follow, err
	}
	return false, f.checkNothingElse(ctx, runs, r.count(), count)
}

// checkNothingElse fails if a file that has found planes, but describes more, has room for them.
func (f *file) checkNothingElse(ctx context.Context, runs []*run, found, described int64) error {
	const headerSlack, directorySlack = 256, 32 // for padding
	rest := f.info.Size - headerSlack
	for _, r := range runs {
		for _, offset := range r.offsets {
			p, err := f.pageAt(ctx, offset)
			if err != nil {
				return err
			}
			size, err := p.StoredSize(ctx)
			if err != nil {
				return err
			}
			rest -= size + directorySlack
		}
	}
	if rest > 0 {
		return ifd.Damaged("it describes %d planes, but its directories end after %d", described, found)
	}
	return nil
}
