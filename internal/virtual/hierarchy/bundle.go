package hierarchy

import (
	"maps"
	"slices"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
)

// A Bundle is a file with sidecars, which add to what it says. If [File.Find] returns one,
// [File.Read] gets one.
type Bundle struct {
	store.File
	// Sidecars are by name.
	Sidecars map[string]store.File
}

// Info is that of the file, with a version, times and access that cover the sidecars too.
func (b *Bundle) Info() store.Info {
	info := b.File.Info()
	for _, name := range slices.Sorted(maps.Keys(b.Sidecars)) {
		other := b.Sidecars[name].Info()
		info.Version = virtual.Digest(info.Version, name, other.Version)
		info.Access = info.Access.Intersect(other.Access)
		if other.ModTime.After(info.ModTime) {
			info.ModTime = other.ModTime
		}
		if other.TrustedFrom.After(info.TrustedFrom) {
			info.TrustedFrom = other.TrustedFrom
		}
	}
	return info
}

// onChange is [vfs.OnChange] for a file that may be a bundle.
func onChange(file store.File, notice func()) store.File {
	b, isBundle := file.(*Bundle)
	if !isBundle {
		return vfs.OnChange(file, notice)
	}
	watched := &Bundle{File: vfs.OnChange(b.File, notice), Sidecars: map[string]store.File{}}
	for name, sidecar := range b.Sidecars {
		watched.Sidecars[name] = vfs.OnChange(sidecar, notice)
	}
	return watched
}
