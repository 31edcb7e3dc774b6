//go:build !race

package codec_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// The race detector makes pools drop what they hold, hence the build constraint.
func TestDecodeAllocatesNothing(t *testing.T) {
	for _, c := range hotChains() {
		chain, chunk, stored := smoothField(c[1])
		if count := testing.AllocsPerRun(20, func() { testenv.Must(0, chain.Decode(chunk, stored)) }); count > 0 {
			t.Errorf("%s: %v allocations for each chunk", c[0], count)
		}
	}
}
