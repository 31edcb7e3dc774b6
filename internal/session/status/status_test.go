package status_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

var report = status.Report{Source: "a.zarr", View: "files", Decoded: 3 << 20, Requests: fsnode.Stats{Reads: 7, BytesRead: 2048}}

func TestPrintLeavesOutWhatAMountDoesNotDo(t *testing.T) {
	var out strings.Builder
	testenv.Check(t, report.Print(&out))
	for part, want := range map[string]bool{
		"a.zarr (files view)": true, "7 reads of 2.0 KiB": true, "3.0 MiB": true, "remote": false, "journal": false,
	} {
		if strings.Contains(out.String(), part) != want {
			t.Errorf("%q should be there: %t\n%s", part, want, &out)
		}
	}
}

func TestMetricsHaveTheReportsCounters(t *testing.T) {
	address := testenv.Must(status.ServeMetrics("127.0.0.1:0", true, func() status.Report { return report }))
	request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address.String()+"/metrics", http.NoBody))
	response, err := http.DefaultClient.Do(request)
	testenv.Check(t, err)
	defer response.Body.Close()
	text := string(testenv.Must(io.ReadAll(response.Body)))
	for _, line := range []string{"zarrfs_reads_total 7\n", "zarrfs_read_bytes_total 2048\n", "zarrfs_staged_files 0\n"} {
		if !strings.Contains(text, line) {
			t.Errorf("%q is missing from:\n%s", line, text)
		}
	}
}
