//go:build integration

// These tests have real clients read each view and file format through a mount.
package views_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
