//go:build integration

package soak_test

import (
	"bufio"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// servedVariable makes the test program a server of the directory that it names.
const servedVariable = "ZARRFS_SOAK_SERVE"

// startFlakyServer serves root with faults until calm is called. It runs in a process of
// its own, since mapping a file can stop all threads of this one until the server answers.
func startFlakyServer(t *testing.T, root string) (url string, calm func()) {
	t.Helper()
	command := e2e.Command(e2e.WithEnv(t, servedVariable+"="+root), testenv.Must(os.Executable()))
	input := testenv.Must(command.StdinPipe())
	output := e2e.Start(t, command)
	return e2e.ReadLine(t, output), func() {
		_, err := fmt.Fprintln(input)
		testenv.Check(t, err)
		e2e.ReadLine(t, output)
	}
}

// serveWithFaults is the other side of startFlakyServer. It returns when its input ends.
func serveWithFaults(root string) {
	proxy, err := servers.NewProxy(httptest.NewServer(servers.Files(root, true)).URL)
	if err != nil {
		log.Fatal(err)
	}
	proxy.Inject(servers.Randomly(1, 0.05, servers.Reset, servers.ShortBody, servers.Freeze, servers.FreezeBody,
		servers.ShiftRange, servers.ShortRange, http.StatusServiceUnavailable, http.StatusTooManyRequests))
	go func() {
		for range time.Tick(time.Second) {
			proxy.Take() // or it would keep every request
		}
	}()
	fmt.Println(proxy.URL)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		proxy.Inject(nil)
		fmt.Println("calm")
	}
}
