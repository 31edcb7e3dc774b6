package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/store"
)

func TestADistantFilesystemLimitsItsRequests(t *testing.T) {
	path := t.TempDir()
	if err := os.WriteFile(filepath.Join(path, "key"), []byte("data"), 0o600); err != nil {
		t.Fatal(err)
	}
	top, err := stat(path)
	if err != nil {
		t.Fatal(err)
	}
	var files FS
	server := &filesystem{requests: semaphore.NewWeighted(1)}
	files.filesystems.Store(top.device, server)
	dir, err := files.OpenDir(path)
	if err != nil {
		t.Fatal(err)
	}

	// A fetch is a lookup and a read, which must not hold the one slot together.
	file, data, err := store.Fetch(t.Context(), dir, "key", store.Range{Length: 4})
	if err != nil || string(data) != "data" || file.Info().Local {
		t.Fatalf("got %q and %v, or the file passes for local", data, err)
	}

	if !server.requests.TryAcquire(1) {
		t.Fatal("the slot was not given back")
	}
	defer server.requests.Release(1)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := dir.Lookup(cancelled, "key"); !errors.Is(err, context.Canceled) {
		t.Errorf("a lookup without a slot: %v", err)
	}
	if _, err := file.ReadAt(cancelled, data, 0); !errors.Is(err, context.Canceled) {
		t.Errorf("a read without a slot: %v", err)
	}
}
