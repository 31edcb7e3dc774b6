package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func writeWorkloads() []workload {
	return []workload{
		{name: "write", peer: "zarr-python", target: 0.12, oneProcess: true, prepare: func(r *rig) (ours, theirs trial) {
			return r.filling("create", r.writeThroughMount), r.filling("create", r.writeChunks)
		}},
		{name: "write-v2", peer: "zarr-python 2", target: 1.5, oneProcess: true, prepare: func(r *rig) (ours, theirs trial) {
			return r.filling("create_empty", r.writeV2ThroughMount), r.filling("create_empty", r.writeV2)
		}},
		{name: "limit-write", oneProcess: true, prepare: func(r *rig) (trial, trial) { return r.filling("create_unsharded", r.writeChunks), nil }},
	}
}

// writeClient runs a task of write.py.
func (r *rig) writeClient(task, path string) sample { return r.writeClientIn("readers", task, path) }

func (r *rig) writeClientIn(environment, task, path string) sample {
	script, volume := filepath.Join(testenv.Root(), "test", "bench", "write.py"), r.volume("large", "zstd")+"/a"
	output, result := r.run(testenv.PythonPath(environment), script, task, volume, path, strconv.Itoa(r.scale))
	r.check(json.Unmarshal(output, &result))
	return result
}

// filling returns a trial in which write fills a store that the task create has made.
func (r *rig) filling(create string, write func(store string) sample) trial {
	store := filepath.Join(r.dir, "written.zarr")
	r.atClose(func() { _ = os.RemoveAll(store) })
	return func(verify bool) sample {
		r.writeClient(create, store)
		result := write(store)
		if verify {
			result.Digest = r.writeClient("digest", store).Digest
		}
		return result
	}
}

func (r *rig) writeChunks(store string) sample { return r.writeClient("write", store) }

// writeV2 has zarr-python 2, which knows no shards, make the array and write its chunks.
func (r *rig) writeV2(store string) sample { return r.writeClientIn("zarr2", "write_v2", store) }

func (r *rig) writeThroughMount(store string) sample {
	return r.throughMount(r.writeChunks, store, "chunks")
}

func (r *rig) writeV2ThroughMount(store string) sample { return r.throughMount(r.writeV2, store, "v2") }

func (r *rig) throughMount(write func(dir string) sample, store, view string) sample {
	var written time.Time
	result := r.mounted(func(dir string) sample {
		result := write(dir)
		written = time.Now()
		r.run(r.zarrfs(), "sync", dir) // so that the peak of memory covers packing
		return result
	}, r.zarrfs(), "mount", "--foreground", "--rw", "--view", view, store, r.mountPoint())
	result.Seconds += time.Since(written).Seconds()
	return result
}
