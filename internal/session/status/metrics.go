package status

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/zarrfs/zarrfs/internal/sys/peer"
	"github.com/zarrfs/zarrfs/internal/writeback"
)

// ServeMetrics serves /metrics at address for the life of the process. On
// loopback it answers other users only with allowOther.
func ServeMetrics(address string, allowOther bool, report func() Report) (net.Addr, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(report), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	if !allowOther {
		if err := peer.KeepToOwnUser(server, listener); err != nil {
			return nil, errors.Join(fmt.Errorf("--metrics: %w; give --allow-other", err), listener.Close())
		}
	}
	go func() { _ = server.Serve(listener) }() // it retries what can go wrong
	return listener.Addr(), nil
}

type collector func() Report

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	r := c()
	staged := cmp.Or(r.Staged, new(writeback.Stats))
	for _, m := range []struct {
		name, help string
		kind       prometheus.ValueType
		value      int64
	}{
		{"lookups_total", "Names looked up.", counter, r.Requests.Lookups},
		{"listings_total", "Directories opened.", counter, r.Requests.Listings},
		{"reads_total", "Read requests.", counter, r.Requests.Reads},
		{"read_bytes_total", "Bytes returned to readers.", counter, r.Requests.BytesRead},
		{"decoded_bytes_total", "Bytes of chunks decoded.", counter, r.Decoded},
		{"errors_total", "Requests that failed.", counter, r.Requests.Errors},
		{"inodes", "Inodes that the kernel holds.", gauge, r.Requests.Inodes},
		{"cache_hits_total", "Cache hits.", counter, r.Cache.Hits},
		{"cache_misses_total", "Cache misses.", counter, r.Cache.Misses},
		{"cache_evictions_total", "Values evicted from the cache.", counter, r.Cache.Evictions},
		{"cache_budget_bytes", "The memory budget.", gauge, r.Cache.Budget},
		{"cache_used_bytes", "The part of the budget in use.", gauge, r.Cache.Data + r.Cache.Indexes + r.Cache.Reserved},
		{"cache_spilled_bytes", "Bytes spilled to disk.", gauge, r.Cache.Spilled},
		{"staged_files", "Written files that are not yet in the store.", gauge, int64(staged.Files)},
		{"staged_bytes", "Written bytes that are not yet in the store.", gauge, staged.Bytes},
		{"staged_conflicts", "Staged changes that conflict with the store.", gauge, int64(staged.Conflicts)},
		{"remote_requests_total", "Requests to remote stores.", counter, r.Remote.Requests},
		{"remote_retries_total", "Remote requests that were tried again.", counter, r.Remote.Retries},
		{"remote_errors_total", "Remote requests that failed for good.", counter, r.Remote.Errors},
		{"remote_read_bytes_total", "Bytes received from remote stores.", counter, r.Remote.BytesRead},
		{"remote_written_bytes_total", "Bytes sent to remote stores.", counter, r.Remote.BytesWritten},
	} {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("zarrfs_"+m.name, m.help, nil, nil), m.kind, float64(m.value))
	}
}
