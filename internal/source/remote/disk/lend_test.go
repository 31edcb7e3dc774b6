package disk

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestScratchFilesTakeTheirRoomFromTheCache(t *testing.T) {
	const size, spilled = 4 << 20, 3 << 20
	dir := t.TempDir()
	c := testenv.Must(Open(dir, size, slog.Default()))
	defer c.Close()
	budget := cache.New(cache.Options{Dir: dir, DirSize: size})
	defer budget.Close()
	budget.ShareDir(c.Lend)
	page := testenv.Noise(1, pageSize)
	fill := func(name string) (length int64) {
		for i := range int64(2 * size / pageSize) {
			c.put(idOf(name, i), page, 0)
			if got := make([]byte, pageSize); !c.get(idOf(name, i), got, 0) || !bytes.Equal(got, page) {
				t.Fatalf("page %d of %s is not cached", i, name)
			}
		}
		return testenv.Must(c.file.Stat()).Size()
	}
	full := fill("before")
	scratch := testenv.Must(budget.NewScratch(spilled))
	if length := max(testenv.Must(c.file.Stat()).Size(), fill("beside")); length+spilled > size {
		t.Errorf("the cache has %d bytes beside %d of scratch", length, spilled)
	}
	testenv.Check(t, scratch.Close())
	if length := fill("after"); length != full {
		t.Errorf("the cache grows back to %d bytes, not %d", length, full)
	}
}
