package main

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

func importWorkloads() []workload {
	return []workload{{name: "import", peer: "xarray", target: 0.6, memoryTarget: 1.0 / 3, oneProcess: true, prepare: prepareImport}}
}

func prepareImport(r *rig) (ours, theirs trial) {
	months := r.made("months", func(path string) { r.fieldTask(false, "make_months", path, strconv.Itoa(r.scale)) })
	pattern, dest := filepath.Join(months, "*.nc"), filepath.Join(r.dir, "imported.zarr")
	importing := func(write func() sample) trial {
		return func(verify bool) sample {
			r.check(os.RemoveAll(dest))
			syscall.Sync() // so that the trial waits for no writes but its own
			result := write()
			if verify {
				result.Digest = r.fieldTask(true, "select_zarr", filepath.Join(dest, "t2m"), "all").Digest
			}
			r.check(os.RemoveAll(dest))
			return result
		}
	}
	ours = importing(func() sample {
		_, result := r.run(r.zarrfs(), "convert", "--concat", "time", "--shards", "120,181,360", pattern, dest)
		return result
	})
	return ours, importing(func() sample { return r.fieldTask(false, "import_xarray", pattern, dest) })
}
