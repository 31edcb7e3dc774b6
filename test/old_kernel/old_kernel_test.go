//go:build integration

// This test runs test_node.py in a guest with an old kernel. It mostly waits for
// the guest, so it has a package of its own, which runs beside the others.
package oldkernel_test

import (
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func TestOldKernelWithNFS(t *testing.T) {
	testenv.Unpacked(t, "old-kernel")
	testenv.Python(t, "readers")
	guest := e2e.WithEnv(t, "ZARRFS_BINARY="+e2e.Binary(e2e.WithReleaseBuild(t)))
	r := e2e.Finish(t, e2e.Command(guest, filepath.Join(testenv.Root(), "scripts", "test-old-kernel")))
	if r.Status != 0 {
		t.Errorf("status %d\n%s%s", r.Status, r.Stdout, r.Stderr)
	}
}
