package writeback_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// series is the zarr.json of an array of bytes in time, as the chunks view shows it.
func series(length int) string {
	return fmt.Sprintf(`{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1]}}, "chunk_key_encoding": {"name": "default"},
		"dimension_names": ["time"], "codecs": [{"name": "bytes"}]}`, length)
}

func shardedSeries(length int) string {
	return strings.NewReplacer(`"chunk_shape": [1]`, `"chunk_shape": [64]`, `{"name": "bytes"}`,
		`{"name": "sharding_indexed", "configuration": {"chunk_shape": [1], "codecs": [{"name": "bytes"}],
		"index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}}`).Replace(series(length))
}

const bareGroup = `{"zarr_format": 3, "node_type": "group"}`

func consolidatedGroup(length int) string {
	return fmt.Sprintf(`{"zarr_format": 3, "node_type": "group", "consolidated_metadata":
		{"kind": "inline", "must_understand": false, "metadata": {"time": %[1]s, "t": %[1]s}}}`, series(length))
}

// withDataset runs a test on a fake clock, with a group "g" of one time step. Its
// array "t" is sharded, and "time" is not.
func withDataset(t *testing.T, consolidated bool, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 0)
		r.source.Write(t, map[string][]byte{
			"g/zarr.json": []byte(bareGroup), "g/time/zarr.json": []byte(series(1)),
			"g/time/c/0": []byte("x"), "g/t/zarr.json": []byte(shardedSeries(1)),
		})
		r.put("g/t/c/0", "x")
		if consolidated {
			r.put("g/zarr.json", consolidatedGroup(1))
		}
		r.sync()
		test(r)
	})
}

func (r *rig) put(key, data string) {
	r.Helper()
	testenv.Check(r, r.write(key, data))
}

func (r *rig) sync() {
	r.Helper()
	testenv.Check(r, r.Publish(r.Context(), vfs.Unresolved))
}

func lengthIn(document string) int {
	return int(testenv.Must(meta.ParseV3([]byte(document))).Array.Shape[0])
}

// storedLength returns the dataset's length for a reader of the store, who must
// find the same everywhere, and a value at every step.
func (r *rig) storedLength() int {
	r.Helper()
	synctest.Wait()
	length := lengthIn(r.stored("g/t/zarr.json"))
	lengths := []int{lengthIn(r.stored("g/time/zarr.json"))}
	if listed, _ := testenv.Must(meta.ParseV3([]byte(r.stored("g/zarr.json")))).Group.Consolidated(); listed != nil {
		lengths = append(lengths, int(listed["t"].Array.Shape[0]))
	}
	for _, other := range lengths {
		if other != length {
			r.Fatalf("t has length %d, but time and the consolidated metadata say %v", length, lengths)
		}
	}
	for _, array := range []string{"t", "time"} {
		if key := fmt.Sprintf("g/%s/c/%d", array, length-1); r.stored(key) == "" {
			r.Fatalf("the shape has changed %s", key)
		}
	}
	return length
}

// appendStep writes as xarray does, and calls between after each file.
func (r *rig) appendStep(length int, consolidated bool, between func()) {
	r.Helper()
	files := [][2]string{{"g/zarr.json", bareGroup}}
	for _, array := range []string{"g/time", "g/t"} {
		files = append(files, [2]string{array + "/zarr.json", series(length)}, [2]string{fmt.Sprintf("%s/c/%d", array, length-1), "x"})
	}
	if consolidated {
		files = append(files, [2]string{"g/zarr.json", consolidatedGroup(length)})
	}
	for _, file := range files {
		r.put(file[0], file[1])
		between()
	}
}

func TestABusyAppenderShowsOnlyWholeSteps(t *testing.T) {
	for _, consolidated := range []bool{true, false} {
		withDataset(t, consolidated, func(r *rig) {
			const steps = 16
			appended := map[int]time.Time{}
			for length := 2; length <= steps; length++ {
				r.appendStep(length, consolidated, func() {
					time.Sleep(900 * time.Millisecond)
					if at, waiting := appended[r.storedLength()+1]; waiting && time.Since(at) > 30*time.Second {
						r.Fatalf("a step has waited for %v", time.Since(at))
					}
				})
				appended[length] = time.Now()
				if got := lengthIn(r.read("g/t/zarr.json")); got != length || r.read(fmt.Sprintf("g/t/c/%d", length-1)) != "x" {
					r.Fatalf("the mount shows %d steps of %d", got, length)
				}
			}
			time.Sleep(8 * time.Second)
			if got := r.storedLength(); got != steps || r.Stats().Files != 0 {
				r.Errorf("after a pause the store has %d steps, and %d files are staged", got, r.Stats().Files)
			}
		})
	}
}

func TestAShapeWaitsWhileItsDataArrives(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		const length = 8
		r.put("g/time/zarr.json", series(length))
		r.put("g/t/zarr.json", series(length))
		for _, array := range []string{"time", "t"} {
			for step := 1; step < length; step++ {
				time.Sleep(12 * time.Second)
				if got := r.storedLength(); got != 1 {
					r.Fatalf("the store has %d steps", got)
				}
				r.put(fmt.Sprintf("g/%s/c/%d", array, step), "x")
			}
		}
		time.Sleep(8 * time.Second)
		if got := r.storedLength(); got != length {
			r.Errorf("the store has %d steps", got)
		}
	})
}

func TestNothingWaitsForeverForAnIdleMoment(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		r.put("g/time/zarr.json", series(3)) // which stays fill
		for length := 2; length < 32; length++ {
			r.put("a/c/0/0", "rewritten")
			r.put("g/t/zarr.json", series(length))
			r.put(fmt.Sprintf("g/t/c/%d", length-1), "x")
			time.Sleep(time.Second)
		}
		synctest.Wait()
		coordinate, values := lengthIn(r.stored("g/time/zarr.json")), lengthIn(r.stored("g/t/zarr.json"))
		if r.stored("a/c/0/0") == "" || coordinate != 3 || values == 1 {
			r.Errorf("the store has %q, and lengths %d and %d", r.stored("a/c/0/0"), coordinate, values)
		}
	})
}

func TestAHeldShapeIsReplayedAfterItsChunks(t *testing.T) {
	withDataset(t, true, func(r *rig) {
		const steps = 14 // so that some have been stored, and others not
		for length := 2; length <= steps; length++ {
			r.appendStep(length, true, func() { time.Sleep(400 * time.Millisecond) })
		}
		if got := r.storedLength(); got == 1 || got == steps {
			r.Fatalf("the store has %d steps", got)
		}
		r.die()
		shard := "g/t/c/0"
		r.source.failingKey.Store(&shard)
		r.open()
		if got := r.storedLength(); got == steps {
			r.Error("the shape was stored although its shard was not")
		}
		if got := r.read("g/t/zarr.json"); lengthIn(got) != steps || strings.Contains(got, "sharding") {
			r.Errorf("while the store fails, the mount shows %s", got)
		}
		r.source.failingKey.Store(nil)
		r.sync()
		if got := r.storedLength(); got != steps {
			r.Errorf("after the replay the store has %d steps", got)
		}
	})
}

func TestAHeldShapeNeverReplacesAnotherWriters(t *testing.T) {
	withDataset(t, true, func(r *rig) {
		r.appendStep(2, true, func() {})
		r.source.Write(r, map[string][]byte{"g/t/zarr.json": []byte(shardedSeries(9))})
		if err := r.Publish(r.Context(), vfs.Unresolved); !errors.As(err, new(vfs.Conflicts)) || lengthIn(r.stored("g/t/zarr.json")) != 9 {
			r.Fatalf("publishing: %v", err)
		}
		testenv.Check(r, r.Publish(r.Context(), vfs.KeepStaged))
		if got := r.storedLength(); got != 2 {
			r.Errorf("the store has %d steps", got)
		}
	})
}

func TestAVersion2ShapeIsHeldToo(t *testing.T) {
	withDataset(t, false, func(r *rig) {
		zarray := func(length int) string {
			return fmt.Sprintf(`{"zarr_format": 2, "shape": [%d], "chunks": [1], "dtype": "|u1", "fill_value": 0, "order": "C", "compressor": null, "filters": null}`, length)
		}
		testenv.Check(r, store.PutBytes(r.Context(), r.source, "old/.zarray", store.Condition{}, []byte(zarray(1))))
		r.put("old/.zarray", zarray(2))
		time.Sleep(10 * time.Second)
		if r.read("old/.zarray") != zarray(2) || r.stored("old/.zarray") != zarray(1) {
			r.Fatal("the shape was not held back")
		}
		r.put("old/1", "x")
		time.Sleep(8 * time.Second)
		if r.stored("old/.zarray") != zarray(2) {
			r.Error("the shape did not follow its data")
		}
	})
}
