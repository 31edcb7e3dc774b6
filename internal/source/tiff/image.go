package tiff

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
)

// maxSubIFDs is how many SubIFDs a page may have. No image can be halved that often.
const maxSubIFDs = 64

// pageCost is the memory that a page holds besides its directory.
const pageCost = 192

// A layer has a page of one shape for each plane of an image.
type layer struct {
	// first is a page that stands for all.
	first *page.Page
	find  func(ctx context.Context, plane int64) (*page.Page, error)
	// name is that of its array.
	name string
}

type planeKey struct {
	layer *layer
	plane int64
}

// page returns that of a plane, which the cache keeps.
func (l *layer) page(ctx context.Context, c *cache.Cache, plane int64) (*page.Page, error) {
	return cache.Load(ctx, c, cache.Index, planeKey{l, plane}, func(ctx context.Context) (*page.Page, int64, error) {
		p, err := l.find(ctx, plane)
		if err != nil {
			return nil, 0, err
		}
		if p.Shape != l.first.Shape {
			return nil, 0, ifd.Damaged("its plane %d has another size or type than the others", plane)
		}
		return p, pageCost + p.Directory.Cost(), nil
	})
}

func (l *layer) hasSizeOf(other *layer) bool {
	return l.first.Width == other.first.Width && l.first.Height == other.first.Height
}

// An image is planes at one or more resolutions.
type image struct {
	// levels has the full resolution first.
	levels []*layer
	// companions are its masks, and the SubIFDs that are no levels.
	companions []*layer
}

// newImage returns the image of the full layer, its SubIFDs, and other layers that belong to it.
func (f *file) newImage(ctx context.Context, full *layer, others []*layer) (*image, error) {
	below, err := f.subLayers(ctx, full)
	if err != nil {
		return nil, err
	}
	others = slices.Concat(below, others)
	slices.SortStableFunc(others, func(a, b *layer) int {
		return cmp.Compare(b.first.Width*b.first.Height, a.first.Width*a.first.Height)
	})
	own := *full // layers get their names here, and others may be reading them
	own.name = "0"
	m := &image{levels: []*layer{&own}}
	var rest []layer
	for _, other := range others {
		level := *other
		if level.first.IsMask || !level.first.Reduces(full.first.Shape) {
			rest = append(rest, level)
			continue
		}
		level.name = strconv.Itoa(len(m.levels))
		m.levels = append(m.levels, &level)
	}
	masked := map[int]bool{}
	for i := range rest {
		companion := &rest[i]
		companion.name = fmt.Sprint("extra_", i+1)
		if number := slices.IndexFunc(m.levels, companion.hasSizeOf); companion.first.IsMask && number >= 0 && !masked[number] {
			companion.name, masked[number] = "mask"+suffixOf(number), true
		}
		m.companions = append(m.companions, companion)
	}
	return m, nil
}

// suffixOf returns what ends the names of a level's dimensions, coordinates and mask.
func suffixOf(level int) string {
	if level == 0 {
		return ""
	}
	return fmt.Sprint("_", level)
}

func (m *image) cost() (cost int64) {
	for _, l := range slices.Concat(m.levels, m.companions) {
		cost += pageCost + l.first.Directory.Cost()
	}
	return cost
}

// subLayers returns a layer for each SubIFD of the first page that is an image.
func (f *file) subLayers(ctx context.Context, full *layer) (layers []*layer, _ error) {
	directories, err := f.subDirectories(ctx, full.first)
	if err != nil {
		return nil, err
	}
	for number, d := range directories {
		if !d.Has(ifd.ImageWidth) {
			continue
		}
		first, err := page.New(ctx, d)
		if err != nil {
			return nil, err
		}
		layers = append(layers, &layer{first: first, find: func(ctx context.Context, plane int64) (*page.Page, error) {
			parent, err := full.page(ctx, f.Cache, plane)
			if err != nil {
				return nil, err
			}
			return f.subPage(ctx, parent, number)
		}})
	}
	return layers, nil
}

func (f *file) subPage(ctx context.Context, parent *page.Page, number int) (*page.Page, error) {
	directories, err := f.subDirectories(ctx, parent)
	if err != nil {
		return nil, err
	}
	if number >= len(directories) || parent.IsFollowing() {
		return nil, fmt.Errorf("this plane lacks the SubIFD %d, which the first one has", number)
	}
	return page.New(ctx, directories[number])
}

// subDirectories returns the SubIFDs of a page. Its field lists them all, or only the first of a chain.
func (f *file) subDirectories(ctx context.Context, p *page.Page) (directories []*ifd.Directory, _ error) {
	v := p.Directory.Values()
	offsets := v.Ints(ctx, ifd.SubIFDs, maxSubIFDs+1)
	isChain := len(offsets) == 1
	for i := 0; i < len(offsets) && offsets[i] != 0 && v.Err == nil; i++ {
		if i == maxSubIFDs {
			return nil, fmt.Errorf("a page of the TIFF has more SubIFDs than the limit of %d, or they form a cycle", maxSubIFDs)
		}
		d, err := f.reader.Directory(ctx, offsets[i])
		if err != nil {
			return nil, err
		}
		directories = append(directories, d)
		if isChain && d.Next != p.Directory.Next {
			offsets = append(offsets, d.Next)
		}
	}
	return directories, v.Err
}
