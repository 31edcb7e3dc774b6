package dest

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/mount"
)

// mountsAround returns the zarrfs mounts in which parts lie, if their SOURCE is a location.
func mountsAround(parts []location.Location) []*mountinfo.Info {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.zarrfs")) // without a table there are none
	return slices.DeleteFunc(mounts, func(m *mountinfo.Info) bool {
		// Compare paths only. Asking the mount itself would block if it hangs.
		inMount := func(part location.Location) bool {
			return location.Location(m.Mountpoint).Contains(part.WithoutLinks())
		}
		hasLocation := location.Location(m.Source).IsURL() || filepath.IsAbs(m.Source)
		return !hasLocation || !slices.ContainsFunc(parts, inMount)
	})
}

// behindMounts returns the sources of the zarrfs mounts in which parts lie.
func behindMounts(parts []location.Location) (sources []location.Location) {
	for _, m := range mountsAround(parts) {
		sources = append(sources, location.Location(m.Source))
	}
	return sources
}

// checkBehindMounts refuses a DEST that overlaps a part or a target of what a zarrfs mount shows,
// if a part of t lies in that mount. It opens the mount's SOURCE to find them.
func checkBehindMounts(ctx context.Context, t *session.Tree, targets []Target, taken *targetIndex) error {
	for _, m := range mountsAround(t.Source.Locations) {
		var report status.Report
		_ = mount.ReadStatus(ctx, m.Mountpoint, &report) // another user's mount tells only its SOURCE
		shown, err := t.LoadWith(ctx, location.Location(m.Source), report.SourceFlags)
		if err != nil {
			continue // it needs credentials that only the mount has
		}
		for _, part := range partsOf(shown) {
			if found := taken.find(part); found != nil {
				return errOverlap(found.Location, part.String()+", which the mount at "+m.Mountpoint+" shows")
			}
		}
		if err := checkPatterns(shown.Patterns, targets); err != nil {
			return err
		}
		if err := checkReferences(ctx, shown, taken); err != nil {
			return err
		}
	}
	return ctx.Err()
}
