package dest

import (
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/zarrfs/zarrfs/internal/location"
)

// behindMounts returns the sources of the zarrfs mounts in which parts lie.
func behindMounts(parts []location.Location) (sources []location.Location) {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.zarrfs")) // without a table there are none
	for _, mount := range mounts {
		// Compare paths only. Asking the mount itself would block if it hangs.
		inMount := func(part location.Location) bool {
			return location.Location(mount.Mountpoint).Contains(part.WithoutLinks())
		}
		if source := location.Location(mount.Source); (source.IsURL() || filepath.IsAbs(mount.Source)) && slices.ContainsFunc(parts, inMount) {
			sources = append(sources, source)
		}
	}
	return sources
}
