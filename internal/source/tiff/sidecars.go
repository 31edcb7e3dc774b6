package tiff

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/store"
)

const (
	auxSuffix      = ".aux.xml"
	maskSuffix     = ".msk"
	maxSidecarSize = 64 << 20
)

// sidecars are what the files beside a TIFF say of its first image.
type sidecars struct {
	aux tiffformat.Aux
	// world is nil unless a world file places the image.
	world *geo.Transform
	// mask is nil unless a file of its own has one.
	mask *page.Page
	cost int64
}

// SidecarNames returns the names of the files that can add to what a TIFF says. At a server each
// costs a request, so a world file is sought there only if it would count, and a mask is not.
func SidecarNames(ctx context.Context, stored store.File, name string, atServer bool, c *cache.Cache) ([]string, error) {
	if !atServer {
		return append(worldFileNames(name, true), name+auxSuffix, name+maskSuffix), nil
	}
	first, err := firstDirectory(ctx, stored, c)
	if err != nil {
		return nil, err
	}
	if tiffformat.HasTransform(first) {
		return []string{name + auxSuffix}, nil
	}
	return append(worldFileNames(name, false), name+auxSuffix), nil
}

// worldFileNames returns a.tfw, a.tifw and a.wld for a.tif, which is GDAL's order of preference.
func worldFileNames(name string, eitherCase bool) (names []string) {
	extension := path.Ext(name)
	stem, lower := strings.TrimSuffix(name, extension), strings.ToLower(extension)
	endings := []string{".wld"}
	if len(lower) > 2 {
		endings = []string{lower[:2] + lower[len(lower)-1:] + "w", lower + "w", ".wld"}
	}
	for _, ending := range endings {
		names = append(names, stem+ending)
		if eitherCase || extension != lower {
			names = append(names, stem+strings.ToUpper(ending))
		}
	}
	return slices.DeleteFunc(names, func(other string) bool { return other == name })
}

func (f *file) readSidecars(ctx context.Context, files map[string]store.File, first *page.Page) (s sidecars, _ error) {
	parse := func(name string, take func(content []byte) error) error {
		file := files[name]
		if file == nil {
			return nil
		}
		if file.Info().Size > maxSidecarSize {
			return fmt.Errorf("%s beside it is larger than the limit of %d MiB", name, maxSidecarSize>>20)
		}
		content, err := store.ReadRange(ctx, file, store.Range{Length: file.Info().Size})
		if err != nil {
			return fmt.Errorf("%s beside it: %w", name, err)
		}
		s.cost += int64(len(content))
		if err := take(content); err != nil {
			return fmt.Errorf("%s beside it is damaged: %w; mend or remove it", name, err)
		}
		return nil
	}
	err := parse(f.Name+auxSuffix, func(content []byte) (err error) {
		if tiffformat.IsAux(content) {
			s.aux, err = tiffformat.ParseAux(content)
		}
		return err
	})
	for _, name := range worldFileNames(f.Name, true) {
		if err != nil || s.world != nil || tiffformat.HasTransform(first.Directory) {
			break
		}
		err = parse(name, func(content []byte) (err error) {
			if tiffformat.IsWorldFile(content) {
				s.world, err = tiffformat.ParseWorldFile(content)
			}
			return err
		})
	}
	if stored := files[f.Name+maskSuffix]; stored != nil && err == nil {
		if s.mask, err = f.readMask(ctx, stored, first); err != nil {
			return s, fmt.Errorf("%s beside it: %w", f.Name+maskSuffix, err)
		}
	}
	return s, err
}

// readMask returns the page of a mask that GDAL has put in a TIFF of its own.
func (f *file) readMask(ctx context.Context, stored store.File, image *page.Page) (*page.Page, error) {
	d, err := firstDirectory(ctx, stored, f.Cache)
	if err != nil {
		return nil, err
	}
	mask, err := page.New(ctx, d)
	if err != nil {
		return nil, err
	}
	if mask.Width != image.Width || mask.Height != image.Height {
		return nil, errors.New("it has another size than the image; mend or remove it")
	}
	mask.IsMask = true
	return mask, nil
}

func firstDirectory(ctx context.Context, stored store.File, c *cache.Cache) (*ifd.Directory, error) {
	reader, err := ifd.NewReader(ctx, stored, c)
	if err != nil {
		return nil, err
	}
	return reader.Directory(ctx, reader.First)
}

// sidecarsOf returns those that describe a page.
func (f *file) sidecarsOf(p *page.Page) sidecars {
	if p.Directory.Offset != f.reader.First {
		return sidecars{}
	}
	return f.sidecars
}

// isMap reports whether anything says where a page lies.
func (f *file) isMap(p *page.Page) bool {
	s := f.sidecarsOf(p)
	return tiffformat.IsGeoTIFF(p.Directory) || s.world != nil || s.aux.Places()
}

func (f *file) placeOf(ctx context.Context, p *page.Page) (*tiffformat.Place, error) {
	place, err := tiffformat.ReadPlace(ctx, p.Directory)
	if err != nil {
		return nil, err
	}
	s := f.sidecarsOf(p)
	if s.world != nil {
		place.Transform, place.Tiepoints = s.world, nil
	}
	s.aux.AmendPlace(place)
	return place, nil
}
