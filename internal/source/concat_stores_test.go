package source_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// along returns the files of a v2 array of bytes along one dimension, in chunks of two. A
// chunk of spaces is absent.
func along(path, dimension, values string) []string {
	pairs := []string{
		path + "/.zarray", fmt.Sprintf(`{"zarr_format":2,"shape":[%d],"chunks":[2],"dtype":"|u1","fill_value":32}`, len(values)),
		path + "/.zattrs", fmt.Sprintf(`{"_ARRAY_DIMENSIONS":[%q]}`, dimension),
	}
	for i := 0; i < len(values); i += 2 {
		if chunk := (values + " ")[i : i+2]; chunk != "  " {
			pairs = append(pairs, fmt.Sprint(path, "/", i/2), chunk)
		}
	}
	return pairs
}

// period returns the files of a group with the coordinate time, and the data v along it.
func period(name, times, values string) []string {
	return slices.Concat([]string{name + "/.zgroup", v2Group}, along(name+"/time", "time", times), along(name+"/v", "time", values))
}

func alongTime() source.Options {
	return source.Options{Concat: "time", Log: slog.New(slog.DiscardHandler)}
}

func joinIn(t *testing.T, pattern string, options source.Options) (store.Dir, error) {
	t.Helper()
	loaded, err := load(t, pattern, options)
	if err != nil {
		return nil, err
	}
	return loaded.Root, loaded.Check(t.Context())
}

func valuesAt(t *testing.T, root store.Dir, path string) (string, error) {
	budget := cache.New(cache.Options{Size: 8 << 20})
	defer budget.Close()
	array, err := engine.OpenPath(t.Context(), root, path, engine.Options{Cache: budget})
	if err != nil {
		return "", err
	}
	block, err := virtual.Read(t.Context(), array, grid.Whole(array.Shape()))
	return string(block.Bytes), err
}

func wantValues(t *testing.T, root store.Dir, path, want string) {
	t.Helper()
	if got, err := valuesAt(t, root, path); got != want || err != nil {
		t.Errorf("%s has %q and %v, want %q", path, got, err, want)
	}
}

func TestStoresAreFoundHoweverTheyAreNamed(t *testing.T) {
	folder := write(t, slices.Concat(
		period("run [1]/era/b.zarr", "12", "ab"), period("run [1]/era/.hidden.zarr", "12", "xx"), period("run [1]/era/年 2.zarr", "56", "ef"),
		[]string{"run [1]/era/a.zarr.zip", zipped(t, contents(period("a.zarr", "34", "cd")...)), "run [1]/era/notes.json", "{}"},
		[]string{"run [1]/l.yaml", "zarrfs: 1\nconcat: {dim: time, sources: [era/b.zarr, 'era/{a,年}*']}"},
	)...) + "/run [1]/"
	for _, pattern := range []string{"era", "era/", "era/*.z*", "*/*.z*", "**/*.z*"} {
		root, err := joinIn(t, folder+pattern, alongTime())
		testenv.Check(t, err)
		wantValues(t, root, "v", "abcdef")
	}
	loaded, err := load(t, folder+"l.yaml", source.Options{})
	testenv.Check(t, err)
	printed := testenv.Must(loaded.Layout.Format("", false))
	wantValues(t, open(t, filepath.Join(write(t, "printed.yaml", string(printed)), "printed.yaml"), source.Options{}), "v", "abcdef")
}

func TestChunksThatLineUpPassThrough(t *testing.T) {
	folder := write(t, slices.Concat(period("a", "1234", "ab  "), period("b", "567", "efg"))...)
	root := testenv.Must(joinIn(t, folder, alongTime()))
	all := storetest.Contents(t, root)
	storetest.Run(t, root, all)
	wantAbsent(t, root, "v/1", "v/4", "other")
	if file := testenv.Must(store.Stat(t.Context(), root, "v/2")); file.Info().Computed || string(all["v/2"]) != "ef" {
		t.Errorf("the chunk is %+v, with %q", file.Info(), all["v/2"])
	}
	if err := store.PutBytes(t.Context(), root, "v/1", store.Condition{}, []byte("cd")); !errors.Is(err, store.ErrReadOnly) {
		t.Errorf("writing gives %v", err)
	}
}

func TestStoresThatCannotBeJoinedAreNamed(t *testing.T) {
	first, second := period("a", "12", "ab"), period("b", "34", "cd")
	for want, pairs := range map[string][]string{
		`/b: its "time" overlaps that of`:         slices.Concat(first, period("b", "23", "cd")),
		`/b: it lacks the array "w", which`:       slices.Concat(first, along("a/w", "time", "ab"), second),
		`/a: it lacks the array "w", which`:       slices.Concat(first, second, along("b/w", "time", "ab")),
		`/b: "y" differs from that of`:            slices.Concat(first, along("a/y", "y", "12"), second, along("b/y", "y", "13")),
		`/b: "mask" differs from that of`:         slices.Concat(first, along("a/mask", "y", "12"), second, along("b/mask", "y", "13")),
		`/a: "v" has 3 elements along "time"`:     slices.Concat(period("a", "12", "abc"), second),
		`/b: it lacks the dimension "time"`:       slices.Concat(first, along("b/v", "y", "cd")),
		`/logs: it has no Zarr array`:             slices.Concat(first, []string{"logs/today", ""}),
		`/b: v: invalid metadata`:                 slices.Concat(first, second, []string{"b/v/.zarray", "{"}),
		`/b: its coordinate "time": all its`:      slices.Concat(first, period("b", "  ", "cd")),
		`is no Zarr store, and has none in it`:    {"notes.txt", ""},
		`"mask" differs from that of %s/a: its s`: slices.Concat(first, along("a/mask", "y", "12"), second, along("b/mask", "y", "123")),
	} {
		folder := write(t, pairs...)
		_, err := joinIn(t, folder, alongTime())
		testenv.WantFailure(t, err, strings.ReplaceAll(want, "%s", folder))
	}
}

func TestAGridThatDiffersIsNamedBeforeTheDataOnIt(t *testing.T) {
	for _, other := range []string{"13", "123"} {
		folder := write(t, slices.Concat(
			period("a", "12", "ab"), along("a/y", "y", "12"), along("a/mask", "y", "12"),
			period("b", "34", "cd"), along("b/y", "y", other), along("b/mask", "y", other),
		)...)
		_, err := joinIn(t, folder, alongTime())
		testenv.WantFailure(t, err, "put the sources on one grid")
		testenv.WantFailure(t, err, `"y" differs from that of`)
	}
}

func TestAMistypedDimensionIsPointedOut(t *testing.T) {
	_, err := joinIn(t, write(t, slices.Concat(period("a", "12", "ab"), period("b", "34", "cd"))...), source.Options{Concat: "Time"})
	testenv.WantFailure(t, err, `"Time" is taken for a new dimension, since the sources have only ["time"]`)
}

func TestSourcesAreMendedAndCutInline(t *testing.T) {
	folder := write(t, slices.Concat(period("a", "1234", "abcd"), period("b", "34", "CD"),
		[]string{"b/v/.zattrs", `{"_ARRAY_DIMENSIONS":["time"],"units":"m"}`})...)
	// The times are the codes of the digits, from 49.
	const sources = `[{base: a, select: "time=:50"}, {base: b, attrs: {v: {units: null}}, select: "time=51"}, {base: a, select: "time=52"}]`
	for _, text := range []string{"concat: {dim: time, sources: %s}", "arrays: {v: {concat: {dim: time, array: v, sources: %s}}}"} {
		file := filepath.Join(folder, "l.yaml")
		testenv.Check(t, os.WriteFile(file, fmt.Appendf(nil, "zarrfs: 1\n"+text, sources), 0o600))
		loaded := testenv.Must(load(t, file, source.Options{}))
		wantValues(t, loaded.Root, "v", "abCd")
		printed := testenv.Must(loaded.Layout.Format("", true))
		wantValues(t, open(t, filepath.Join(write(t, "printed.json", string(printed)), "printed.json"), source.Options{}), "v", "abCd")
	}
}

func TestEachGroupMayHaveItsOwnCoordinate(t *testing.T) {
	groups := func(name, days, hours string) []string {
		return slices.Concat([]string{name + "/.zgroup", v2Group}, period(name+"/d", days, days), period(name+"/h", hours, hours))
	}
	root, err := joinIn(t, write(t, slices.Concat(groups("a", "", "56"), groups("b", "1", "12"), groups("c", "2", "34"), groups("d", "", ""))...), alongTime())
	testenv.Check(t, err)
	wantValues(t, root, "d/v", "12")
	wantValues(t, root, "h/v", "123456")

	_, err = joinIn(t, write(t, slices.Concat(groups("a", "1", "12"), groups("b", "2", "23"))...), alongTime())
	testenv.WantFailure(t, err, `/b: its "h/time" overlaps that of`)
	_, err = joinIn(t, write(t, slices.Concat(groups("a", "1", ""), groups("b", "", "2"))...), alongTime())
	testenv.WantFailure(t, err, "no telling where")
}

func TestChoosingArraysLeavesOutThoseThatSomeLack(t *testing.T) {
	options := alongTime()
	options.ConcatArrays = []string{"v"}
	root, err := joinIn(t, write(t, slices.Concat(period("a", "34", "cd"), along("a/w", "time", "ab"), period("b", "12", "ab"))...), options)
	testenv.Check(t, err)
	wantValues(t, root, "v", "abcd")
	wantValues(t, root, "time", "1234")
	wantAbsent(t, root, "w")
}

func TestManyStoresAreOpenedWithoutTheirData(t *testing.T) {
	const count = 40
	var pairs []string
	for i := range count {
		name, mask := fmt.Sprint("era/", i), "abcd"
		if i == 30 {
			mask = "abce"
		}
		pairs = slices.Concat(pairs, period(name, string(rune('0'+i)), "x"), along(name+"/y", "y", "1234"), along(name+"/mask", "y", mask))
	}
	bucket, options := memory.New(contents(pairs...)), alongTime()
	options.TTL = time.Hour
	options.Remote = func(ctx context.Context, url string) (store.Node, error) {
		return store.Resolve(ctx, withoutData{bucket, ""}, strings.Trim(strings.TrimPrefix(url, "s3://bucket"), "/"))
	}
	root, err := joinIn(t, "s3://bucket/era/*", options)
	testenv.Check(t, err)
	wantValues(t, root, "y", "1234")

	// Data without the dimension is compared when it is read.
	root = testenv.Must(joinIn(t, write(t, pairs...)+"/era", alongTime()))
	if _, chunk, err := store.ReadFile(t.Context(), root, "mask/0", 10); err != nil || string(chunk) != "ab" {
		t.Errorf("the chunk that all share has %q and %v", chunk, err)
	}
	_, _, err = store.ReadFile(t.Context(), root, "mask/1", 10)
	testenv.WantFailure(t, err, `/30: "mask" differs`, "at [3]")
}

func TestEachKindOfChangeToAStoreIsNoticed(t *testing.T) {
	for want, changed := range map[string][]string{
		`"y" differs`:          {"era/2/y/0", "19"},
		`"time" overlaps`:      {"era/2/time/0", "bd"},
		`lacks the array "w"`:  along("era/2/w", "time", "12"),
		`lacks the array "in"`: along("era/2/in", "time", "12"),
		"invalid metadata":     {"era/2/v/.zattrs", "{"},
	} {
		// A budget this small keeps no metadata from one inspection to the next.
		for _, size := range []int64{256 << 10, 64 << 20} {
			options := alongTime()
			options.Cache = cache.New(cache.Options{Size: size})
			dir := write(t, slices.Concat(period("era/1", "ab", "12"), period("era/2", "cd", "34"),
				along("era/1/y", "y", "12"), along("era/2/y", "y", "12"), []string{"era/2/in/notes", ""})...)
			loaded := testenv.Must(load(t, dir+"/era", options))
			testenv.Check(t, loaded.Check(t.Context()))
			wantValues(t, loaded.Root, "v", "1234")
			for key, content := range contents(changed...) {
				testenv.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, key)), 0o755))
				testenv.Check(t, os.WriteFile(filepath.Join(dir, key), content, 0o644))
			}
			testenv.WantFailure(t, loaded.Check(t.Context()), want)
		}
	}
}

// withoutData fails for the chunks of v and mask.
type withoutData struct {
	store.Dir
	name string
}

func (d withoutData) Lookup(ctx context.Context, name string) (store.Node, error) {
	if (d.name == "v" || d.name == "mask") && !strings.HasPrefix(name, ".") && name != "zarr.json" {
		return nil, errors.New("a chunk of data was asked for")
	}
	node, err := d.Dir.Lookup(ctx, name)
	if dir, isDir := node.(store.Dir); isDir {
		return withoutData{dir, name}, nil
	}
	return node, err
}

func TestAnOpenFileSurvivesOnlyGrowthAtTheEnd(t *testing.T) {
	for name, c := range map[string]struct {
		change []string
		want   string
		moved  bool
	}{
		"the last grows":         {period("c", "567", "cde"), "abcde", false},
		"a later one appears":    {period("0", "89", "ef"), "abcdef", false},
		"an earlier one grows":   {period("b", "234", "abx"), "abxcd", true},
		"an earlier one appears": {period("d", "01", "yz"), "yzabcd", true},
	} {
		t.Run(name, func(t *testing.T) {
			folder := write(t, slices.Concat(period("b", "23", "ab"), period("c", "56", "cd"))...)
			budget := cache.New(cache.Options{Size: 8 << 20})
			defer budget.Close()
			view := testenv.Must(files.New(t.Context(), testenv.Must(joinIn(t, folder, alongTime())), files.Options{Cache: budget}))
			before, raw, err := store.ReadFile(t.Context(), view, "v.raw", 100)
			if err != nil || string(raw) != "abcd" {
				t.Fatalf("got %q and %v", raw, err)
			}
			testenv.WriteFiles(t, folder, contents(c.change...))
			err = store.ReadFull(t.Context(), before.(store.Follower).Follow(), raw, 0)
			if c.moved && !errors.Is(err, store.ErrChanged) || !c.moved && (err != nil || string(raw) != "abcd") {
				t.Errorf("the open file has %q and %v", raw, err)
			}
			if _, raw, err := store.ReadFile(t.Context(), view, "v.raw", 100); err != nil || !bytes.Equal(raw, []byte(c.want)) {
				t.Errorf("a new file has %q and %v", raw, err)
			}
		})
	}
}

func TestAStoreThatIsBeingWrittenWaitsAndOneThatBreaksFails(t *testing.T) {
	folder := write(t, period("a", "12", "ab")...)
	root := testenv.Must(joinIn(t, folder, alongTime()))
	for _, step := range [][]string{{"b/.zarrfs/lock", ""}, {"b/.zgroup", v2Group}, along("b/time", "time", "34")} {
		testenv.WriteFiles(t, folder, contents(step...))
		wantValues(t, root, "v", "ab")
	}
	testenv.WriteFiles(t, folder, contents(along("b/v", "time", "cd")...))
	wantValues(t, root, "v", "abcd")

	testenv.Check(t, os.RemoveAll(filepath.Join(folder, "b/v")))
	for _, key := range []string{"v/0", "v/1", "v/.zarray", ".zmetadata"} {
		_, _, err := store.ReadFile(t.Context(), root, key, 1<<20)
		testenv.WantFailure(t, err, `it lacks the array "v"`)
	}
	testenv.Check(t, os.RemoveAll(filepath.Join(folder, "b")))
	wantValues(t, root, "v", "ab")
}

func TestASingleValueIsRepeatedWhereOtherSourcesHaveOneForEachStep(t *testing.T) {
	single := func(name, value string) []string {
		return []string{
			name + "/label/.zarray", `{"zarr_format":2,"shape":[],"chunks":[],"dtype":"|u1","fill_value":32}`,
			name + "/label/.zattrs", `{"_ARRAY_DIMENSIONS":[]}`, name + "/label/0", value,
		}
	}
	periods := slices.Concat(period("a", "12", "ab"), period("b", "345", "cde"), period("c", "6", "f"))
	for want, labels := range map[string][]string{
		"xxpqry": slices.Concat(single("a", "x"), along("b/label", "time", "pqr"), single("c", "y")),
		"pqxxxr": slices.Concat(along("a/label", "time", "pq"), single("b", "x"), along("c/label", "time", "r")),
	} {
		root, err := joinIn(t, write(t, slices.Concat(periods, labels)...), alongTime())
		testenv.Check(t, err)
		wantValues(t, root, "label", want)
	}
}
