package local

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// checkNoLoop refuses a directory that is a symbolic link to one of the
// directories through which it was reached, or to a directory above those. A
// walk would never end there, and two such links double its work at each level.
func (r *root) checkNoLoop(path string) error {
	info, err := os.Lstat(path)
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return nil //nolint:nilerr // a directory that has just gone fails when it is used
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	for above := path; len(above) > len(r.path); {
		above = filepath.Dir(above)
		resolved, err := filepath.EvalSymlinks(above)
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(target, resolved)
		if err == nil && filepath.IsLocal(relative) {
			return fmt.Errorf("the symbolic link %s loops back to %s; remove it: %w", path, target, syscall.ELOOP)
		}
	}
	return nil
}
