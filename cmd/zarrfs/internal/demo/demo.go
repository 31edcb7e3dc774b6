// Package demo holds a small composite to try zarrfs on. scripts/make_demo.py
// writes its data.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/sys/shell"
	"github.com/zarrfs/zarrfs/store"
)

//go:embed all:data
var data embed.FS

// A Demo is the composite, unpacked in a temporary folder.
type Demo struct {
	// Layout is the composite's layout file, and MountPoint an empty directory.
	Layout, MountPoint string

	folder string
}

// Unpack writes the composite out.
func Unpack() (*Demo, error) {
	folder, err := os.MkdirTemp("", "zarrfs-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Layout: filepath.Join(folder, "data", "demo.yaml"), MountPoint: filepath.Join(folder, "mnt"), folder: folder}
	if err := errors.Join(os.CopyFS(folder, data), os.Mkdir(d.MountPoint, 0o700)); err != nil {
		return nil, errors.Join(err, d.Remove())
	}
	return d, nil
}

// Remove deletes the folder.
func (d *Demo) Remove() error { return os.RemoveAll(d.folder) }

// Guide returns things to try.
func (d *Demo) Guide() string {
	return fmt.Sprintf(`A sharded climate dataset and an image in a zip are mounted, once in each view.
In another terminal, try:

  cd %s
  find store/climate/temperature -type f     # as stored: two shards
  find chunks/climate/temperature -type f    # the same bytes, a file per chunk
  cat v2/climate/temperature/.zarray         # as plain Zarr v2
  ls -l files/climate files/cells            # as NumPy, netCDF and TIFF files
  ncdump -h files/climate/dataset.nc
  gdalinfo files/climate/elevation.tif
  python3 -c "import numpy; print(numpy.load('files/climate/temperature.npy', mmap_mode='r').mean())"
  %[2]s info ../data/demo.yaml
  %[2]s status .

Press Ctrl-C to unmount and clean up.
`, shell.Quote(d.MountPoint), program())
}

// program returns how a shell can call zarrfs, which under "go run" is not installed.
func program() string {
	if _, err := exec.LookPath("zarrfs"); err != nil {
		if self, err := os.Executable(); err == nil {
			return shell.Quote(self)
		}
	}
	return "zarrfs"
}

// AllViews returns a directory that holds t in each view, under the view's name.
func AllViews(ctx context.Context, t *session.Tree) (store.Dir, error) {
	all := views{}
	for _, name := range session.Views() {
		var err error
		if all[name], err = t.View(ctx, name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

type views map[string]store.Dir

func (views) Info() store.Info { return store.Info{} }

func (v views) Lookup(_ context.Context, name string) (store.Node, error) {
	if view, ok := v[name]; ok {
		return view, nil
	}
	return nil, store.NotFound(name)
}

func (views) List(context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for _, name := range session.Views() {
			if !yield(store.Entry{Name: name, IsDir: true}, nil) {
				return
			}
		}
	}
}
