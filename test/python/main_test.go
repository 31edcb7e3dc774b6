//go:build integration

// This test runs those of the Python package, in python/tests.
package python_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
