package disk_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/remote/disk"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

const mib = 1 << 20

var quiet = slog.New(slog.DiscardHandler)

func open(t *testing.T, dir string, size int64) *disk.Cache {
	t.Helper()
	c, err := disk.Open(dir, size, quiet)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func onlyFile(t *testing.T, dir string) (string, os.FileInfo) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) != 1 {
		t.Fatalf("the directory holds %v, or %v", entries, err)
	}
	info, err := entries[0].Info()
	testenv.Check(t, err)
	return filepath.Join(dir, info.Name()), info
}

func read(t *testing.T, file store.Node, want []byte, r store.Range) {
	t.Helper()
	offset, length := r.Clip(int64(len(want)))
	if got, err := store.ReadRange(t.Context(), file.(store.File), r); err != nil || !bytes.Equal(got, want[offset:offset+length]) {
		t.Errorf("%+v: wrong bytes, or %v", r, err)
	}
}

func TestContract(t *testing.T) {
	storetest.RunWriter(t, open(t, t.TempDir(), 8*mib).Wrap(memory.New(nil), "store").(store.Dir))
}

func TestAnotherProcessReadsAnyRangeOfWhatWasKept(t *testing.T) {
	dir, data := filepath.Join(t.TempDir(), "new"), testenv.Noise(1, 3*mib)
	file := store.Bytes(data, time.Time{})
	read(t, open(t, dir, 8*mib).Wrap(file, ""), data, store.Range{Offset: 1000, Length: 2 * mib})
	second := open(t, dir, 8*mib)
	read(t, second.Wrap(file, ""), data, store.Range{Offset: 300_001, Length: mib})
	if stats := second.Stats(); stats != (disk.Stats{HitBytes: mib}) {
		t.Errorf("counted %+v", stats)
	}
	other := testenv.Noise(2, 3*mib)
	read(t, second.Wrap(store.Bytes(other, time.Time{}), ""), other, store.Range{Offset: 300_001, Length: mib})

	parent, err := os.Stat(dir)
	testenv.Check(t, err)
	if _, info := onlyFile(t, dir); info.Mode().Perm() != 0o600 || parent.Mode().Perm() != 0o700 {
		t.Errorf("the modes are %v and %v", info.Mode(), parent.Mode())
	}
}

// fetchCounter counts the bytes that Fetch is asked for.
type fetchCounter struct {
	store.Dir
	asked int64
}

func (d *fetchCounter) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	d.asked += r.Length
	return store.Fetch(ctx, d.Dir, key, r)
}

func TestFetchChecksTheVersionAndNoMore(t *testing.T) {
	dir, source := t.TempDir(), &fetchCounter{Dir: memory.New(map[string][]byte{"a/0": []byte("old")})}
	fetch := func(want string, wantStats disk.Stats) {
		t.Helper()
		c := open(t, dir, mib)
		_, got, err := store.Fetch(t.Context(), c.Wrap(source, "store").(store.Dir), "a/0", store.Range{Length: 100})
		if string(got) != want || c.Stats() != wantStats || source.asked != 100 {
			t.Errorf("got %q, %v, %+v after asking for %d bytes", got, err, c.Stats(), source.asked)
		}
	}
	fetch("old", disk.Stats{MissBytes: 3})
	fetch("old", disk.Stats{HitBytes: 3})
	testenv.Check(t, store.PutBytes(t.Context(), source.Dir, "a/0", store.Condition{}, []byte("new")))
	fetch("new", disk.Stats{MissBytes: 3})
}

func TestSharingAndDamageNeverGiveAWrongByte(t *testing.T) {
	const size = 2 * mib
	dir := t.TempDir()
	caches := []*disk.Cache{open(t, dir, size), open(t, dir, size), open(t, dir, size)}
	path, _ := onlyFile(t, dir)
	raw, err := os.OpenFile(path, os.O_WRONLY, 0)
	testenv.Check(t, err)
	defer raw.Close()
	contents := [][]byte{testenv.Noise(1, 3*mib/2), testenv.Noise(2, 3*mib/2)}
	files := []store.File{store.Bytes(contents[0], time.Time{}), store.Bytes(contents[1], time.Time{})}
	var running sync.WaitGroup
	for seed, c := range caches {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			for round := range 500 {
				i := random.IntN(2)
				read(t, c.Wrap(files[i], ""), contents[i], store.Range{Offset: random.Int64N(3 * mib / 2), Length: random.Int64N(1 << random.IntN(20))})
				if round%200 == 100 {
					_ = raw.Truncate(random.Int64N(size))
				} else if round%5 == 0 { // the counter and the table get their share
					_, _ = raw.WriteAt(testenv.Noise(byte(round), 30), random.Int64N(size>>random.IntN(22)+1)%(size-30))
				}
			}
		})
	}
	running.Wait()
	if _, info := onlyFile(t, dir); info.Size() > size || caches[0].Stats().HitBytes == 0 {
		t.Errorf("the file has %d bytes, after %+v", info.Size(), caches[0].Stats())
	}
}

func TestTheNewestBytesStay(t *testing.T) {
	c, data := open(t, t.TempDir(), 4*mib), testenv.Noise(1, 40*mib)
	file := c.Wrap(store.Bytes(data, time.Time{}), "")
	read(t, file, data, store.Range{Length: 40 * mib})
	read(t, file, data, store.Range{Suffix: true, Length: 3 * mib})
	if stats := c.Stats(); stats.HitBytes != 3*mib {
		t.Errorf("counted %+v", stats)
	}
}

func TestAnotherSizeReplacesTheFile(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, 2*mib)
	before, _ := onlyFile(t, dir)
	open(t, dir, mib)
	if after, _ := onlyFile(t, dir); after == before {
		t.Errorf("%s serves two layouts", after)
	}
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, mib)
	path, _ := onlyFile(t, dir)
	refused := func(what, dir string, size int64) {
		if _, err := disk.Open(dir, size, quiet); err == nil {
			t.Errorf("accepted %s", what)
		}
	}
	refused("a tiny size", dir, 1000)
	refused("a file as the directory", path, mib)
	testenv.Check(t, os.Chmod(path, 0o644))
	refused("a file that others can read", dir, mib)
	testenv.Check(t, os.Remove(path))
	testenv.Check(t, os.Symlink(filepath.Join(t.TempDir(), "elsewhere"), path))
	refused("a link", dir, mib)
}

// A youngFile has a version that its next write could get too.
type youngFile struct{ store.File }

func (f youngFile) Info() store.Info {
	return store.Info{Size: f.File.Info().Size, Version: "one tick", TrustedFrom: time.Now().Add(time.Second)}
}

func TestVersionThatCannotBeTrustedYetIsNotKept(t *testing.T) {
	c := open(t, t.TempDir(), 8*mib)
	for seed := range byte(2) {
		data := testenv.Noise(seed, 1000)
		read(t, c.Wrap(youngFile{store.Bytes(data, time.Time{})}, ""), data, store.Range{Length: 1000})
	}
}

// testdata/version1.gz is the cache file in which the first release kept these bytes.
func TestACacheOfVersion1Serves(t *testing.T) {
	data := bytes.Repeat([]byte("kept "), 1000)
	packed := testenv.Must(gzip.NewReader(bytes.NewReader(testenv.Must(os.ReadFile("testdata/version1.gz")))))
	dir, name := t.TempDir(), fmt.Sprintf("zarrfs-blocks-u%d-v1-%d", os.Geteuid(), mib)
	testenv.Check(t, os.WriteFile(filepath.Join(dir, name), testenv.Must(io.ReadAll(packed)), 0o600))
	c := open(t, dir, mib)
	read(t, c.Wrap(store.Bytes(data, time.Time{}), ""), data, store.Range{Length: int64(len(data))})
	if stats := c.Stats(); stats != (disk.Stats{HitBytes: int64(len(data))}) {
		t.Errorf("counted %+v", stats)
	}
}
