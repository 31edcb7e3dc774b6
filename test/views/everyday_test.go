//go:build integration

package views_test

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestEverydayJobsDoNoWorkTwice(t *testing.T) {
	t.Parallel()
	const (
		chunk = 90 * 32 * 32 * 4
		row   = 12 * chunk
		all   = 6 * row
		// A program also reads its libraries, and the start of the file.
		slack = 16 << 20
	)
	for _, name := range []string{"cdo", "ncra", "gdal_translate"} {
		testenv.Program(t, name)
	}
	folder := t.TempDir()
	e2e.Python(t, "readers", "everyday.py", "write", folder)
	for _, c := range []struct {
		job string
		// These are the most that the job may read, that zarrfs may decode for it, and
		// that the kernel may ask of zarrfs.
		read, decoded, requests int64
	}{
		{"cdo", all + slack, all, 1500},
		{"ncra", all + slack, all, 1500},
		{"h5py", all + slack, all, 1500},
		{"gdal", all + slack, all, 1500},
		{"raw", all, all, 1500},
		{"netcdf-point", 2 * chunk, 2 * chunk, 300},
		{"mapped-point", 0, row, 50},
		{"mapped-box", 0, 2 * row, 100},
		{"mapped-all", 0, all, 100},
		{"mapped-at-random", 0, math.MaxInt32, math.MaxInt32},
	} {
		t.Run(c.job, func(t *testing.T) {
			const coordinates = 64 << 10
			dir := e2e.Mount(t, filepath.Join(folder, "field.zarr"), "--view", "files")
			read := testenv.Must(strconv.ParseInt(strings.TrimSpace(e2e.Python(t, "readers", "everyday.py", c.job, dir)), 10, 64))
			report := e2e.Status(t, dir)
			if read > c.read || report.Decoded > c.decoded+coordinates || report.Requests.Reads > c.requests {
				t.Errorf("%d bytes were read and %d decoded in %d requests, want at most %+v", read, report.Decoded, report.Requests.Reads, c)
			}
		})
	}
}
