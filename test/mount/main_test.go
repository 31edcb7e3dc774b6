//go:build integration

// These tests check read-only mounts: system calls, changes and damage in the store,
// and the ways to mount and unmount.
package mount_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
