package cache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

func TestScanKeepsIndexesAndBudget(t *testing.T) {
	c := New(Options{Size: 1 << 20})
	c.Put(Index, "index", 7, 100<<10)
	for i := range 1000 {
		c.Put(Data, i, i, 64<<10)
		if s := c.Stats(); s.Data+s.Indexes > s.Budget {
			t.Fatalf("over budget: %+v", s)
		}
	}
	if got, _ := Get[int](c, "index"); got != 7 {
		t.Error("a scan evicted the index")
	}
	c.Put(Data, "huge", 1, 2<<20)
	if _, found := Get[int](c, 999); !found {
		t.Error("a value that cannot fit evicted others")
	}
}

func TestLoadsMergeAndOutliveTheirCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Size: 1 << 20})
		var loads atomic.Int32
		load := func(ctx context.Context) (string, int64, error) {
			loads.Add(1)
			time.Sleep(time.Second)
			return "value", 5, ctx.Err()
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := Load(impatient, c, Data, "k", load); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the caller who gave up got %v", err)
		}
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				if got, err := Load(t.Context(), c, Data, "k", load); got != "value" {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
		callers.Wait()
		if loads.Load() != 1 {
			t.Errorf("%d loads", loads.Load())
		}
	})
}

func TestFailedLoadIsNotKept(t *testing.T) {
	c := New(Options{Size: 1 << 20})
	_, err := Load(t.Context(), c, Data, "k", func(context.Context) (int, int64, error) { panic("oops") })
	if err == nil || !strings.Contains(err.Error(), "oops") {
		t.Errorf("a panic gave %v", err)
	}
	if got, err := Load(t.Context(), c, Data, "k", func(context.Context) (int, int64, error) { return 1, 1, nil }); got != 1 {
		t.Errorf("then got %d, %v", got, err)
	}
}

func TestFreshReloadsAfterMaxAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Size: 1 << 20})
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{0, 1}, {900 * time.Millisecond, 1}, {200 * time.Millisecond, 2}} {
			time.Sleep(step.wait)
			got, err := Fresh(t.Context(), c, "k", time.Second, func(_ context.Context, previous int) (int, int64, error) {
				return previous + 1, 1, nil
			})
			if got != step.want {
				t.Errorf("after %v more: %d, %v, want %d", step.wait, got, err, step.want)
			}
		}
	})
}

func TestReserveEvictsAndWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Size: 1000})
		c.Put(Data, "k", 1, 500)
		release, err := c.Reserve(t.Context(), 900)
		testenv.Check(t, err)
		if _, ok := c.TryReserve(1); ok || c.Stats().Data != 0 {
			t.Errorf("with the budget taken: optional reservation %t, %+v", ok, c.Stats())
		}
		start := time.Now()
		time.AfterFunc(time.Second, release)
		release, err = c.Reserve(t.Context(), 5000)
		testenv.Check(t, err)
		release()
		if time.Since(start) != time.Second || c.Stats().Reserved != 0 {
			t.Errorf("waited %v, %+v", time.Since(start), c.Stats())
		}
	})
}

func TestInflatedIsReadOnce(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), 30_000)
	for name, test := range map[string]struct{ budget, size, spilled int64 }{
		"in memory":               {4 << 20, 300_000, 0},
		"in memory, size unknown": {4 << 20, -1, 0},
		"on disk":                 {128 << 10, 300_000, 300_000},
		"on disk, size unknown":   {128 << 10, -1, 300_000},
	} {
		t.Run(name, func(t *testing.T) {
			dir, opens := t.TempDir(), 0
			c := New(Options{Size: test.budget, Dir: dir})
			file, err := c.Inflated(t.Context(), store.Info{Size: test.size, Version: "v"}, func(context.Context) (io.ReadCloser, error) {
				opens++
				return io.NopCloser(struct{ io.Reader }{bytes.NewReader(content)}), nil
			})
			testenv.Check(t, err)
			for _, offset := range []int64{299_990, 3, 150_001} {
				got, err := store.ReadRange(t.Context(), file, store.Range{Offset: offset, Length: 10})
				if !bytes.Equal(got, content[offset:offset+10]) {
					t.Errorf("at %d: %q, %v", offset, got, err)
				}
			}
			leftovers, _ := os.ReadDir(dir)
			if opens != 1 || c.Stats().Spilled != test.spilled || len(leftovers) > 0 {
				t.Errorf("%d opens, %+v, files %v", opens, c.Stats(), leftovers)
			}
			c.Close()
			if c.Stats().Spilled != 0 {
				t.Errorf("after Close: %+v", c.Stats())
			}
		})
	}
}

func TestSpillingIsBounded(t *testing.T) {
	c := New(Options{Size: 64 << 10, Dir: t.TempDir(), DirSize: 250_000})
	defer c.Close()
	inflate := func(version string, size int) error {
		_, err := c.Inflated(t.Context(), store.Info{Size: -1, Version: version}, func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(make([]byte, size))), nil
		})
		return err
	}
	for _, version := range []string{"a", "b", "c"} {
		testenv.Check(t, inflate(version, 100_000))
	}
	if err := inflate("d", 300_000); !errors.Is(err, ErrNoRoom) || c.Stats().Spilled != 200_000 {
		t.Errorf("%v, %+v", err, c.Stats())
	}
}

func TestDefaultSizeRespectsCgroups(t *testing.T) {
	text := func(s string) *fstest.MapFile { return &fstest.MapFile{Data: []byte(s + "\n")} }
	for want, system := range map[int64]fstest.MapFS{
		512 << 20: {"proc/self/cgroup": text("0::/"), "sys/fs/cgroup/memory.max": text("max")},
		64 << 20: {
			"proc/self/cgroup":                  text("0::/job/step"),
			"sys/fs/cgroup/job/memory.max":      text("268435456"),
			"sys/fs/cgroup/job/step/memory.max": text("max"),
		},
		32 << 20: {
			"proc/self/cgroup": text("5:cpu:/other\n4:memory:/job"),
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes": text("134217728"),
		},
	} {
		if got := defaultSize(system); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func TestAccountNeverWaitsForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Size: 1000})
		outer, inner := c.NewAccount(), c.NewAccount()
		releaseOuter, err := outer.Reserve(t.Context(), 1000)
		testenv.Check(t, err)
		defer releaseOuter()
		queued, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _, _ = outer.Reserve(queued, 500) }()
		synctest.Wait()

		// The inner layer goes on, but only with one reservation at a time.
		first, err := inner.Reserve(t.Context(), 300)
		testenv.Check(t, err)
		start := time.Now()
		time.AfterFunc(time.Second, first)
		second, err := inner.Reserve(t.Context(), 300)
		testenv.Check(t, err)
		defer second()
		if waited, reserved := time.Since(start), c.Stats().Reserved; waited != time.Second || reserved != 1300 {
			t.Errorf("waited %v, and %d bytes are reserved", waited, reserved)
		}
	})
}

func TestInflatedSurvivesAFullBudget(t *testing.T) {
	c := New(Options{Size: 1 << 20, Dir: t.TempDir()})
	defer c.Close()
	release, err := c.Reserve(t.Context(), c.Size())
	testenv.Check(t, err)
	defer release()

	const size = 2 * smallStream
	var opens atomic.Int32
	readTwice := func(i int) {
		info := store.Info{Size: size, Version: strconv.Itoa(i)}
		file, err := c.Inflated(t.Context(), info, func(context.Context) (io.ReadCloser, error) {
			opens.Add(1)
			return io.NopCloser(bytes.NewReader(bytes.Repeat([]byte{byte(i)}, size))), nil
		})
		for _, offset := range []int64{size - 2, 0} {
			got := make([]byte, 2)
			if err == nil {
				err = store.ReadFull(t.Context(), file, got, offset)
			}
			if err != nil || got[1] != byte(i) {
				t.Errorf("stream %d at %d: %v, %v", i, offset, got, err)
			}
		}
	}
	readTwice(1)
	if opens.Load() != 1 {
		t.Errorf("a stream was inflated %d times for two reads", opens.Load())
	}
	// More streams than are kept push each other out while they are being read.
	var readers sync.WaitGroup
	for i := range maxSpills + 50 {
		readers.Go(func() { readTwice(i) })
	}
	readers.Wait()
	if spilled := c.Stats().Spilled; spilled != maxSpills*size {
		t.Errorf("%d bytes are on disk, want %d", spilled, maxSpills*size)
	}
}
