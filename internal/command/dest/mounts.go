package dest

import (
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/zarrfs/zarrfs/internal/source/layout"
)

// behindMounts returns the sources of the zarrfs mounts in which parts lie.
func behindMounts(parts []layout.Location) (sources []layout.Location) {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.zarrfs")) // without a table there are none
	for _, mount := range mounts {
		// Names are compared, since asking a mount that hangs would hang.
		inMount := func(part layout.Location) bool {
			relative, err := filepath.Rel(mount.Mountpoint, resolve(string(part)))
			return err == nil && filepath.IsLocal(relative)
		}
		if source := layout.Location(mount.Source); (source.IsURL() || filepath.IsAbs(mount.Source)) && slices.ContainsFunc(parts, inMount) {
			sources = append(sources, source)
		}
	}
	return sources
}
