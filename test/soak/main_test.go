//go:build integration

// The soak test runs readers, writers and faults at once, and checks every byte.
package soak_test

import (
	"os"
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) {
	if root := os.Getenv(servedVariable); root != "" {
		serveWithFaults(root)
		return
	}
	e2e.Main(m)
}
