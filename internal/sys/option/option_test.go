package option_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

func TestOnlyTheCommandSeesFlags(t *testing.T) {
	inner := option.Errorf("%s %q: %w; raise --cache-dir-size", "--chunks", "a --slice", io.EOF)
	err := errors.Join(fmt.Errorf("outer: %w", option.Errorf("%w, or --cache-dir", inner)), io.ErrNoProgress)
	rest := "\n" + io.ErrNoProgress.Error()
	if want := `outer: Chunks "a --slice": EOF; raise Cache.DirSize, or Cache.Dir` + rest; err.Error() != want {
		t.Errorf("the library says %q, want %q", err, want)
	}
	if got, want := option.FlagText(err), `outer: --chunks "a --slice": EOF; raise --cache-dir-size, or --cache-dir`+rest; got != want {
		t.Errorf("the command says %q, want %q", got, want)
	}
	if !errors.Is(err, io.EOF) {
		t.Error("the cause is lost")
	}
}
