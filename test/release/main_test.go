//go:build integration

// These tests check what users are given: the packages, the manual and the demo.
package release_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
