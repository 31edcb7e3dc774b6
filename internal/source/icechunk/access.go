package icechunk

import (
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// shown returns file as a part of the snapshot: no more readable than that or than access
// allows, and with the commit's time if it has none.
func (s *Snapshot) shown(file store.File, access store.Access) store.File {
	info := file.Info()
	access = info.Access.Intersect(access).Intersect(s.access)
	if access == info.Access && !info.ModTime.IsZero() {
		return file
	}
	modTime := info.ModTime
	if modTime.IsZero() {
		modTime = s.Time
	}
	// A section stays one, so that the engine can read it together with its neighbours.
	whole, offset := vfs.WholeOf(file)
	return store.Section(&relabelledFile{whole, access, modTime}, offset, info.Size)
}

type relabelledFile struct {
	store.File
	access  store.Access
	modTime time.Time
}

func (f *relabelledFile) Info() store.Info {
	info := f.File.Info()
	info.Access, info.ModTime = f.access, f.modTime
	return info
}

// WithHint implements [vfs.Hinter].
func (f *relabelledFile) WithHint(offset, length int64, readsAhead bool) store.File {
	return &relabelledFile{vfs.WithHint(f.File, offset, length, readsAhead), f.access, f.modTime}
}
