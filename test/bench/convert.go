package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func convertWorkloads() []workload {
	return []workload{
		{name: "reshard", peer: "cp and sync", target: 1.5, oneProcess: true, prepare: prepareReshard},
		{name: "recompress", peer: "TensorStore", target: 1, memoryTarget: 0.5, oneProcess: true, prepare: prepareRecompress},
	}
}

func prepareReshard(r *rig) (ours, theirs trial) {
	source := r.volume("large", "zstd")
	return r.converting(source, new(int64), "--shards", "128,1024,256"), r.writing(new(int64), func(dest string) sample {
		_, result := r.run("sh", "-c", `cp -r "$0" "$1" && sync`, source, dest)
		return result
	})
}

func prepareRecompress(r *rig) (ours, theirs trial) {
	const chunks, mostLarger = "32,128,128", 1.05
	source := r.volume("large", "blosc")
	var ourSize, theirSize int64
	copying := r.writing(&theirSize, func(dest string) sample {
		script := filepath.Join(testenv.Root(), "test", "bench", "convert.py")
		output, result := r.run(testenv.PythonPath("tensorstore"), "-B", script, source+"/a", dest+"/a", chunks)
		r.check(json.Unmarshal(output, &result))
		return result
	})
	return r.converting(source, &ourSize, "--codec", "zstd:3", "--chunks", chunks, "--shards", "256,512,512"), func(verify bool) sample {
		result := copying(verify)
		if ratio := float64(ourSize) / float64(theirSize); verify && ratio > mostLarger {
			r.check(fmt.Errorf("recompress: the output is %.3f of TensorStore's, and may be %.2f", ratio, mostLarger))
		} else if verify {
			log.Printf("recompress: the output is %.3f of TensorStore's", ratio)
		}
		return result
	}
}

func (r *rig) converting(source string, size *int64, flags ...string) trial {
	return r.writing(size, func(dest string) sample {
		_, result := r.run(r.zarrfs(), append([]string{"convert", source, dest}, flags...)...)
		return result
	})
}

// writing returns a trial in which write makes a new store, whose size it notes.
func (r *rig) writing(size *int64, write func(dest string) sample) trial {
	return func(verify bool) sample {
		dest := filepath.Join(r.dir, "written.zarr")
		r.check(os.RemoveAll(dest))
		syscall.Sync() // so that the trial waits for no writes but its own
		result := write(dest)
		if verify {
			result.Digest, *size = r.client("tensorstore", true, "read_tensorstore", dest+"/a").Digest, r.sizeOf(dest)
		}
		r.check(os.RemoveAll(dest))
		return result
	}
}

func (r *rig) sizeOf(dir string) (size int64) {
	r.check(filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return err
	}))
	return size
}
