//go:build integration

package remote_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMountsShareABoundedPrivateDiskCache(t *testing.T) {
	t.Parallel()
	cacheDir := filepath.Join(t.TempDir(), "cache")
	flags := []string{"--cache-dir", cacheDir, "--cache-dir-size", "1M"} // less than the shard
	first, source, chunks, proxy := webMount(t, flags...)
	second := e2e.Mount(t, proxy.URL, flags...)
	for i := range chunks {
		wantChunks(t, first, chunks, i)
		wantChunks(t, second, chunks, len(chunks)-1-i)
	}
	files, err := filepath.Glob(cacheDir + "/*")
	if err != nil || len(files) != 1 {
		t.Fatalf("the cache is %v, or %v", files, err)
	}
	if st := e2e.Stat(t, files[0]); st.Size > 1<<20 || st.Mode&0o777 != 0o600 {
		t.Errorf("the cache has %d bytes and mode %o", st.Size, st.Mode)
	}
	damaged := e2e.ReadFile(t, files[0])
	for i := 5000; i < len(damaged); i += 5000 {
		damaged[i]++
	}
	testenv.Check(t, os.WriteFile(files[0], damaged, 0))
	all := rand.New(rand.NewPCG(1, 2)).Perm(len(chunks))
	wantChunks(t, e2e.Mount(t, proxy.URL, flags...), chunks, all...)

	other, replaced := noisyShard(t, 2, 64, 20_000)
	testenv.Check(t, e2e.ReplaceFile(filepath.Join(source, "c/0/0"), e2e.ReadFile(t, other, "c/0/0")))
	wantChunks(t, e2e.Mount(t, proxy.URL, flags...), replaced, all...)
}

func TestTheDiskCacheServesLocalFilesWhenAsked(t *testing.T) {
	t.Parallel()
	const size = 20_000
	source, chunks := noisyShard(t, 1, 64, size)
	shard, cacheDir := filepath.Join(source, "c/0/0"), t.TempDir()
	e2e.WantExit(t, e2e.Try(t, "ls", source, "--cache-local"), 2, "--cache-dir")
	wantCached := func(what string, want bool, flags ...string) {
		t.Helper()
		dir := e2e.Mount(t, source, append(flags, "--cache-dir", cacheDir)...)
		wantChunks(t, dir, chunks, 40)
		if counted := e2e.Status(t, dir).Remote.Disk; counted.HitBytes >= size != want {
			t.Errorf("%s: %+v", what, counted)
		} else if want {
			e2e.WantText(t, e2e.Run(t, "status", dir), "disk cache")
		}
	}

	// A file that may still be changing is not kept.
	written, err := os.Stat(shard)
	testenv.Check(t, err)
	time.Sleep(time.Until(written.ModTime().Add(2200 * time.Millisecond)))
	wantCached("a first read", false, "--cache-local")
	wantCached("a second read", true, "--cache-local")
	wantCached("without the flag", false)

	modified := time.Unix(e2e.Stat(t, shard).Mtim.Sec, 0)
	other, chunks := noisyShard(t, 2, 64, size)
	testenv.Check(t, os.WriteFile(shard, e2e.ReadFile(t, other, "c/0/0"), 0))
	testenv.Check(t, os.Chtimes(shard, time.Time{}, modified))
	wantCached("a file changed in place, with its old time", false, "--cache-local")
}
