//go:build integration

package test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestClientsAppendDeleteAndReplace(t *testing.T) {
	for _, client := range []struct{ environment, function, shards string }{
		{"readers", "append_with_xarray", "100,-1"},
		{"readers", "delete_and_replace_with_zarr", "8"},
		{"tensorstore", "append_with_tensorstore", "8"},
	} {
		t.Run(client.function, func(t *testing.T) {
			store := t.TempDir()
			// With this TTL, whatever a mount has cached stays.
			flags := []string{"--rw", "--ttl", "1h", "--shards", client.shards, "--shards", "v3.zarr/time=100"}
			first, second := mountSource(t, store, flags...), mountSource(t, store, flags...)
			testenv.Run(t, testenv.Python(t, client.environment), "write_metadata.py", client.function, store, first, second)
			zarrfs(t, "unmount", first)
			zarrfs(t, "unmount", second)
			wantNoLitter(t, store)
		})
	}
}
