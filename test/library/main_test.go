//go:build integration

// These tests mount with the Go packages, inside the test process. They do not run
// in parallel, because the cloud clients read the process's environment.
package library_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
