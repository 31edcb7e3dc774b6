//go:build integration

// This test checks writing to Ceph's S3 gateway. It mostly waits for Ceph, so it has
// a package of its own, which runs beside the others.
package ceph_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
