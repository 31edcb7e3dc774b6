package files_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const ttl = time.Hour

func image() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{5, 7}, Chunks: []int64{2, 3}, Shards: []int64{4, 3}, Size: 2, Dimensions: []string{"y", "x"}}
}

func valuesOf(a zarrtest.Array) []byte { return a.Values(grid.Whole(a.Shape)) }

func options(t *testing.T, flags selection.Flags, formats ...string) files.Options {
	budget := cache.New(cache.Options{})
	t.Cleanup(budget.Close)
	return files.Options{Cache: budget, TTL: ttl, Log: slog.New(slog.DiscardHandler), Formats: formats, Arrays: flags.Arrays, Slices: flags.Slices}
}

func show(t *testing.T, source store.Dir, options files.Options) store.Dir {
	t.Helper()
	view, err := files.New(t.Context(), source, options)
	testenv.Check(t, err)
	return view
}

func stat(t *testing.T, view store.Dir, key string) store.File {
	t.Helper()
	file, err := store.Stat(t.Context(), view, key)
	testenv.Check(t, err)
	return file
}

func read(t *testing.T, view store.Dir, key string) []byte {
	t.Helper()
	_, data, err := store.ReadFile(t.Context(), view, key, 1<<30)
	testenv.Check(t, err)
	return data
}

func names(t *testing.T, dir store.Dir) string {
	t.Helper()
	var all []string
	for entry, err := range dir.List(t.Context()) {
		testenv.Check(t, err)
		all = append(all, entry.Name+map[bool]string{true: "/"}[entry.IsDir])
	}
	return strings.Join(all, " ")
}

func TestKeepsTheStoreContract(t *testing.T) {
	other := image()
	other.Seed = 1
	source := zarrtest.NewStore(zarrtest.Files(map[string]zarrtest.Array{"a": image(), "folder/x.zarr/é b": other}))
	view := show(t, source, options(t, selection.Flags{}, "raw", "npy", "json"))
	want := storetest.Contents(t, view)
	if len(want) != 10 {
		t.Errorf("shows %q", slices.Sorted(maps.Keys(want)))
	}
	want["a.raw"], want["folder/x.zarr/é b.raw"] = valuesOf(image()), valuesOf(other)
	storetest.Run(t, view, want)
}

func TestAttributesGiveTheChunksWithinShards(t *testing.T) {
	view := show(t, zarrtest.NewStore(image().Files("")), options(t, selection.Flags{}, "npy"))
	description, err := store.Describe(t.Context(), stat(t, view, "array.npy"))
	testenv.Check(t, err)
	if got := description.Attributes["zarr.chunks"]; got != "[2,3]" {
		t.Errorf("zarr.chunks is %s, want [2,3]", got)
	}
}

func TestRootArrayAndEqualMetadata(t *testing.T) {
	other := image()
	other.Seed = 1
	var versions []string
	for _, array := range []zarrtest.Array{image(), other} {
		view := show(t, zarrtest.NewStore(array.Files("")), options(t, selection.Flags{}, "raw"))
		if got := names(t, view); got != "array.raw array.raw.hdr array.nhdr" || !bytes.Equal(read(t, view, "array.raw"), valuesOf(array)) {
			t.Errorf("shows %s, or wrong values", got)
		}
		versions = append(versions, stat(t, view, "array.raw").Info().Version)
	}
	if versions[0] == versions[1] {
		t.Error("files with different values share a version")
	}
}

func TestSelectionNarrowsTheView(t *testing.T) {
	source := zarrtest.NewStore(zarrtest.Files(map[string]zarrtest.Array{"g/a": image(), "g/b": image(), "h/a": image(), "top": image()}))
	view := show(t, source, options(t, selection.Flags{Arrays: []string{"g/a*"}, Slices: []string{"x=2:6"}}, "npy"))
	window := image().Values(grid.Box{Start: []int64{0, 2}, Stop: []int64{5, 6}})
	got := storetest.Contents(t, view)
	if names(t, view) != "g/" || len(got) != 1 || !bytes.HasSuffix(got["g/a.npy"], window) || !bytes.Contains(got["g/a.npy"], []byte("(5, 4)")) {
		t.Errorf("shows %q", got)
	}
	for _, key := range []string{"h", "top.npy", "g/b.npy", "g/a.raw", "g/a"} {
		if _, err := store.Resolve(t.Context(), view, key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", key, err)
		}
	}
	if _, err := files.New(t.Context(), source, options(t, selection.Flags{}, "png")); err == nil || !strings.Contains(err.Error(), "npy, raw") {
		t.Errorf("got %v", err)
	}
}

func TestWhatCannotBeShownIsExplainedOnce(t *testing.T) {
	long := strings.Repeat("n", 253)
	stored := zarrtest.Files(map[string]zarrtest.Array{"a": image(), "a.npy/inner": image(), "fine": image(), "offline": image(), "bad/below": image(), long: image()})
	stored["codec/zarr.json"] = bytes.ReplaceAll(image().Metadata(), []byte(`"bytes"`), []byte(`"bytes"},{"name":"magic"`))
	stored["cut/zarr.json"], stored["bad/zarr.json"] = []byte("{"), []byte("{")
	stored["text/.zarray"] = []byte(`{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|O","order":"C","fill_value":null,"compressor":null,"filters":[{"id":"vlen-utf8"}]}`)
	source := zarrtest.NewStore(stored)
	source.Before = func(key string) error {
		if strings.HasPrefix(key, "offline/") {
			return errors.New("refused")
		}
		return nil
	}
	var log bytes.Buffer
	o := options(t, selection.Flags{}, "npy")
	o.Log = slog.New(slog.NewTextHandler(&log, nil))
	view := show(t, source, o)
	if got := names(t, view); got != "a.npy/ bad/ fine.npy offline/" {
		t.Errorf("lists %s", got)
	}
	description, err := store.Describe(t.Context(), view)
	testenv.Check(t, err)
	for _, want := range []string{"a directory has that name", "magic", "cut has no files", "offline cannot be read", "no fixed layout", "at most 255 bytes"} {
		if strings.Count(strings.Join(description.Notes, "\n"), want) != 1 || strings.Count(log.String(), want) != 1 {
			t.Errorf("%q is not once in\n%q\n%s", want, description.Notes, &log)
		}
	}
	if _, err := view.Lookup(t.Context(), "offline.npy"); err == nil || errors.Is(err, store.ErrNotFound) {
		t.Errorf("a failure became %v", err)
	}
	read(t, view, "a.npy/inner.npy")
	read(t, view, "bad/below.npy")
}

func TestListingAndHeadersReadNoChunk(t *testing.T) {
	huge := image()
	huge.Shape = []int64{1 << 20, 1 << 20}
	source := zarrtest.NewStore(map[string][]byte{"a/zarr.json": huge.Metadata()})
	source.Before = func(key string) error {
		if strings.HasPrefix(key, "a/c") {
			t.Errorf("read %s", key)
		}
		return nil
	}
	view := show(t, source, options(t, selection.Flags{}))
	if source.Requests.Load() != 0 {
		t.Error("opening the view read the source")
	}
	names(t, view)
	file := stat(t, view, "a.npy")
	testenv.Check(t, store.ReadFull(t.Context(), file, make([]byte, 4096), 0))
	if file.Info().Size != 4096+2<<40 || !file.(store.Streamer).PrefersStreaming() || stat(t, view, "a.json").(store.Streamer).PrefersStreaming() {
		t.Errorf("%+v, or the wrong file streams", file.Info())
	}
}

func TestTimeAndVersionMoveWithValuesAndMetadata(t *testing.T) {
	for _, budget := range []int64{1, 1 << 20} { // in the first, only the open file remembers anything
		synctest.Test(t, func(t *testing.T) {
			model, o := image(), options(t, selection.Flags{}, "raw")
			source := zarrtest.NewStore(model.Files("a"))
			o.Cache = cache.New(cache.Options{Size: budget, Dir: t.TempDir()})
			view := show(t, source, o)
			read(t, view, "a.raw")
			open := stat(t, view, "a.raw")
			_, err := store.ReadRange(t.Context(), open, store.Range{Length: 70})
			testenv.Check(t, err)
			first := open.Info()
			time.Sleep(ttl + 1)
			if stat(t, view, "a.raw").Info() != first {
				t.Error("the file changed by itself")
			}

			model.Seed = 1
			source.Write(t, model.Files("a"))
			time.Sleep(ttl + 1)
			second := stat(t, view, "a.raw").Info()
			if second.Version == first.Version || !second.ModTime.After(first.ModTime) || !bytes.Equal(read(t, view, "a.raw"), valuesOf(model)) {
				t.Errorf("after new values: %+v, before %+v", second, first)
			}

			model.Size = 4
			source.Write(t, model.Files("a"))
			time.Sleep(ttl + 1)
			if _, err := open.(store.Follower).Follow().ReadAt(t.Context(), make([]byte, 2), 0); !errors.Is(err, store.ErrChanged) {
				t.Errorf("reading the old file: %v", err)
			}
			third := stat(t, view, "a.raw").Info()
			if third.Version == second.Version || !third.ModTime.After(second.ModTime) || !bytes.Equal(read(t, view, "a.raw"), valuesOf(model)) {
				t.Errorf("after a new type: %+v", third)
			}
			time.Sleep(ttl)
		})
	}
}

func TestRemovedArrayDoesNotReadAsFill(t *testing.T) {
	stored, o := image().Files("a"), options(t, selection.Flags{})
	source := zarrtest.NewStore(stored)
	o.TTL = 0
	open := stat(t, show(t, source, o), "a.raw")
	for key := range stored {
		source.Write(t, map[string][]byte{key: nil})
	}
	if _, err := open.ReadAt(t.Context(), make([]byte, 2), 0); !errors.Is(err, store.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestGroupFileIsBuiltAgainWhenItsInputsChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		builds := 0
		firsts := filemap.GroupFile{Name: "firsts", Build: func(ctx context.Context, g filemap.Group) (*filemap.Map, error) {
			builds++
			members, err := g.Members(ctx)
			m := filemap.New()
			for _, member := range members {
				first := make([]byte, 2)
				err = errors.Join(err, member.Array.Read(ctx, first, grid.Whole([]int64{1, 1})))
				m.Append(filemap.Bytes(fmt.Appendf(nil, "%s=%x;", member.Name, first)))
			}
			return m, err
		}}
		a, b := image(), image()
		source := zarrtest.NewStore(a.Files("a"))
		view, err := files.NewWithFormats(t.Context(), source, options(t, selection.Flags{}), []filemap.Format{{Groups: []filemap.GroupFile{firsts}}})
		testenv.Check(t, err)
		if got := names(t, view); got != "firsts" || builds != 0 {
			t.Errorf("lists %s after %d builds", got, builds)
		}
		expect := func(wantBuilds int, want string) {
			time.Sleep(ttl + 1)
			if got := string(read(t, view, "firsts")); got != want || builds != wantBuilds {
				t.Errorf("%q after %d builds, want %q after %d", got, builds, want, wantBuilds)
			}
		}
		expect(1, fmt.Sprintf("a=%x;", valuesOf(a)[:2]))
		expect(1, fmt.Sprintf("a=%x;", valuesOf(a)[:2]))
		a.Seed = 1
		source.Write(t, a.Files("a"))
		expect(2, fmt.Sprintf("a=%x;", valuesOf(a)[:2]))
		source.Write(t, b.Files("b"))
		expect(3, fmt.Sprintf("a=%x;b=%x;", valuesOf(a)[:2], valuesOf(b)[:2]))
	})
}
