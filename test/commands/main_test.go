//go:build integration

// These tests check the commands other than mount: copy, convert, check, rows, serve and the rest.
package commands_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }
