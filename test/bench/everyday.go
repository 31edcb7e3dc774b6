package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// fieldLayouts name the stores that hold the field: see LAYOUTS in field.py.
var fieldLayouts = []string{"maps", "cubes", "series"}

func everydayWorkloads() (all []workload) {
	for _, command := range [][]string{{"cdo", "-s", "timmean"}, {"ncra"}} {
		for _, layout := range fieldLayouts {
			target := 2.0
			if layout == "maps" {
				target = 1.25
			}
			all = append(all, workload{
				name: command[0] + "/" + layout, peer: "a real file", target: target, oneProcess: true,
				prepare: func(r *rig) (ours, theirs trial) { return r.averaging(command, layout) },
			})
		}
	}
	return append(all, workload{name: "selections", oneProcess: true, report: reportSelections})
}

func (r *rig) fieldTask(verify bool, task string, args ...string) sample {
	return r.task("field.py", "readers", verify, task, args...)
}

// field returns a store that holds the field as the array "t2m".
func (r *rig) field(layout string) string {
	return r.made(layout+".zarr", func(path string) { r.fieldTask(false, "make_store", path, layout, strconv.Itoa(r.scale)) })
}

// averaging returns the trials of a command that takes a netCDF file and writes its mean over time.
func (r *rig) averaging(command []string, layout string) (ours, theirs trial) {
	average := func(input string, verify bool) sample {
		mean := filepath.Join(r.dir, "mean.nc")
		_, result := r.run(command[0], slices.Concat(command[1:], []string{input, mean})...)
		if verify {
			result.Digest = r.fieldTask(true, "select_netcdf", mean, "all").Digest
		}
		r.check(os.Remove(mean))
		return result
	}
	ours = r.throughZarrfs(r.field(layout), func(dir string, verify bool) sample { return average(dir+"/dataset.nc", verify) }, "--view", "files")
	if r.withoutPeer {
		return ours, nil
	}
	return ours, directly(r.made("field.nc", func(path string) { r.fieldTask(false, "make_netcdf", path, strconv.Itoa(r.scale)) }), average)
}

// reportSelections prints a row for each store and selection, with a cell for each file.
func reportSelections(r *rig, pairs int) {
	// A selection that takes the peer next to no time would otherwise decide the mean.
	const leastShare = 1.0 / 15
	var ratios []float64
	for _, layout := range fieldLayouts {
		var least float64
		for _, selection := range []string{"all", "map", "point", "box"} {
			selecting := func(task, name string) func(string, bool) sample {
				return func(root string, verify bool) sample { return r.fieldTask(verify, task, root+name, selection) }
			}
			name, source := layout+"/"+selection, r.field(layout)
			medians := r.inTurns(name, pairs,
				r.throughZarrfs(source, selecting("select_netcdf", "/dataset.nc"), "--view", "files"),
				r.throughZarrfs(source, selecting("select_npy", "/t2m.npy"), "--view", "files"),
				directly(source, selecting("select_zarr", "/t2m")))
			netCDF, npy, peer := medians[0].Seconds, medians[1].Seconds, medians[2].Seconds
			if selection == "all" {
				least = leastShare * peer
			}
			counted := max(peer, least)
			ratios = append(ratios, netCDF/counted, npy/counted)
			fmt.Printf("  %-12s zarr-python %6.3f s   netCDF %6.3f s, ratio %.2f   npy %6.3f s, ratio %.2f\n",
				name, peer, netCDF, netCDF/counted, npy, npy/counted)
		}
	}
	var logs float64
	for _, ratio := range ratios {
		logs += math.Log(ratio)
	}
	fmt.Printf("%-14s geometric mean: %s   worst cell: %s\n", "selections",
		verdict(math.Exp(logs/float64(len(ratios))), 1), verdict(slices.Max(ratios), 3))
}
