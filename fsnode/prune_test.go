//go:build integration

package fsnode_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
)

const maxInodes = 32

// serveAsOnOldKernel mounts root until the test ends.
func serveAsOnOldKernel(t *testing.T, root store.Dir) (*fsnode.FS, string) {
	dir := t.TempDir()
	fs := fsnode.New(root, fsnode.Options{TTL: time.Hour, MaxInodes: maxInodes})
	fs.PruneAsBeforeLinux618()
	options := &fuse.MountOptions{DirectMount: true}
	fsnode.Tune(options)
	server, err := fuse.NewServer(fs.Raw(), dir, options)
	testenv.Check(t, err)
	go server.Serve()
	t.Cleanup(func() { testenv.Check(t, server.Unmount()) })
	testenv.Check(t, server.WaitMount())
	return fs, dir
}

// writableTree returns the tree of a writable mount of one sharded array, of 200×1×1 chunks.
func writableTree(t *testing.T) store.Dir {
	const raw = `[{"name": "bytes", "configuration": {"endian": "little"}}]`
	source := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": `{
		"zarr_format": 3, "node_type": "array", "shape": [200, 1, 1], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [200, 1, 1]}}, "chunk_key_encoding": {"name": "default"},
		"codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": [1, 1, 1], "codecs": ` + raw + `, "index_codecs": ` + raw + `}}]}`,
	})
	opened, err := session.Open(t.Context(), session.Options{
		Source: source, View: "chunks", Writing: &session.Writing{StageSize: 1 << 30},
		Cache: cache.Options{Size: 32 << 20}, Log: logs.New(io.Discard, "text"),
	})
	testenv.Check(t, err)
	t.Cleanup(func() { opened.Close() })
	m, err := opened.Mount(t.Context(), t.TempDir(), mount.Options{}) // which starts the stage
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, m.Close()) })
	return opened.Root
}

func TestOldKernelsForgetWhatWasWritten(t *testing.T) {
	testenv.NeedFUSE(t)
	for name, publish := range map[string]func(temporary, path string) error{
		"rename": os.Rename,
		"link": func(temporary, path string) error {
			if err := os.Link(temporary, path); err != nil {
				return err
			}
			return os.Remove(temporary)
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs, dir := serveAsOnOldKernel(t, writableTree(t))
			inhabited := filepath.Join(dir, "c/0/0")
			testenv.Check(t, os.MkdirAll(inhabited, 0o777))
			shell := exec.Command("sh", "-c", `cd "$0"; echo; read -r line; /bin/pwd -P`, inhabited)
			resume, output := testenv.Must(shell.StdinPipe()), testenv.Must(shell.StdoutPipe())
			testenv.Check(t, shell.Start())
			defer func() { _, _ = resume.Close(), shell.Wait() }()
			testenv.Must(output.Read(make([]byte, 1)))

			for i := range 200 {
				path := filepath.Join(dir, fmt.Sprintf("c/%d/0/0", i))
				temporary := fmt.Sprintf("%s.%032x.partial", path, i)
				testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o777))
				testenv.Check(t, os.WriteFile(temporary, []byte{1}, 0o666))
				testenv.Check(t, publish(temporary, path))
			}
			// Pruning runs behind the writer, and is set off by new inodes.
			for deadline := time.Now().Add(time.Minute); fs.Stats().Inodes > 2*maxInodes; {
				if time.Now().After(deadline) {
					t.Fatalf("the kernel keeps %d inodes", fs.Stats().Inodes)
				}
				testenv.Check(t, os.WriteFile(filepath.Join(dir, "scratch"), nil, 0o666))
				testenv.Check(t, os.Remove(filepath.Join(dir, "scratch")))
			}
			testenv.Check(t, resume.Close())
			if got := strings.TrimSpace(string(testenv.Must(io.ReadAll(output)))); got != inhabited {
				t.Errorf("a process in %s takes itself to be in %q", inhabited, got)
			}
		})
	}
}
