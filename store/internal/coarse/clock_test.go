package coarse

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// A rewritable file keeps its version whatever is written to it.
type rewritable struct {
	mu    sync.Mutex
	data  string
	reads int
	stamp time.Time
	clock Clock
}

func (f *rewritable) Info() store.Info { return store.Info{Size: 16, Version: "stamp"} }

func (f *rewritable) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reads++
	return copy(p, f.data[off:]), nil
}

func (f *rewritable) write(data string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.data = data
}

func (f *rewritable) lookup(t *testing.T) store.File {
	t.Helper()
	file, err := f.clock.Guard(t.Context(), f, f.clock.TickEnd(Stamp{Time: f.stamp, Now: time.Now(), Skew: time.Minute, Tick: time.Second}))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func expectByte(t *testing.T, file store.File, off int64, want string, wantErr error) {
	t.Helper()
	if got, err := store.ReadRange(t.Context(), file, store.Range{Offset: off, Length: 1}); string(got) != want || !errors.Is(err, wantErr) {
		t.Errorf("byte %d is %q, %v; want %q, %v", off, got, err, want, wantErr)
	}
}

const first, second = "abcdefghijklmnop", "ABCDEFGHIJKLMNOP"

func TestFileWrittenOnceKeepsItsVersionAndIsReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &rewritable{data: first, stamp: time.Now()}
		young := f.lookup(t)
		expectByte(t, young, 0, "a", nil)
		expectByte(t, f.lookup(t), 1, "b", nil)
		if info := f.lookup(t).Info(); info.Version != "stamp" || info.TrustedFrom.IsZero() || time.Since(f.stamp) > 0 {
			t.Errorf("%+v after %v", info, time.Since(f.stamp))
		}
		time.Sleep(2 * time.Second)
		synctest.Wait() // for the timer that ends the tick
		f.reads = 0
		expectByte(t, young, 2, "c", nil)
		if !young.Info().TrustedFrom.IsZero() || f.lookup(t) != store.File(f) || f.reads != 1 || len(f.clock.records) > 0 {
			t.Errorf("it is still checked after its tick, in %d reads", f.reads)
		}
	})
}

func TestSecondWriteWithinATickGetsAnotherVersion(t *testing.T) {
	for _, skew := range []time.Duration{0, -5 * time.Second, time.Hour} {
		for _, pause := range []time.Duration{0, 2 * time.Second, 2 * time.Hour} {
			synctest.Test(t, func(t *testing.T) {
				f := &rewritable{data: first, stamp: time.Now().Add(skew)}
				old := f.lookup(t)
				expectByte(t, old, 0, "a", nil)
				f.write(second)
				time.Sleep(pause)
				current := f.lookup(t)
				expectByte(t, old, 1, "", store.ErrChanged)
				expectByte(t, current, 0, "A", nil)
				time.Sleep(3 * time.Hour)
				if version := current.Info().Version; version == old.Info().Version || version != f.lookup(t).Info().Version {
					t.Errorf("skew %v, pause %v: the new version is %q, and later %q", skew, pause, version, f.lookup(t).Info().Version)
				}
			})
		}
	}
}

func TestReadsOfOneVersionAreNeverMixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &rewritable{data: first, stamp: time.Now()}
		file := f.lookup(t)
		expectByte(t, file, 15, "p", nil)
		f.write(second)
		expectByte(t, file, 0, "", store.ErrChanged)
	})
}

func TestManyReadsWaitForTheTickInstead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &rewritable{data: first, stamp: time.Now()}
		file := f.lookup(t)
		for i := range int64(len(first)) {
			expectByte(t, file, i, first[i:i+1], nil)
		}
		if time.Since(f.stamp) != time.Second || !file.Info().TrustedFrom.IsZero() {
			t.Errorf("%+v after %v", file.Info(), time.Since(f.stamp))
		}
	})
}
