package contend

import (
	"errors"
	"io"
	"testing"

	"github.com/zarrfs/zarrfs/store"
)

func TestOnlyLostRacesAreRetried(t *testing.T) {
	for _, results := range [][]error{
		{nil},
		{store.ErrConflict, io.ErrClosedPipe},
		{store.ErrChanged, store.ErrConflict, nil},
		{store.ErrConflict, store.ErrConflict, store.ErrConflict},
	} {
		calls := 0
		err := Retry(t.Context(), 3, func() error { calls++; return results[calls-1] })
		if calls != len(results) || !errors.Is(err, results[calls-1]) {
			t.Errorf("%v: got %v after %d calls", results, err, calls)
		}
	}
}
