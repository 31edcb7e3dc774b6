package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
)

// Mount mounts the tree at dir. It fills in the options that follow from the tree.
func (t *Tree) Mount(ctx context.Context, dir string, options mount.Options) (*mount.Mount, error) {
	if err := t.checkOutsideSource(dir); err != nil {
		return nil, err
	}
	t.complete(&options)
	if t.Options.Writing != nil {
		return t.mountWritable(ctx, dir, options)
	}
	t.WarnOfJournalsNear(ctx)
	return mount.New(dir, t.Root, options)
}

func (t *Tree) complete(options *mount.Options) {
	// An inode takes about 400 bytes, so these fill a twentieth of the budget.
	const budgetPerInode, minInodes = 8 << 10, 4096
	options.MaxInodes = max(int(t.Cache.Size()/budgetPerInode), minInodes)
	options.Name, options.TTL, options.Log = t.Name(), t.KernelTTL(), t.Options.Log.Logger
	if at, err := location.Parse(t.Options.Source); err == nil && !at.IsURL() && !filepath.IsAbs(options.Name) {
		options.Name = string(at) // so that a copy from the mount can tell where the source is
	}
	options.LargeFiles = viewNamed(t.Options.View).largeFiles
	options.SmallFiles = !options.LargeFiles
	for _, root := range t.Source.LocalRoots {
		if info, err := os.Stat(root); err == nil { // a part that is not there shows nothing
			options.Access = options.Access.Intersect(store.AccessOf(info.Mode(), info.Sys().(*syscall.Stat_t).Gid))
		}
	}
}

func (t *Tree) mountWritable(ctx context.Context, dir string, options mount.Options) (*mount.Mount, error) {
	if err := t.startStageForMount(ctx); err != nil {
		return nil, err
	}
	m, err := mount.New(dir, t.Root, options)
	if err != nil {
		return nil, errors.Join(err, t.Stage.Close())
	}
	return m, nil
}

// checkOutsideSource refuses a mount that would read from itself, and keeps references out of it.
func (t *Tree) checkOutsideSource(given string) error {
	dir, err := mountpoint.Resolve(given)
	if err != nil {
		return fmt.Errorf("cannot mount on %s: %w", given, err)
	}
	if staging, err := mountpoint.Resolve(t.Options.StageDir); err == nil && t.Options.StageDir != "" && contains(dir, staging) {
		return fmt.Errorf("mounting on %s would hide --stage-dir; choose one outside it", dir)
	}
	for _, pattern := range t.Source.Patterns {
		if pattern.Covers(location.Location(dir)) {
			return fmt.Errorf("the mount point %s matches the source %s; choose one that does not", dir, pattern)
		}
	}
	for _, root := range t.Source.LocalRoots {
		root = withoutLinks(root)
		if contains(root, dir) {
			return fmt.Errorf("the mount point %s is inside the source %s; choose one outside it", dir, root)
		} else if contains(dir, root) {
			return fmt.Errorf("mounting on %s would hide the source %s; choose another mount point", dir, root)
		}
	}
	t.Source.MountAt(dir)
	return nil
}

func contains(outer, inner string) bool {
	return location.Location(outer).Contains(location.Location(inner))
}
