package fsnode

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// A pageCache stands for the kernel's, of one file.
type pageCache struct {
	*testing.T
	in       *inode
	file     store.File
	content  []byte
	ahead    *readAhead
	has      map[int64]bool
	requests int
	locked   span // the pages of the request in progress
}

func newPageCache(t *testing.T, pages int64) *pageCache {
	c := &pageCache{T: t, in: new(inode), content: testenv.Noise(1, int(pages*pageSize+100)), has: map[int64]bool{}}
	c.file = testenv.Must(store.Stat(t.Context(), memory.New(map[string][]byte{"file": c.content}), "file"))
	c.ahead = &readAhead{ttl: time.Second, storePages: func(_ *inode, off int64, data []byte) {
		if off%pageSize != 0 || int64(len(data))%pageSize != 0 || !bytes.Equal(data, c.content[off:][:len(data)]) {
			t.Errorf("%d bytes at %d are not whole pages of the file", len(data), off)
		}
		if c.locked.overlaps(span{off, off + int64(len(data))}) {
			t.Errorf("%d bytes at %d would wait for their own request", len(data), off)
		}
		for i := range int64(len(data)) / pageSize {
			c.has[off/pageSize+i] = true
		}
	}}
	return c
}

func (c *pageCache) touch(page int64) {
	if !c.has[page] {
		c.requests++
		c.locked = span{page * pageSize, (page + 1) * pageSize}
		c.ahead.pushAround(c.Context(), c.in, c.file, c.locked)
		c.has[page] = true
	}
}

func TestScansTakeFewRequests(t *testing.T) {
	const pages = 2000
	for name, order := range map[string]func(i int64) int64{
		"forwards":     func(i int64) int64 { return i },
		"backwards":    func(i int64) int64 { return pages - 1 - i },
		"side by side": func(i int64) int64 { return i/2 + i%2*pages/2 },
	} {
		c := newPageCache(t, pages)
		for i := range int64(pages) {
			c.touch(order(i))
		}
		if most := 30 + int(pages*pageSize/maxPush); c.requests > most {
			t.Errorf("%s: %d requests, want at most %d", name, c.requests, most)
		}
	}
}

func TestPushesStayInProportion(t *testing.T) {
	c := newPageCache(t, 2000)
	for page := range int64(100) {
		c.touch(page)
	}
	if len(c.has) > 150 {
		t.Errorf("reading 100 pages cached %d", len(c.has))
	}
}

func TestScatteredReadsGetNoPushes(t *testing.T) {
	c, random := newPageCache(t, 4000), rand.New(rand.NewPCG(1, 1))
	for page := int64(0); page < 2000; page += 16 {
		c.touch(page)
	}
	for range 50 {
		c.touch(2100 + random.Int64N(1900))
	}
	if len(c.has) != c.requests {
		t.Errorf("%d pages are cached after %d requests", len(c.has), c.requests)
	}
}

// A gatedFile gives each read the next error from its channel.
type gatedFile struct {
	store.File
	errors chan error
}

func (f gatedFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	if err := <-f.errors; err != nil {
		return 0, err
	}
	return f.File.ReadAt(ctx, p, off)
}

func TestNothingIsPushedAfterAFailureOrAChange(t *testing.T) {
	for _, failure := range []error{nil, errors.New("damaged")} {
		synctest.Test(t, func(t *testing.T) {
			c := newPageCache(t, 200)
			gate := make(chan error)
			c.file = gatedFile{c.file, gate}
			go func() {
				for page := range int64(requestsInScan) {
					c.touch(page)
				}
			}()
			synctest.Wait()
			if failure == nil {
				c.ahead.forget(c.in)
			}
			gate <- failure
			synctest.Wait()
			if len(c.has) != requestsInScan {
				t.Errorf("with the failure %v, %d pages are cached", failure, len(c.has))
			}
		})
	}
}

// Each would wait for the page that the other's request has locked.
func TestPushesDoNotMeet(t *testing.T) {
	c := newPageCache(t, 200)
	begin := func(page int64) *push {
		return c.ahead.beginPush(c.in, c.file, span{page * pageSize, (page + 1) * pageSize})
	}
	c.ahead.runs = runs{
		{in: c.in, covered: span{0, 80 * pageSize}, requests: requestsInScan},
		{in: c.in, covered: span{120 * pageSize, 200 * pageSize}, requests: requestsInScan},
	}
	if forwards, backwards := begin(80), begin(119); forwards == nil || backwards != nil {
		t.Errorf("the pushes are %+v and %+v, want only the first", forwards, backwards)
	}
}

func TestDirectReadsArePreparedWithinTheTTL(t *testing.T) {
	const size = 128 << 10
	for _, c := range []struct {
		ttl, pause time.Duration
		prepared   int
	}{
		{time.Second, 0, 8 - requestsInScan},
		{time.Second, time.Second, 0},
		{time.Millisecond, 2 * time.Millisecond, 0},
		{0, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			cache, prepared := newPageCache(t, 9*size/pageSize), 0
			cache.ahead.ttl = c.ttl
			for off := int64(0); off < 8*size; off += size {
				if p := cache.ahead.readDirect(t.Context(), cache.in, cache.file, span{off, off + size}); p != nil {
					if got, _ := p.Bytes(nil); !bytes.Equal(got, cache.content[off:off+size]) {
						t.Errorf("wrong bytes at %d", off)
					}
					prepared++
					p.Done()
				}
				time.Sleep(c.pause)
			}
			time.Sleep(time.Minute)
			if held := cache.ahead.held.Load(); prepared != c.prepared || held != 0 {
				t.Errorf("%+v: %d reads were prepared, and %d bytes are still held", c, prepared, held)
			}
		})
	}
}

// A periodicFile has planes of that many bytes.
type periodicFile struct {
	store.File
	plane int64
}

func (f periodicFile) Periods(int64) []int64 { return []int64{f.plane, 100, 4} }

func TestWalksTakeFewRequestsAndLittleElse(t *testing.T) {
	const planes = 200
	random := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		plane, step := 24*pageSize+random.Int64N(pageSize), []int64{1, 2, -1}[random.IntN(3)]
		start, length := random.Int64N(8*pageSize), 1+random.Int64N(1<<random.IntN(15))
		c, wanted := newPageCache(t, planes*25), 0
		c.file = periodicFile{c.file, plane}
		for i := range planes / abs(step) {
			off := (planes+i*step)%planes*plane + start
			for page := off / pageSize; page <= (off+length-1)/pageSize; page++ {
				c.touch(page)
				wanted++
			}
		}
		if c.requests > wanted/2 || len(c.has) > 2*wanted {
			t.Errorf("%d bytes at %d of every %d: %d requests and %d pages for %d", length, start, step*plane, c.requests, len(c.has), wanted)
		}
	}
}

func TestSomeRowsOfEachPlaneAreNoWalkAlongTheRows(t *testing.T) {
	const pagesInRow, rows, planes = 10, 8, 20
	c := newPageCache(t, pagesInRow*rows*planes)
	c.file = periodicFile{c.file, pagesInRow * pageSize}
	for plane := range int64(planes) {
		for row := range int64(3) {
			c.touch((plane*rows + row) * pagesInRow)
		}
	}
	if len(c.has) != 3*planes {
		t.Errorf("%d pages are cached, want %d", len(c.has), 3*planes)
	}
}
