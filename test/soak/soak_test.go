//go:build integration

package soak_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

var soakTime = flag.Duration("soak", 10*time.Second, "how long TestSoak runs")

const (
	// soakWriters is how many write to each writable mount.
	soakWriters = 2
	// hangTimeout is how long a step may take before it counts as a hang.
	hangTimeout = 2 * time.Minute
)

func TestSoak(t *testing.T) {
	// With a thread each, actors that return from a read do not queue behind those
	// that are checking bytes.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(64))
	model, root := newSoakModel(t)
	url, calmServer := startFlakyServer(t, root)
	mounts := mountForSoak(t, root, url+"/")
	actors := model.readers(t, mounts)
	writables := []*writableStore{{view: "chunks", keyOf: v3Key}, {view: "v2", keyOf: v2Key}}
	for _, w := range writables {
		w.root = testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"a/zarr.json": soakDocument})
		w.dir = mountUnderCap(t, w.root, "--rw", "--view", w.view, "--ttl", "400ms", "--stage-size", "16MiB")
		mounts["writable "+w.view] = w.dir
		for i := range soakWriters {
			actors[fmt.Sprint("writer ", i, " of ", w.view)] = model.writeChunks(w, i, soakWriters)
		}
	}
	var pids []int
	for _, dir := range mounts {
		pids = append(pids, e2e.Status(t, dir).PID)
	}
	actors["replace shards"], actors["signal readers"], actors["pause servers"] = model.replaceShards, signalReaders, pauseServers(pids)
	actors["replace files"] = model.replaceFiles

	runActors(t, actors, mounts)
	calmServer()
	for _, name := range []string{"files", "remote files"} {
		e2e.Eventually(t, name+" shows the last generation", func() bool {
			raw, err := os.ReadFile(filepath.Join(mounts[name], "live.raw"))
			if err != nil {
				t.Fatalf("%s: %v, with the log:\n%s", name, err, e2e.Log(t, mounts[name]))
			}
			return model.isCurrent(raw)
		})
	}
	for _, w := range writables {
		e2e.Run(t, "unmount", w.dir)
		stored := e2e.Mount(t, w.root)
		for c, generation := range w.written {
			if c := soakChunk(c); generation > 0 && !bytes.Equal(e2e.ReadFile(t, stored, v3Key(c)), model.stored(c, generation)) {
				t.Errorf("chunk %s of the %s view was lost", c.key("/"), w.view)
			}
		}
	}
}

// A writableStore is a store at root with the array "a", and its mount at dir.
type writableStore struct {
	view, root, dir string
	keyOf           func(soakChunk) string
	// written is the last generation of each chunk.
	written [soakChunks]uint32
}

func v3Key(c soakChunk) string { return "a/c/" + c.key("/") }

func v2Key(c soakChunk) string { return "a/" + c.key("/") }

// newSoakModel returns the array "live" of a store whose group "still" never changes.
func newSoakModel(t *testing.T) (model *soakModel, root string) {
	group := []byte(`{"zarr_format": 3, "node_type": "group"}`)
	root = testenv.WriteFiles(t, filepath.Join(t.TempDir(), "store"), map[string][]byte{
		"zarr.json": group, "live/zarr.json": soakDocument, "still/zarr.json": group, "still/a/zarr.json": soakDocument,
	})
	model = &soakModel{dir: filepath.Join(root, "live")}
	var err error
	model.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	testenv.Check(t, err)
	model.decoder, err = zstd.NewReader(nil)
	testenv.Check(t, err)
	for shard := range soakShards {
		testenv.Check(t, model.replace(shard))
	}
	testenv.Check(t, os.CopyFS(root+"/still/a/c", os.DirFS(model.dir+"/c")))
	model.writeImported(t, root)
	return model, root
}

func mountForSoak(t *testing.T, root, url string) map[string]string {
	mounts := map[string]string{}
	for _, view := range []string{"chunks", "store", "v2", "files"} {
		mounts[view] = mountUnderCap(t, root, "--view", view, "--ttl", "400ms")
	}
	for _, view := range []string{"chunks", "files"} {
		// With a shorter TTL, every read would wait for the busy server.
		mounts["remote "+view] = mountUnderCap(t, url, "--view", view, "--ttl", "4s", "--timeout", "1s",
			"--cache-dir", t.TempDir(), "--cache-dir-size", "64MiB")
	}
	mounts["imported"] = mountUnderCap(t, filepath.Join(root, importedLayout), "--view", "files", "--ttl", "400ms")
	mounts["remote imported"] = mountUnderCap(t, url+importedLayout, "--view", "files", "--ttl", "4s", "--timeout", "1s")
	return mounts
}

// mountUnderCap mounts with a cache smaller than a slab, and a hard limit on memory.
func mountUnderCap(t *testing.T, source string, flags ...string) string {
	dir := e2e.Mount(t, source, append(flags, "--cache-size", "12MiB")...)
	if !e2e.RaceDetector() { // which maps terabytes
		const limit = 256 << 20 // of address space that was ever writable, which is more than is resident
		testenv.Check(t, unix.Prlimit(e2e.Status(t, dir).PID, unix.RLIMIT_DATA, &unix.Rlimit{Cur: limit, Max: limit}, nil))
	}
	return dir
}

func (m *soakModel) readers(t *testing.T, mounts map[string]string) map[string]actor {
	actors := map[string]actor{"store": m.readShard(mounts["store"] + "/live"), "v2": m.readV2Chunk(mounts["v2"] + "/live")}
	for _, where := range []string{"", "remote "} {
		chunks, files := mounts[where+"chunks"]+"/live", mounts[where+"files"]
		actors[where+"chunks"], actors[where+"chunks again"] = m.readChunkFile(chunks), m.readChunkFile(chunks)
		maps.Copy(actors, m.importedReaders(t, where, mounts[where+"imported"], mounts["imported"]))
		actors[where+"listing"] = listChunks(chunks)
		actors[where+"killed readers"] = killReaders(files + "/live.raw")
		for how, read := range map[string]rangeReader{"read": readInSteps, "mmap": readMapped} {
			actors[where+"raw "+how] = m.readValues(files+"/live.raw", 0, read)
			actors[where+"npy "+how] = m.readValues(files+"/live.npy", 4096, read)
		}
	}
	for name, read := range map[string]rangeReader{"still/dataset.nc": readInSteps, "still/a.tif": readMapped} {
		actors[name] = readUnchanging(filepath.Join(mounts["files"], name), e2e.ReadFile(t, mounts["files"], name), read)
	}
	return actors
}

func (m *soakModel) isCurrent(raw []byte) bool {
	for c := range soakChunk(soakChunks) {
		if !c.absent() && generationOf(raw[4*c.position(0):]) != m.newest[c.shard()].Load() {
			return false
		}
	}
	return m.checkElements(raw, 0) == nil
}

// excused reports whether an actor may meet err: ESTALE from a replaced shard,
// or a read that the flaky server failed too often.
func excused(name string, err error) bool {
	remote := strings.HasPrefix(name, "remote ")
	return errors.Is(err, syscall.ESTALE) && !strings.HasPrefix(name, "writer") && !strings.HasPrefix(name, "still") ||
		remote && (errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EFAULT))
}

type soakTally struct {
	done, excused, lastStep atomic.Int64
	longest                 time.Duration
}

func runActors(t *testing.T, actors map[string]actor, mounts map[string]string) {
	ctx, stop := context.WithTimeout(t.Context(), *soakTime)
	defer stop()
	var running sync.WaitGroup
	tallies := map[string]*soakTally{}
	for seed, name := range slices.Sorted(maps.Keys(actors)) {
		tally, random := &soakTally{}, rand.New(rand.NewPCG(uint64(seed), 0))
		tallies[name] = tally
		running.Go(func() {
			for !t.Failed() && (ctx.Err() == nil || tally.done.Load() == 0) {
				start := time.Now()
				tally.lastStep.Store(start.Unix())
				err := actors[name](random)
				tally.longest = max(tally.longest, time.Since(start))
				switch {
				case err == nil:
					tally.done.Add(1)
				case excused(name, err):
					tally.excused.Add(1)
				default:
					t.Errorf("%s: %v", name, err)
				}
			}
			tally.lastStep.Store(0)
		})
	}
	ended := make(chan struct{})
	go func() { running.Wait(); close(ended) }()
	watchSoak(t, tallies, mounts, ended)
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		tally := tallies[name]
		t.Logf("%-26s %8d steps, the longest %5.1f s, %6d excused errors", name, tally.done.Load(), tally.longest.Seconds(), tally.excused.Load())
	}
}

// watchSoak fails if an actor hangs, or if what a mount holds keeps growing.
func watchSoak(t *testing.T, tallies map[string]*soakTally, mounts map[string]string, ended <-chan struct{}) {
	series := map[string][]int{}
	for tick := time.Tick(min(*soakTime/8, 10*time.Second)); ; {
		select {
		case <-tick:
		case <-ended:
			for _, name := range slices.Sorted(maps.Keys(series)) {
				wantFlat(t, name, series[name])
			}
			for _, dir := range mounts {
				e2e.WantWithinBudget(t, dir)
			}
			return
		}
		for name, tally := range tallies {
			if last := tally.lastStep.Load(); last > 0 && time.Since(time.Unix(last, 0)) > hangTimeout {
				_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
				t.Fatalf("%s hangs", name)
			}
		}
		for name, dir := range mounts {
			report := e2e.Status(t, dir)
			descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", report.PID))
			testenv.Check(t, err)
			for what, count := range map[string]int{"MiB": int(report.Memory >> 20), "goroutines": report.Goroutines, "descriptors": len(descriptors)} {
				series[name+": "+what] = append(series[name+": "+what], count)
			}
		}
	}
}

// wantFlat compares the medians of the second and the last quarter. The first is warm-up.
func wantFlat(t *testing.T, name string, samples []int) {
	median := func(quarter int) int {
		part := slices.Sorted(slices.Values(samples[len(samples)*quarter/4 : max(len(samples)*(quarter+1)/4, 1)]))
		return part[len(part)/2]
	}
	const fewest = 40 // below which a few busy moments would pass for growth
	if len(samples) < fewest {
		return
	}
	early, late := median(1), median(3)
	t.Logf("%-28s %4d early, %4d late, %4d at most", name, early, late, slices.Max(samples))
	if late > early+early/4+8 {
		t.Errorf("%s grew from %d to %d", name, early, late)
	}
}
