package dest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A linkSearch looks in a source for symbolic links that lead to DEST.
type linkSearch struct {
	ctx     context.Context
	targets *targetIndex
	// thorough also searches inside arrays. That is slow, so it is done only when DEST is
	// about to be deleted.
	thorough bool
	seen     map[string]bool
}

func (s *linkSearch) search(path string) error {
	if !s.thorough && isArray(path) {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return nil //nolint:nilerr // what cannot be read here fails the run that needs it
	}
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(512)
		for _, entry := range entries {
			if err := s.visit(filepath.Join(path, entry.Name()), entry.Type()); err != nil {
				return err
			}
		}
		if err != nil || s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
}

func (s *linkSearch) visit(path string, kind fs.FileMode) error {
	if kind&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path)
		if !filepath.IsAbs(target) {
			folder := location.Location(filepath.Dir(path)).WithoutLinks()
			target = filepath.Join(string(folder), target)
		}
		if found := s.targets.find(location.Location(target)); found != nil {
			return errOverlap(found.Location, "its link "+path)
		}
		path = string(location.Location(path).WithoutLinks())
		if info, err := os.Stat(path); err != nil || !info.IsDir() || s.seen[path] {
			return nil //nolint:nilerr // as in search
		}
		s.seen[path] = true
	} else if !kind.IsDir() {
		return nil
	}
	return s.search(path)
}

func isArray(path string) bool {
	if _, err := os.Stat(filepath.Join(path, meta.V2ArrayKey)); err == nil {
		return true
	}
	if info, err := os.Stat(filepath.Join(path, meta.V3Key)); err != nil || !info.Mode().IsRegular() || info.Size() > meta.MaxDocumentSize {
		return false
	}
	text, _ := os.ReadFile(filepath.Join(path, meta.V3Key))
	object, err := meta.ParseObject(text)
	return err == nil && object.Value("node_type") == "array"
}
