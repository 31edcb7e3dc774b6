package fsnode

import (
	"log/slog"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/writeback"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestAWrittenFileKeepsItsInodeAndLeavesNothingBehind(t *testing.T) {
	source := memory.New(map[string][]byte{"final": []byte("old")})
	tree, err := writeback.Open(t.Context(), writeback.Options{
		Source: source, Stored: source, Place: writeback.Place{Dir: t.TempDir(), Source: "test"},
		Cache: cache.New(cache.Options{}), Log: slog.New(slog.DiscardHandler),
	})
	testenv.Check(t, err)
	defer tree.Close()
	k := newKernel(t, tree, Options{})
	replaced := k.lookup(root, "final")

	var created fuse.CreateOut
	k.want(k.handlers.Create(nil, &fuse.CreateIn{InHeader: header(root), Flags: syscall.O_WRONLY, Mode: 0o640}, "draft", &created), 0)
	file := header(created.NodeId)
	_, status := k.handlers.Write(nil, &fuse.WriteIn{InHeader: file, Fh: created.Fh}, []byte("newer"))
	k.want(status, 0)
	k.want(k.handlers.Flush(nil, &fuse.FlushIn{InHeader: file, Fh: created.Fh}), 0)
	k.handlers.Release(nil, &fuse.ReleaseIn{InHeader: file, Fh: created.Fh})
	k.want(k.handlers.Rename(nil, &fuse.RenameIn{InHeader: header(root), Newdir: root}, "draft", "final"), 0)

	_, status = k.tryLookup(root, "draft")
	k.want(status, syscall.ENOENT)
	final := k.lookup(root, "final")
	if final.NodeId != created.NodeId || final.Ino == replaced.Ino || final.Size != 5 || final.Mode&0o777 != 0o640 {
		t.Errorf("the renamed file is %v, and was %v", &final, &created.EntryOut)
	}
	if _, data, err := store.ReadFile(t.Context(), source, "final", 100); string(data) != "newer" {
		t.Errorf("the store has %q: %v", data, err)
	}

	k.handlers.Forget(replaced.NodeId, 1)
	k.handlers.Forget(created.NodeId, 2)
	table := k.fs.raw.inodes
	if len(table.byID) != 1 || len(table.byPlace)+len(table.byNode)+table.byID[root].children != 0 {
		t.Errorf("the table keeps %+v", table)
	}
}
