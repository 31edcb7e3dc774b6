//go:build integration

// These tests join stores that xarray wrote, and compare the result with xarray's own.
package join_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
