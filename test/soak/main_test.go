//go:build integration

// The soak test runs readers, writers and faults at once, and checks every byte.
package soak_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
