package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/zarrfs/zarrfs/store"
)

// RestrictDir implements vfs.Restricter.
func (d *dir) RestrictDir(ctx context.Context, key string, access store.Access) error {
	if err := d.MakeDir(ctx, key); err != nil {
		return err
	}
	path := filepath.Join(d.path, key)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	mode := access.Limit(info.Mode(), info.Sys().(*syscall.Stat_t).Gid)
	if mode == info.Mode() {
		return nil
	}
	if err := os.Chmod(path, mode); !errors.Is(err, errors.ErrUnsupported) { // FAT has no modes
		return err
	}
	return nil
}
