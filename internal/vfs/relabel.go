package vfs

import (
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// Relabel returns file with the permissions and the times in label. A section stays one, so
// that the engine can read it together with its neighbours.
func Relabel(file store.File, label store.Info) store.File {
	info := file.Info()
	if label.Access == info.Access && label.ModTime.Equal(info.ModTime) && label.ChangeTime.Equal(info.ChangeTime) {
		return file
	}
	whole, offset := WholeOf(file)
	return store.Section(&relabelledFile{whole, label.Access, label.ModTime, label.ChangeTime}, offset, info.Size)
}

type relabelledFile struct {
	store.File
	access              store.Access
	modTime, changeTime time.Time
}

func (f *relabelledFile) Info() store.Info {
	info := f.File.Info()
	info.Access, info.ModTime, info.ChangeTime = f.access, f.modTime, f.changeTime
	return info
}

// WithHint implements [Hinter].
func (f *relabelledFile) WithHint(offset, length int64, readsAhead bool) store.File {
	hinted := *f
	hinted.File = WithHint(f.File, offset, length, readsAhead)
	return &hinted
}
