package main

import "fmt"

const volumeMiB = 512

func decodeWorkloads() []workload {
	npy := func(codec string) func(*rig) (trial, trial) {
		return func(r *rig) (ours, theirs trial) {
			source := r.volume("large", codec)
			return r.throughZarrfs(source, r.readWithDD, "--view", "files"), directly(source, r.readWithTensorStore)
		}
	}
	precomputed := func(encoding string) func(*rig) (trial, trial) {
		return func(r *rig) (ours, theirs trial) {
			source := r.made("precomputed-"+encoding, func(path string) {
				r.client("tensorstore", false, "make_precomputed", path, encoding, fmt.Sprint(r.scale))
			})
			read := func(root string, verify bool) sample {
				return r.client("tensorstore", verify, "read_precomputed", root)
			}
			return r.throughZarrfs(source, r.readWithDD, "--view", "files"), directly(source, read)
		}
	}
	return []workload{
		{name: "npy-zstd", peer: "TensorStore", target: 0.85, prepare: npy("zstd")},
		{name: "npy-blosc", peer: "TensorStore", target: 0.9, prepare: npy("blosc")},
		{name: "precomputed-npy/gzip", peer: "TensorStore", target: 1, prepare: precomputed("gzip")},
		{name: "precomputed-npy/raw", peer: "TensorStore", target: 1, prepare: precomputed("raw")},
		{name: "npy-64MiB", peer: "default cache", target: 2, cacheSize: 64 << 20, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			return r.throughZarrfs(source, r.readWithDD, "--view", "files", "--cache-size", "64MiB"),
				r.throughZarrfs(source, r.readWithDD, "--view", "files")
		}},
		{name: "v2-scan", peer: "zarr-python 3", target: 1, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			with := func(environment string) func(string, bool) sample {
				return func(root string, verify bool) sample { return r.client(environment, verify, "read_zarr", root+"/a") }
			}
			return r.throughZarrfs(source, with("zarr2"), "--view", "v2"), directly(source, with("readers"))
		}},
		{name: "netcdf-points", peer: "zarr-python 3", target: 1, prepare: func(r *rig) (ours, theirs trial) {
			source := r.volume("large", "zstd")
			boxes := func(name string) func(string, bool) sample {
				return func(root string, verify bool) sample { return r.client("readers", verify, "read_boxes", root+name) }
			}
			return r.throughZarrfs(source, boxes("/dataset.nc"), "--view", "files"), directly(source, boxes("/a"))
		}},
	}
}

func (r *rig) readWithDD(root string, verify bool) sample {
	result := r.together(func(number int) error {
		share := volumeMiB * r.scale / r.readers
		args := []string{"if=" + root + "/a.npy", "of=/dev/null", "bs=1M", "status=none", fmt.Sprint("skip=", number*share)}
		if number < r.readers-1 {
			args = append(args, fmt.Sprint("count=", share))
		}
		return r.command("dd", args...).Run()
	})
	if verify {
		result.Digest = r.client("tensorstore", true, "digest_npy", root+"/a.npy").Digest
	}
	return result
}
