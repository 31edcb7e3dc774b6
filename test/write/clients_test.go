//go:build integration

package write_test

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func writeClient(t *testing.T, environment string, args ...string) {
	t.Helper()
	e2e.Python(t, environment, append([]string{"write_clients.py"}, args...)...)
}

func TestWriteWithRealClients(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	writeClient(t, "tensorstore", "make_nested", store)
	dir := e2e.Mount(t, store, "--rw", "--shards", "8,10")
	writeClient(t, "readers", "write_zarr3", dir)
	writeClient(t, "zarr2", "write_zarr2", dir)
	writeClient(t, "tensorstore", "write_tensorstore", dir)
	e2e.WantText(t, e2e.Log(t, dir), "the data type of an array cannot change while it has chunks")
	e2e.Run(t, "unmount", dir)
	e2e.WantNoLeftovers(t, store)
	writeClient(t, "readers", "read_zarr3", store)
	writeClient(t, "tensorstore", "read_tensorstore", store)
}

func TestWriteToAComposite(t *testing.T) {
	t.Parallel()
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"base.zarr/zarr.json": e2e.EmptyGroup, "part.zarr/zarr.json": e2e.EmptyGroup,
		"layout.yaml": `{zarrfs: 1, base: base.zarr, mounts: {part: part.zarr, zip: a.zip}, array_shards: {
			v3: {dims: 1, path: "v3/{index}.zarr"}, v2: {dims: 1, path: "v2/{index}.zarr"}}}`,
	})
	archive, err := os.Create(filepath.Join(folder, "a.zip"))
	testenv.Check(t, err)
	testenv.Check(t, errors.Join(zip.NewWriter(archive).Close(), archive.Close()))
	dir := e2e.Mount(t, filepath.Join(folder, "layout.yaml"), "--rw", "--view", "store")
	writeClient(t, "readers", "write_split", dir)
	e2e.WantText(t, e2e.Log(t, dir), "needs chunk size 1")
	e2e.Run(t, "unmount", dir)
	e2e.WantNoLeftovers(t, folder)
	writeClient(t, "readers", "read_split", folder)
}

func TestFourWritersOnOneShard(t *testing.T) {
	t.Parallel()
	minio := e2e.MinIO(t)
	cloud := e2e.WithEndpoint(t, minio.URL)
	rows := strconv.Itoa(sized(48, 200))
	var written []string
	for _, source := range []string{t.TempDir(), minio.Root} {
		for _, name := range []string{"one", "two"} {
			store := source + "/" + name
			if source != minio.Root {
				testenv.Check(t, os.Mkdir(store, 0o777))
			}
			// So small a stage has the mounts pack the shard again and again.
			flags := []string{"--rw", "--shards", rows + ",64", "--stage-size", strconv.Itoa(sized(480, 200)), "--ttl", "0.1"}
			mounts := []string{e2e.Mount(cloud, store, flags...)}
			if name == "two" {
				mounts = append(mounts, e2e.Mount(cloud, store, flags...))
			}
			writeClient(t, "readers", append([]string{"write_together", rows}, mounts...)...)
			for _, dir := range mounts {
				e2e.Run(cloud, "unmount", dir)
			}
			if source == minio.Root {
				store = download(cloud, store)
			}
			e2e.WantNoLeftovers(t, store)
			written = append(written, store)
		}
	}
	writeClient(t, "readers", append([]string{"read_together", rows}, written...)...)
}

func TestFourV2WritersOnTwoMounts(t *testing.T) {
	t.Parallel()
	store, rows := t.TempDir(), strconv.Itoa(sized(48, 200))
	flags := []string{"--rw", "--view", "v2", "--shards", rows + ",64", "--stage-size", "480", "--ttl", "0.1"}
	first, second := e2e.Mount(t, store, flags...), e2e.Mount(t, store, flags...)
	writeClient(t, "zarr2", "write_together", rows, first, second)
	e2e.Run(t, "unmount", first)
	e2e.Run(t, "unmount", second)
	e2e.WantNoLeftovers(t, store)
	writeClient(t, "readers", "read_together", rows, store)
}

func TestClientsAppendDeleteAndReplace(t *testing.T) {
	t.Parallel()
	for _, client := range []struct{ environment, function, shards string }{
		{"readers", "append_with_xarray", "100,-1"},
		{"readers", "delete_and_replace_with_zarr", "8"},
		{"tensorstore", "append_with_tensorstore", "8"},
	} {
		t.Run(client.function, func(t *testing.T) {
			store := t.TempDir()
			// With this TTL, whatever a mount has cached stays.
			flags := []string{"--rw", "--ttl", "1h", "--shards", client.shards, "--shards", "v3.zarr/time=100"}
			first, second := e2e.Mount(t, store, flags...), e2e.Mount(t, store, flags...)
			e2e.Python(t, client.environment, "write_metadata.py", client.function, store, first, second)
			e2e.Run(t, "unmount", first)
			e2e.Run(t, "unmount", second)
			e2e.WantNoLeftovers(t, store)
		})
	}
}
