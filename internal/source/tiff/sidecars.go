package tiff

import (
	"context"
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
	notes []string
	cost  int64
}

// SidecarNames returns the names of the files that can add to what a TIFF says. At a server each
// costs a request, so a world file is sought there only if it would count.
func SidecarNames(ctx context.Context, stored store.File, name string, atServer bool, c *cache.Cache) ([]string, error) {
	if !atServer {
		return append(worldFileNames(name, true), name+auxSuffix, name+maskSuffix), nil
	}
	reader, err := ifd.NewReader(ctx, stored, c)
	if err != nil {
		return nil, err
	}
	first, err := reader.Directory(ctx, reader.First)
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
	if files[f.Name+maskSuffix] != nil {
		s.notes = append(s.notes, fmt.Sprintf("the mask in %s is not read; `gdal_translate --config GDAL_TIFF_INTERNAL_MASK YES` puts it into the TIFF", f.Name+maskSuffix))
	}
	return s, err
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
