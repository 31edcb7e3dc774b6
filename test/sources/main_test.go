//go:build integration

// These tests read the sources that are not plain Zarr stores: references, files and volumes.
package sources_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
