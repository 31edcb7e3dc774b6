package dest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

// foreignLease is named as by a process on another machine.
const foreignLease = "machine_boot_namespace_1_1-lease"

func TestALeaseOfThisMachineIsHeldUntilReleased(t *testing.T) {
	folder := t.TempDir()
	first := testenv.Must(takeLease(t.Context(), folder))
	if _, err := takeLease(t.Context(), folder); !errors.Is(err, errLeaseHeld) {
		t.Errorf("a rival got %v", err)
	}
	first.release()
	testenv.Must(takeLease(t.Context(), folder)).release()
}

func TestALeaseOfAnotherMachineLastsWhileItBeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := t.TempDir()
		foreign := &lease{path: filepath.Join(folder, foreignLease)}
		testenv.Check(t, os.Mkdir(foreign.path, 0o700))
		alive, die := context.WithCancel(t.Context())
		go foreign.beat(alive)
		if _, err := takeLease(t.Context(), folder); !errors.Is(err, errLeaseHeld) {
			t.Errorf("a rival got %v", err)
		}
		die()
		time.Sleep(heartbeatInterval)
		testenv.Must(takeLease(t.Context(), folder)).release()
		if _, err := os.Stat(foreign.path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the abandoned lease is still there: %v", err)
		}
	})
}

func beginRun(t *testing.T) (*Dest, *directory) {
	d := testenv.Must(Open(t.Context(), filepath.Join(t.TempDir(), "out"), Options{}, func(context.Context) (string, error) { return "", nil }))
	t.Cleanup(d.Close)
	testenv.Check(t, d.Begin(t.Context()))
	return d, d.storage.(*directory)
}

func TestARunThatLostItsLeaseStoresNothing(t *testing.T) {
	d, local := beginRun(t)
	testenv.Check(t, os.RemoveAll(local.lease.path))
	testenv.WantFailure(t, store.PutBytes(t.Context(), d.Dir, "a/0", store.Condition{}, nil), "taken over")
	testenv.WantFailure(t, d.Finish(t.Context(), nil), "taken over")
}

func TestEachFileIsAskedWhetherItReachedTheDisk(t *testing.T) {
	d, local := beginRun(t)
	testenv.Check(t, store.PutBytes(t.Context(), d.Dir, "a/0", store.Condition{}, []byte("chunk")))
	// The filesystem as a whole flushes well, and only this file answers with an error.
	path := filepath.Join(local.path, "a/0")
	testenv.Check(t, errors.Join(os.Remove(path), os.Symlink("0", path)))
	for range 2 { // the kernel reports a failure only once
		testenv.WantFailure(t, d.Finish(t.Context(), nil), "a/0 did not reach the disk")
		_ = os.Remove(path)
	}
}
