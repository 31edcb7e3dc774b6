package buffers

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestPoolReturnsTheSizeThatWasAskedFor(t *testing.T) {
	var pool Pool
	for _, size := range []int64{100, 10, 1000, 0, 1000} {
		buffer := pool.Get(size)
		if int64(len(buffer)) != size {
			t.Errorf("got %d bytes, want %d", len(buffer), size)
		}
		pool.Put(buffer)
	}
}

// advisedMappings counts the mappings of this process that ask for huge pages.
func advisedMappings(t *testing.T) (count int) {
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Skip(err)
	}
	for line := range strings.Lines(string(mappings)) {
		if strings.HasPrefix(line, "VmFlags:") && strings.Contains(line, " hg") {
			count++
		}
	}
	return count
}

func TestTheHeapIsLeftAloneByDefault(t *testing.T) {
	before := advisedMappings(t)
	buffer := Make(4 << 20)
	if after := advisedMappings(t); after != before {
		t.Errorf("%d mappings ask for huge pages, and %d did before", after, before)
	}
	runtime.KeepAlive(buffer)
}
