//go:build integration

package commands_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// twoSmallArrays returns a public store with the arrays "open" and "secret".
// It sets the umask of the process, so its callers do not run in parallel.
func twoSmallArrays(t *testing.T) string {
	before := syscall.Umask(0o022)
	t.Cleanup(func() { syscall.Umask(before) })
	array := zarrtest.Array{Shape: []int64{4, 4}, Chunks: []int64{2, 4}, Size: 2, Dimensions: []string{"y", "x"}}
	source := filepath.Join(t.TempDir(), "in.zarr")
	testenv.WriteFiles(t, source, map[string]string{"zarr.json": `{"zarr_format": 3, "node_type": "group"}`})
	testenv.WriteFiles(t, source, array.Files("open"))
	return testenv.WriteFiles(t, source, array.Files("secret"))
}

// wantReadableByOthers checks the mode of every file at or below top.
func wantReadableByOthers(t *testing.T, top string, want bool) {
	t.Helper()
	testenv.Check(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if mode := testenv.Must(entry.Info()).Mode(); (mode&0o044 != 0) != want {
				t.Errorf("%s has mode %v", path, mode)
			}
		}
		return err
	}))
}

func TestWhatIsMadeFromAPrivateStoreIsPrivate(t *testing.T) {
	source := twoSmallArrays(t)
	archive := filepath.Join(t.TempDir(), "in.zip")
	e2e.Run(t, "copy", source, archive)
	wantReadableByOthers(t, archive, true)
	testenv.Check(t, os.Chmod(archive, 0o600))
	composite := filepath.Join(t.TempDir(), "in.yaml")
	e2e.Run(t, "copy", "--split", "secret", source, composite)
	testenv.Check(t, os.Chmod(strings.TrimSuffix(composite, ".yaml")+".zarr", 0o700))
	testenv.Check(t, os.Chmod(source, 0o700))
	for _, from := range []string{source, archive, composite} {
		for _, command := range []string{"copy out", "copy out.zip", "copy --view files out", "copy --view v2 out", "copy --split open out.yaml", "convert out"} {
			words, folder := strings.Fields(command), t.TempDir()
			last := len(words) - 1
			e2e.Run(t, append(words[:last:last], from, filepath.Join(folder, words[last]))...)
			wantReadableByOthers(t, folder, false)
		}
	}
}

func TestAPrivateArrayLeavesItsNeighbourPublic(t *testing.T) {
	source := twoSmallArrays(t)
	testenv.Check(t, os.Chmod(source+"/secret/c", 0o700))
	for _, command := range []string{"copy", "copy --view chunks", "convert"} {
		dest := filepath.Join(t.TempDir(), "out")
		e2e.Run(t, append(strings.Fields(command), source, dest)...)
		wantReadableByOthers(t, dest+"/secret/c", false)
		wantReadableByOthers(t, dest+"/open", true)
		wantReadableByOthers(t, dest+"/zarr.json", true)
	}
}

func TestWhatIsCopiedFromAMountIsAsPrivateAsItsSource(t *testing.T) {
	source := twoSmallArrays(t)
	archive := filepath.Join(t.TempDir(), "in.zip")
	e2e.Run(t, "copy", source, archive)
	wantCopyReadableByOthers := func(from string, want bool) {
		t.Helper()
		dest := filepath.Join(t.TempDir(), "out")
		e2e.Run(t, "copy", from, dest)
		wantReadableByOthers(t, dest, want)
	}

	testenv.Check(t, os.Chmod(source+"/secret", 0o700))
	for _, flags := range []string{"--view chunks", "--view v2", "--rw"} {
		mounted := e2e.Mount(t, source, strings.Fields(flags)...)
		wantCopyReadableByOthers(mounted+"/secret", false)
		wantCopyReadableByOthers(mounted+"/open", true)
	}
	mounted := e2e.Mount(t, source, "--view", "files")
	wantReadableByOthers(t, mounted+"/secret.npy", false)
	wantReadableByOthers(t, mounted+"/dataset.nc", false)
	wantReadableByOthers(t, mounted+"/open.npy", true)

	testenv.Check(t, os.Chmod(source, 0o700))
	testenv.Check(t, os.Chmod(archive, 0o600))
	wantCopyReadableByOthers(e2e.Mount(t, archive)+"/open", false)
	wantReadableByOthers(t, e2e.Mount(t, source, "--view", "files"), false)
}
