package dest_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

const group = `{"zarr_format": 3, "node_type": "group"}`

func stateOf(options dest.Options) dest.Survey {
	return func(context.Context) (string, error) { return options.Job.State, nil }
}

func begin(t *testing.T, path string, options dest.Options, keys ...string) *dest.Dest {
	t.Helper()
	d, err := dest.Open(t.Context(), path, options, stateOf(options))
	testenv.Check(t, err)
	t.Cleanup(d.Close)
	testenv.Check(t, d.Begin(t.Context()))
	for _, key := range keys {
		testenv.Check(t, store.PutBytes(t.Context(), d.Dir, key, store.Condition{}, []byte(key)))
	}
	return d
}

func refused(t *testing.T, path string, options dest.Options, want string) {
	t.Helper()
	if _, err := dest.Open(t.Context(), path, options, stateOf(options)); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: %v, want %q", path, err, want)
	}
}

func finishesWith(t *testing.T, d *dest.Dest, want ...string) {
	t.Helper()
	testenv.Check(t, d.Finish(t.Context(), nil))
	if got := slices.Sorted(maps.Keys(storetest.Contents(t, d.Dir))); !slices.Equal(got, want) {
		t.Errorf("DEST holds %q, want %q", got, want)
	}
}

func TestLifeOfARun(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "out.zarr")
	job := dest.Job{Command: "copy", Options: map[string]string{"view": "v2"}, State: "1"}
	d := begin(t, path, dest.Options{Job: job, Resume: true}, "a/0")
	if d.Resumed || dest.CheckFinished(t.Context(), d.Dir, path) == nil {
		t.Error("a new DEST must be unfinished, and not resumed")
	}
	second, err := dest.Open(t.Context(), path, dest.Options{Job: job, Resume: true}, stateOf(dest.Options{Job: job}))
	testenv.Check(t, err)
	if err := second.Begin(t.Context()); err == nil {
		t.Error("two runs write at once")
	}
	second.Close()
	d.Close()

	refused(t, path, dest.Options{Job: job}, "continue it with --resume")
	refused(t, path, dest.Options{Job: dest.Job{Command: "copy", State: "1"}, Resume: true}, `--view was "v2"`)
	refused(t, path, dest.Options{Job: dest.Job{Command: "copy", Options: job.Options}, Resume: true}, "has changed")
	d = begin(t, path, dest.Options{Job: job, Resume: true}, "zarr.json")
	if !d.Resumed {
		t.Error("not resumed")
	}
	finishesWith(t, d, "a/0", "zarr.json")

	refused(t, path, dest.Options{}, "already exists")
	if _, err := dest.Open(t.Context(), path, dest.Options{Resume: true}, stateOf(dest.Options{})); !errors.Is(err, dest.ErrNothingToResume) {
		t.Error(err)
	}
	finishesWith(t, begin(t, path, dest.Options{Overwrite: true}, "b"), "b")
}

func TestFilesThatAPowerCutMayHaveEmptiedAreDropped(t *testing.T) {
	path := t.TempDir()
	begin(t, path, dest.Options{}, "flushed", "not/flushed").Close()
	testenv.WriteFiles(t, path, map[string]string{".zarrfs/run/checkpoint": "another boot"})
	for key, age := range map[string]time.Duration{"flushed": time.Hour, ".zarrfs/run/checkpoint": time.Minute} {
		testenv.Check(t, os.Chtimes(filepath.Join(path, key), time.Time{}, time.Now().Add(-age)))
	}
	finishesWith(t, begin(t, path, dest.Options{Resume: true}), "flushed")
}

func TestMarkers(t *testing.T) {
	with := func(marker string) string {
		return testenv.WriteFiles(t, t.TempDir(), map[string]string{".zarrfs/unfinished.json": marker, "old": ""})
	}
	refused(t, with(`{"zarrfs_run": 2}`), dest.Options{Resume: true}, "newer zarrfs")
	refused(t, with(`{"zarr`), dest.Options{Resume: true}, "damaged")
	finishesWith(t, begin(t, with(`{"zarr`), dest.Options{Overwrite: true}))
	finishesWith(t, begin(t, with(`{"zarrfs_run": 1, "clearing": true}`), dest.Options{Resume: true}))
}

func TestSharedRun(t *testing.T) {
	path := t.TempDir()
	if _, err := dest.Join(t.Context(), path, dest.Options{}); !errors.Is(err, dest.ErrNothingToResume) {
		t.Error(err)
	}
	begin(t, path, dest.Options{Shared: true}, dest.WorkKey+"/plan").Close()
	d, err := dest.Join(t.Context(), path, dest.Options{})
	testenv.Check(t, err)
	testenv.Check(t, d.Begin(t.Context()))
	testenv.Check(t, store.PutBytes(t.Context(), d.Dir, "c/0", store.Condition{Absent: true}, nil))
	if err := store.PutBytes(t.Context(), d.Dir, "c/0", store.Condition{Absent: true}, nil); !errors.Is(err, store.ErrConflict) {
		t.Error(err)
	}
	finishesWith(t, d, "c/0")
}

func TestAPartOfAReplacedRunStoresNothing(t *testing.T) {
	path := t.TempDir()
	begin(t, path, dest.Options{Shared: true}).Close()
	straggler, err := dest.Join(t.Context(), path, dest.Options{})
	testenv.Check(t, err)
	testenv.Check(t, straggler.Begin(t.Context()))
	begin(t, path, dest.Options{Shared: true, Resume: true}).Close()
	testenv.Check(t, errors.Join(store.PutBytes(t.Context(), straggler.Dir, "c/0", store.Condition{}, nil), straggler.CheckSameRun(t.Context())))
	d := begin(t, path, dest.Options{Shared: true, Overwrite: true})
	for _, err := range []error{store.PutBytes(t.Context(), straggler.Dir, "c/1", store.Condition{}, nil), straggler.CheckSameRun(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "started again") {
			t.Errorf("the part goes on: %v", err)
		}
	}
	finishesWith(t, d)
}

func TestOverwriteDeletesOnlyStores(t *testing.T) {
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"papers/thesis.tex": "", "stores/a.zarr/zarr.json": group, "users/.zgroup": "", "users/me/.zgroup": "",
		"repo/.zgroup": "", "repo/.git/HEAD": "", "files/g/a.npy": "", "mixed/g/a.npy": "", "mixed/g/notes": "", "file": "",
	})
	t.Setenv("HOME", filepath.Join(top, "users/me"))
	options := dest.Options{Overwrite: true}
	for _, name := range []string{"papers", "stores", "users", "users/me", "repo", "files"} {
		refused(t, filepath.Join(top, name), options, "will not delete")
	}
	refused(t, filepath.Join(top, "file"), options, "is a file")
	for name, replaceable := range map[string]bool{"files": true, "mixed": false} {
		target := dest.Target{Location: location.Location(filepath.Join(top, name)), Content: memory.New(map[string][]byte{"g/a.npy": nil})}
		if _, err := dest.OpenAll(t.Context(), []dest.Target{target}, options, stateOf(dest.Options{})); replaceable != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOverwriteDeletesOnlyShardStores(t *testing.T) {
	for key, replaceable := range map[string]bool{"3/14.zarr/0": true, "3/14.zarr.zip": true, "2020/report.pdf": false, "2020/12/photo": false} {
		top := testenv.WriteFiles(t, t.TempDir(), map[string]string{key: "", "notes": ""})
		target := dest.Target{Location: location.Location(top), Template: &layout.Template{After: ".zarr"}, Dims: 2}
		opened, err := dest.OpenAll(t.Context(), []dest.Target{target}, dest.Options{Overwrite: true}, stateOf(dest.Options{}))
		if replaceable != (err == nil) {
			t.Errorf("%s: %v", key, err)
		} else if replaceable {
			testenv.Check(t, opened[0].Begin(t.Context()))
			finishesWith(t, opened[0], "notes")
		}
	}
}

func TestOverlap(t *testing.T) {
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"base/zarr.json": group, "base/v/.zarray": `{"zarr_format":2,"shape":[2],"chunks":[1],"dtype":"|u1","compressor":null,"fill_value":0,"order":"C","filters":null}`,
		"part/zarr.json": group, "archives/a.zip": "", "linked/zarr.json": group, "chunks/.zgroup": "", "chunks/0": "", "l/v0.zarr/0": "",
		"l/l.yaml": "zarrfs: 1\nbase: ../base\nmounts: {p: ../part, z: ../archives/a.zip}\narray_shards: {v: {dims: 1, path: 'v{index}.zarr'}}",
	})
	t.Chdir(top)
	for link, target := range map[string]string{"alias": "part", "base/link": "../linked", "base/v/1": "../../chunks/0"} {
		testenv.Check(t, os.Symlink(target, link))
	}
	src, err := session.Open(t.Context(), session.Options{Source: "l/l.yaml", View: session.StoreView, Log: logs.New(io.Discard, "text")})
	testenv.Check(t, err)
	defer src.Close()
	options := dest.Options{Source: src, Privacy: new(dest.Privacy), Overwrite: true}
	for _, path := range strings.Fields("base base/ ./x/../base/new . part/a/b alias alias/new archives l l/v0.zarr linked linked/new chunks") {
		refused(t, path, options, "overlaps the source")
	}
	for _, path := range []string{"base2", "l/out.zarr", "archives/out"} {
		finishesWith(t, begin(t, path, options))
	}
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
	for other, want := range map[location.Location]bool{
		"s3://b/x/": true, "S3://b": true, "s3://b/x/y.zip": true, "s3://b/xy": false, "gs://b/x": false, "s3://bb/x": false, "/b/x": false,
		"https://b.s3.eu-west-1.amazonaws.com/x/a?sig": true, "https://s3.amazonaws.com/b/x": true, "http://127.0.0.1:9/b/x": true, "http://127.0.0.1:8/b/x": false,
	} {
		if dest.Overlap("s3://b/x", other) != want {
			t.Errorf("s3://b/x and %s: want %v", other, want)
		}
	}
}

func TestNoDirectoryIsNamedLikeAFile(t *testing.T) {
	for _, name := range []string{"a.zip", "a.ozx", "a.yaml"} {
		if _, err := dest.OpenInPlace(t.Context(), location.Location(t.TempDir()).Join(name), new(session.Tree)); err == nil {
			t.Errorf("%s would become a directory", name)
		}
	}
}
