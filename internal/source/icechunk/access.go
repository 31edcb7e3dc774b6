package icechunk

import (
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// shown returns file as a part of the snapshot: no more readable than that or than access
// allows, and with the commit's time if it has none.
func (s *Snapshot) shown(file store.File, access store.Access) store.File {
	label := file.Info()
	label.Access = label.Access.Intersect(access).Intersect(s.access)
	if label.ModTime.IsZero() {
		label.ModTime = s.Time
	}
	return vfs.Relabel(file, label)
}
