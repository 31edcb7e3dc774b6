package local_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

func TestWriter(t *testing.T) {
	path, dir := open(t, nil)
	storetest.RunWriter(t, dir)
	testenv.Check(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, ".zarrfs") {
			t.Errorf("%s was left behind", path)
		}
		return err
	}))
}

func TestConditionalWritersExcludeEachOther(t *testing.T) {
	const writers, each = 4, 25
	_, dir := open(t, map[string][]byte{"n": []byte("0")})
	increment := func() error {
		file, data, err := store.Fetch(t.Context(), dir, "n", store.Range{Length: 10})
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(data))
		return store.PutBytes(t.Context(), dir, "n", store.Condition{Version: file.Info().Version}, []byte(strconv.Itoa(n+1)))
	}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for done := 0; done < each; {
				if err := increment(); err == nil {
					done++
				} else if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrChanged) {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	if got := string(storetest.Contents(t, dir)["n"]); got != strconv.Itoa(writers*each) {
		t.Errorf("counted to %s", got)
	}
}

func TestOnlyTheDeadAreCleared(t *testing.T) {
	live := owner.NewName()
	dead := strings.Replace(live, "-", "9-", 1) // this process's number, started at another time
	const elsewhere = "a_b_c_1_1-X"
	sum := sha256.Sum256([]byte("key"))
	path, dir := open(t, map[string][]byte{
		fmt.Sprintf(".zarrfs-lock-%x/%s", sum[:8], dead): nil,
		".zarrfs-tmp-" + dead:                            nil,
		".zarrfs-tmp-" + live:                            nil,
		".zarrfs-tmp-" + elsewhere:                       nil,
		".zarrfs/journal":                                nil,
	})
	testenv.Check(t, store.PutBytes(t.Context(), dir, "key", store.Condition{Absent: true}, []byte("x")))
	storetest.Run(t, dir, map[string][]byte{"key": []byte("x")})
	dir.(vfs.DirWriter).Tidy(t.Context(), "", nil)
	for token, want := range map[string]bool{dead: false, live: true, elsewhere: true} {
		if _, err := os.Stat(filepath.Join(path, ".zarrfs-tmp-"+token)); (err == nil) != want {
			t.Errorf("%s: %v", token, err)
		}
	}
}

func TestALockThatThisProcessLeftIsDead(t *testing.T) {
	sum := sha256.Sum256([]byte("key"))
	_, dir := open(t, map[string][]byte{fmt.Sprintf(".zarrfs-lock-%x/%s/deleted", sum[:8], owner.NewName()): nil})
	testenv.Check(t, store.PutBytes(t.Context(), dir, "key", store.Condition{Absent: true}, []byte("x")))
}

func TestSillyRenamesAreNoKeys(t *testing.T) {
	_, dir := open(t, map[string][]byte{".nfs000000000123abcd00000001": nil, ".fuse_hidden0000000400000001": nil, ".nfs-notes": nil})
	storetest.Run(t, dir, map[string][]byte{".nfs-notes": {}})
}

func TestLinksDoNotLeadWritesOut(t *testing.T) {
	path, dir := open(t, map[string][]byte{"real/0": nil})
	outside := testenv.WriteFiles(t, t.TempDir(), map[string]string{"file": "theirs"})
	for name, target := range map[string]string{"out": outside, "in": "real", "file": filepath.Join(outside, "file")} {
		testenv.Check(t, os.Symlink(target, filepath.Join(path, name)))
	}
	for _, err := range []error{
		store.PutBytes(t.Context(), dir, "out/file", store.Condition{}, nil),
		store.Delete(t.Context(), dir, "out/file", store.Condition{}),
	} {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("through a link that leads out: %v", err)
		}
	}
	testenv.Check(t, store.PutBytes(t.Context(), dir, "in/1", store.Condition{}, nil))
	testenv.Check(t, store.PutBytes(t.Context(), dir, "file", store.Condition{}, []byte("ours")))
	if data, err := os.ReadFile(filepath.Join(outside, "file")); string(data) != "theirs" {
		t.Errorf("the file outside holds %q, %v", data, err)
	}
}
