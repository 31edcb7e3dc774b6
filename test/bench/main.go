// Command bench runs zarrfs and a peer in turns, checks that both returned the
// same values, and prints the medians. scripts/bench builds and starts it.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/cache"
)

// A workload is one row of the results. One without a peer measures a limit.
type workload struct {
	name, peer string
	// target is the most that our time may be of the peer's. memoryTarget is
	// the same for peak memory, or 0.
	target, memoryTarget float64
	// cacheSize is zarrfs's --cache-size, if that is not the default.
	cacheSize int64
	// oneProcess is set if the work cannot be shared among --readers.
	oneProcess bool
	// prepare makes the data and starts any servers.
	prepare func(*rig) (ours, theirs trial)
	// report is set instead of prepare for a workload that prints a table of its own.
	report func(r *rig, pairs int)
}

// A trial is one run. Asked to verify, it also returns a digest of the values.
type trial func(verify bool) sample

type sample struct {
	Seconds float64
	Digest  string
	memory  int64
}

func workloads() []workload {
	return slices.Concat(everydayWorkloads(), chunkWorkloads(), decodeWorkloads(), remoteWorkloads(), writeWorkloads(), convertWorkloads(), importWorkloads(), icechunkWorkloads(), rowWorkloads(), limits())
}

func main() {
	log.SetFlags(0)
	pairs := flag.Int("pairs", 5, "how many times each side runs, after a warm-up")
	scale := flag.Int("scale", 1, "unless it is 1, compare zarrfs on this many times the data with itself")
	readers := flag.Int("readers", 1, "how many processes share the work of reading")
	dir := flag.String("dir", filepath.Join(os.TempDir(), "zarrfs-bench"), "where the data is made, and kept for the next run")
	noDirectIO := flag.Bool("no-direct-io", false, "read through the page cache, as on Linux before 6.6")
	flag.Parse()
	chosen := workloads()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(chosen, func(w workload) bool { return w.isNamed(name) }) {
			log.Fatalf("there is no workload %q", name)
		}
	}
	if flag.NArg() > 0 {
		chosen = slices.DeleteFunc(chosen, func(w workload) bool { return !slices.ContainsFunc(flag.Args(), w.isNamed) })
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	for _, w := range chosen {
		r := newRig(ctx, *dir, *scale, *readers)
		if *noDirectIO {
			r.mountFlags = []string{"--no-direct-io"}
		}
		switch {
		case w.oneProcess && *readers > 1:
		case w.report != nil:
			w.report(r, *pairs)
		case w.peer == "":
			limit(r, w, *pairs)
		case *scale > 1:
			growth(r, w, *pairs)
		default:
			compare(r, w, *pairs)
		}
		r.close()
	}
}

// isNamed lets "cdo" stand for cdo/maps, cdo/cubes and cdo/series.
func (w workload) isNamed(name string) bool {
	return w.name == name || strings.HasPrefix(w.name, name+"/")
}

// inTurns checks that all trials return the same values, runs them in turns, and
// returns the median of each. A trial that takes over a minute runs once.
func (r *rig) inTurns(name string, rounds int, trials ...trial) (medians []sample) {
	var warmUps []sample
	for _, run := range trials {
		warmUps = append(warmUps, run(true))
		if first, last := warmUps[0].Digest, warmUps[len(warmUps)-1].Digest; first == "" || first != last {
			r.check(fmt.Errorf("%s: one side returned %q and another %q", name, first, last))
		}
	}
	samples := make([][]sample, len(trials))
	for range rounds {
		for i, run := range trials {
			if warmUps[i].Seconds > time.Minute.Seconds() {
				samples[i] = warmUps[i : i+1]
			} else {
				samples[i] = append(samples[i], r.measure(run))
			}
		}
	}
	for _, runs := range samples {
		medians = append(medians, median(runs))
	}
	return medians
}

func compare(r *rig, w workload, pairs int) {
	runOurs, runTheirs := w.prepare(r)
	medians := r.inTurns(w.name, pairs, runOurs, runTheirs)
	our, their := medians[0], medians[1]
	fmt.Printf("%-14s zarrfs %7.3f s %5d MiB   %-14s %7.3f s   %s", w.name, our.Seconds, our.memory>>20,
		w.peer, their.Seconds, verdict(our.Seconds/their.Seconds, w.target))
	if w.memoryTarget > 0 {
		fmt.Printf("   its memory %d MiB, %s", their.memory>>20, verdict(float64(our.memory)/float64(their.memory), w.memoryTarget))
	}
	fmt.Println(w.overBudget(our))
}

// growth runs zarrfs on the rig's data and on the usual volume, in turns.
func growth(r *rig, w workload, pairs int) {
	usual := newRig(r.ctx, filepath.Dir(r.dir), 1, r.readers)
	usual.cleanups, usual.mountFlags = r.cleanups, r.mountFlags
	usual.withoutPeer, r.withoutPeer = true, true
	runSmall, _ := w.prepare(usual)
	runLarge, _ := w.prepare(r)
	runSmall(false)
	runLarge(false)
	var small, large []sample
	for range pairs {
		small, large = append(small, r.measure(runSmall)), append(large, r.measure(runLarge))
	}
	scaled, base := median(large), median(small)
	fmt.Printf("%-14s zarrfs %7.3f s %5d MiB   at the usual size %7.3f s   %s%s\n", w.name, scaled.Seconds, scaled.memory>>20,
		base.Seconds, verdict(scaled.Seconds/base.Seconds, 1.1*float64(r.scale)), w.overBudget(scaled))
}

// overBudget says so if zarrfs took more memory than its --cache-size allows.
func (w workload) overBudget(s sample) string {
	size := cmp.Or(w.cacheSize, cache.DefaultSize())
	if allowed := size + size/4 + 64<<20; s.memory > allowed {
		return fmt.Sprintf("   MISSED the %d MiB allowed", allowed>>20)
	}
	return ""
}

func limit(r *rig, w workload, runs int) {
	run, _ := w.prepare(r)
	run(false)
	var samples []sample
	for range runs {
		samples = append(samples, run(false))
	}
	fmt.Printf("%-14s        %7.3f s\n", w.name, median(samples).Seconds)
}

func median(samples []sample) sample {
	var seconds []float64
	var memory []int64
	for _, s := range samples {
		seconds, memory = append(seconds, s.Seconds), append(memory, s.memory)
	}
	slices.Sort(seconds)
	slices.Sort(memory)
	return sample{Seconds: seconds[len(samples)/2], memory: memory[len(samples)/2]}
}

func verdict(ratio, target float64) string {
	outcome := "met"
	if ratio > target {
		outcome = "MISSED"
	}
	return fmt.Sprintf("ratio %.3f, target %.2f %s", ratio, target, outcome)
}
