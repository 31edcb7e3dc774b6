// Package status reports on a running tree, to people and to Prometheus.
package status

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/metrics"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/writeback"
)

// A Report is what `zarrfs status --json` prints.
type Report struct {
	Source       string           `json:"source"`
	SourceFlags  source.Flags     `json:"source_flags,omitzero"`
	View         string           `json:"view"`
	PID          int              `json:"pid"`
	Started      time.Time        `json:"started"`
	Log          string           `json:"log,omitempty"`
	Memory       uint64           `json:"memory"`
	Goroutines   int              `json:"goroutines"`
	Cache        cache.Stats      `json:"cache"`
	Decoded      int64            `json:"decoded_bytes"`
	Requests     fsnode.Stats     `json:"requests"`
	Remote       remote.Stats     `json:"remote"`
	Staged       *writeback.Stats `json:"staged,omitempty"`
	RecentErrors []logs.Error     `json:"recent_errors"`
}

// maxFlagsSize keeps a report within the 64 KiB of an extended attribute, by which a mount gives it.
const maxFlagsSize = 16 << 10

// Reporter returns a function that reports on t, whose log is at logPath.
func Reporter(t *session.Tree, logPath string) func(fsnode.Stats) Report {
	started, flags := time.Now(), t.Source.Flags
	if len(fmt.Sprint(flags)) > maxFlagsSize {
		flags = source.Flags{}
	}
	return func(requests fsnode.Stats) Report {
		var staged *writeback.Stats
		if t.Stage != nil {
			staged = new(t.Stage.Stats())
		}
		return Report{
			Source: t.Name(), SourceFlags: flags, View: t.Options.View, PID: os.Getpid(), Started: started, Log: logPath,
			Memory: memoryInUse(), Goroutines: runtime.NumGoroutine(), Staged: staged, Decoded: engine.DecodedBytes(),
			Cache: t.Cache.Stats(), Requests: requests, Remote: t.Remote.Stats(), RecentErrors: t.Options.Log.Recent(),
		}
	}
}

func memoryInUse() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}

// Print writes the report for people.
func (r Report) Print(w io.Writer) error {
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "source\t%s (%s view)\n", r.Source, r.View)
	fmt.Fprintf(table, "process\t%d, up %s\n", r.PID, time.Since(r.Started).Round(time.Second))
	if r.Log != "" {
		fmt.Fprintf(table, "log\t%s\n", r.Log)
	}
	fmt.Fprintf(table, "memory\t%s in all; budget %s: indexes %s, data %s, in flight %s; %s spilled to disk\n",
		humanize.IBytes(r.Memory), size(r.Cache.Budget), size(r.Cache.Indexes), size(r.Cache.Data), size(r.Cache.Reserved), size(r.Cache.Spilled))
	fmt.Fprintf(table, "cache\t%d hits, %d misses, %d evictions\n", r.Cache.Hits, r.Cache.Misses, r.Cache.Evictions)
	fmt.Fprintf(table, "requests\t%d lookups, %d listings, %d reads of %s; %d inodes in use\n",
		r.Requests.Lookups, r.Requests.Listings, r.Requests.Reads, size(r.Requests.BytesRead), r.Requests.Inodes)
	if r.Decoded > 0 {
		fmt.Fprintf(table, "decoded\t%s\n", size(r.Decoded))
	}
	if r.Remote.Requests > 0 {
		fmt.Fprintf(table, "remote\t%d requests, %d retries, %d failed; %s received, %s sent\n",
			r.Remote.Requests, r.Remote.Retries, r.Remote.Errors, size(r.Remote.BytesRead), size(r.Remote.BytesWritten))
	}
	if disk := r.Remote.Disk; disk.HitBytes+disk.MissBytes > 0 {
		fmt.Fprintf(table, "disk cache\t%s read from it, %s added\n", size(disk.HitBytes), size(disk.MissBytes))
	}
	if s := r.Staged; s != nil {
		fmt.Fprintf(table, "staged\t%d files of %s, %d conflicts; %d shards and files stored\n", s.Files, size(s.Bytes), s.Conflicts, s.Published)
		fmt.Fprintf(table, "journal\t%s, %s of %s\n", s.Journal, size(s.JournalBytes), size(s.Limit))
		for _, warning := range s.Warnings {
			fmt.Fprintf(table, "warning\t%s\n", warning)
		}
	}
	fmt.Fprintf(table, "errors\t%d\n", r.Requests.Errors)
	for _, failure := range r.RecentErrors {
		fmt.Fprintf(table, "\t%s %s\n", failure.Time.Format(time.DateTime), failure.Message)
	}
	return table.Flush()
}
