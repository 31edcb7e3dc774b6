package source_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const splitLayout = "zarrfs: 1\nbase: base\narray_shards:\n  v: {dims: 1, path: 'shards/{index}.zarr'}\n"

func TestArchivesInAFolder(t *testing.T) {
	archive := zipped(t, contents("k", "v"))
	root := write(t, "x.zarr.zip", archive, "no extension", "#!/bin/sh\n"+archive)
	storetest.Run(t, open(t, root, source.Options{}), contents("x.zarr.zip", archive, "no extension", "#!/bin/sh\n"+archive))
	storetest.RunKnownKeys(t, open(t, root+"/", source.Options{OpenArchives: true}), contents("x.zarr/k", "v"))
	storetest.Run(t, open(t, root+"/no extension", source.Options{}), contents("k", "v"))
}

func TestRefusals(t *testing.T) {
	document, array := arrayDocument("zarr2", ".", "4")
	files := []string{
		"self.yaml", "zarrfs: 1\nbase: ./self.yaml", "a.yaml", "zarrfs: 1\nmounts: {b: sub/b}", "sub/b", "zarrfs: 1\nmounts: {a: ../a.yaml}",
		"outer.yaml", "zarrfs: 1\nmounts: {m: typo.yaml}", "typo.yaml", "zarrfs: 1\nbsae: x", "nobase.yaml", "zarrfs: 1\nbase: absent",
		"base/v/" + document, array, "rank.yaml", strings.Replace(splitLayout, "1,", "2,", 1), "path.yaml", strings.Replace(splitLayout, "v:", "w:", 1),
		"cut", "PK\x03\x04", "picture.png", "\x89PNG\x00\x00", "a.nc", "GRIB\x00\x00", "b.nc", "", "c.nc", "text", "d.dat", "\x00\x01",
		"e.csv", "a,b\n1,2\n",
	}
	for i := range 20 {
		files = append(files, fmt.Sprintf("deep%d.yaml", i), fmt.Sprintf("zarrfs: 1\nbase: deep%d.yaml", i+1))
	}
	root := write(t, files...)
	for name, want := range map[string]string{
		"self.yaml": "line 2: base: a layout cannot contain itself", "a.yaml": "sub/b -> " + root + "/a.yaml",
		"outer.yaml": "typo.yaml, line 2: bsae: unknown key", "nobase.yaml": "line 2: base: cannot open this part",
		"rank.yaml": "line 4: array_shards.v: dims is 2, but the array has only 1", "path.yaml": "line 4: array_shards.w: the base store has no array",
		"deep0.yaml": "nested more than 16 deep", "absent": "does not exist", "cut": "cut short", "picture.png": "is a PNG",
		"base/v/" + document: "give the directory that holds it",
		"a.nc":               "is a GRIB file", "b.nc": "is empty", "c.nc": "no known format", "d.dat": "no known format", "e.csv": "zarrfs reads Zarr stores",
	} {
		_, err := load(t, filepath.Join(root, name), source.Options{})
		testenv.WantFailure(t, err, want)
	}
	_, err := load(t, root, source.Options{Attach: []string{"a=" + root + "/absent"}})
	testenv.WantFailure(t, err, "--attach a", "does not exist")
	_, err = load(t, "s3://bucket/x", source.Options{})
	testenv.WantFailure(t, err, "URLs cannot be read")
}

func TestLayoutNamedManyTimesIsReadOnce(t *testing.T) {
	files := []string{"12.yaml", "zarrfs: 1\nbase: store", "store/k", "v"}
	for i := range 12 { // 8^12 paths
		text := "zarrfs: 1\nmounts:\n"
		for name := range 8 {
			text += fmt.Sprintf("  m%d: %d.yaml\n", name, i+1)
		}
		files = append(files, fmt.Sprintf("%d.yaml", i), text)
	}
	testenv.Check(t, statError(t, open(t, write(t, files...)+"/0.yaml", source.Options{}), strings.Repeat("m5/", 12)+"k"))
}

func TestGoneIsNotAbsent(t *testing.T) {
	for _, separator := range []string{".", "/"} {
		document, array := arrayDocument("zarr2", separator, "9", "9")
		chunk := func(index string) string { return "v/" + index + separator + "0" }
		root := write(t, "l.yaml", splitLayout+"mounts: {m: m.zarr, z: z.zip, never: never.zarr}", "base/v/"+document, array,
			"m.zarr/k", "v", "z.zip", zipped(t, contents("k", "v")), "shards/1.zarr/0", "v", "shards/2.zarr", "PK damaged")
		testenv.Check(t, os.Symlink("offline", root+"/shards/3.zarr"))
		dir := open(t, root+"/l.yaml", source.Options{})
		storetest.RunKnownKeys(t, dir, contents("m/k", "v", "z/k", "v", chunk("1"), "v"))
		wantAbsent(t, dir, chunk("4"), "m/absent")
		testenv.WantFailure(t, statError(t, dir, "never/k"), "line 5: mounts.never")
		testenv.WantFailure(t, statError(t, dir, chunk("2")), "2.zarr")
		testenv.WantFailure(t, statError(t, dir, chunk("3")), "broken symbolic link")
		testenv.WantFailure(t, walkError(t, store.Sub(dir, "v")), "shards/")

		for name, key := range map[string]string{"m.zarr": "m/absent", "z.zip": "z/absent", "shards": chunk("4")} {
			testenv.Check(t, os.Rename(filepath.Join(root, name), root+"/away"))
			_, err := store.Resolve(t.Context(), dir, key)
			testenv.WantFailure(t, err, name)
			testenv.WantFailure(t, statError(t, dir, key), name)
			testenv.WantFailure(t, walkError(t, store.Sub(dir, key[:1])), name)
			testenv.Check(t, os.Rename(root+"/away", filepath.Join(root, name)))
			wantAbsent(t, dir, key)
		}
	}
}

func TestWritingMakesShardStores(t *testing.T) {
	document, array := arrayDocument("default", "/", "99", "9")
	rootArray := strings.Replace(splitLayout, "v:", "/:", 1)
	bucket := memory.New(contents("l.yaml", rootArray, "base/"+document, array, "shards/README", ""))
	dir := open(t, "s3://bucket/l.yaml", source.Options{TTL: time.Hour, Remote: func(ctx context.Context, url string) (store.Node, error) {
		return store.Resolve(ctx, bucket, strings.Trim(strings.TrimPrefix(url, "s3://bucket"), "/"))
	}})
	wantAbsent(t, dir, "c/12/3")
	testenv.Check(t, store.PutBytes(t.Context(), dir, "c/12/3", store.Condition{Absent: true}, []byte("new")))
	storetest.Run(t, dir, contents(document, array, "c/12/3", "new"))
	own := storetest.Contents(t, bucket)["shards/12.zarr/zarr.json"]
	if node, err := meta.ParseV3(own); err != nil || len(node.Array.Shape) != 1 || node.Array.Keys.Format([]int64{3}) != "3" {
		t.Errorf("the split store's own metadata: %v\n%s", err, own)
	}
	storetest.Run(t, store.Sub(bucket, "shards"), contents("README", "", "12.zarr/3", "new", "12.zarr/zarr.json", string(own)))
}

func TestDirectoriesAboveMounts(t *testing.T) {
	const listing = `, "consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": {}}}`
	consolidated := strings.TrimSuffix(v3Group, "}\n") + listing
	part := write(t, "k", "v")
	for name, c := range map[string]struct{ base, want []string }{
		"v2":        {[]string{".zgroup", "2", ".zmetadata", "stale"}, []string{".zgroup", "2", "a/.zgroup", v2Group, "a/b/.zgroup", v2Group}},
		"v3":        {[]string{"zarr.json", "3", "a/b/zarr.json", "own"}, []string{"zarr.json", "3", "a/zarr.json", v3Group, "a/b/zarr.json", "own"}},
		"no group":  {[]string{"x/zarr.json", consolidated}, []string{"x/zarr.json", consolidated}},
		"in folder": {[]string{"a/.zgroup", "2"}, []string{"a/.zgroup", "2", "a/b/.zgroup", v2Group}},
	} {
		t.Run(name, func(t *testing.T) {
			dir := open(t, write(t, c.base...), source.Options{Attach: []string{"a/b/c=" + part}})
			storetest.Run(t, dir, contents(append(c.want, "a/b/c/k", "v")...))
		})
	}
	dir := open(t, write(t, "zarr.json", consolidated), source.Options{Attach: []string{"a=" + part}})
	if text := string(storetest.Contents(t, dir)["zarr.json"]); strings.Contains(text, "consolidated") || !strings.Contains(text, `"group"`) {
		t.Errorf("zarr.json is %s", text)
	}
	wantNote(t, dir, "", "consolidated metadata")

	root := write(t, "l.yaml", "zarrfs: 1\nmounts: {a/b: p}", "p/zarr.json", "3")
	storetest.Run(t, open(t, root+"/l.yaml", source.Options{}), contents("zarr.json", v3Group, "a/zarr.json", v3Group, "a/b/zarr.json", "3"))
}

func TestShardedStoreKeepsItsOwnConsolidatedMetadata(t *testing.T) {
	const config = `{"name": "ShardedStore", "config": {"args": [{"name": "DirectoryStore", "config": {"args": ["base"]}}],
		"kwargs": {"shards": {"m": {"name": "DirectoryStore", "config": {"args": ["part"]}}}}}}`
	for listed, kept := range map[string]bool{"m/.zgroup": true, ".zgroup": false} {
		zmetadata := `{"zarr_consolidated_format": 1, "metadata": {"` + listed + `": {"zarr_format": 2}}}`
		dir := open(t, write(t, "s.json", config, "base/.zmetadata", zmetadata, "part/k", "v")+"/s.json", source.Options{})
		if got := string(storetest.Contents(t, dir)[".zmetadata"]); (got == zmetadata) != kept {
			t.Errorf("with %s listed, .zmetadata is %q", listed, got)
		}
	}
}

func TestLocalRoots(t *testing.T) {
	document, array := arrayDocument("zarr2", ".", "4")
	root := write(t, "l.yaml", splitLayout+"mounts: {n: sub/n.yaml}", "base/v/"+document, array, "sub/n.yaml", "zarrfs: 1\nmounts: {z: z.zip, r: 's3://b/x'}")
	loaded, err := load(t, root+"/l.yaml", source.Options{})
	testenv.Check(t, err)
	if want := []string{root + "/base", root + "/shards", root + "/sub/z.zip"}; !slices.Equal(loaded.LocalRoots, want) || !loaded.Remote {
		t.Errorf("got %q and remote %t, want %q", loaded.LocalRoots, loaded.Remote, want)
	}
}

func TestManyPartsNeedFewDescriptors(t *testing.T) {
	const count = 1500
	document, array := arrayDocument("zarr2", ".", "100000", "1")
	archive := zipped(t, contents("0", "v"))
	files := []string{"l.yaml", strings.Replace(splitLayout, ".zarr", ".zip", 1), "base/v/" + document, array}
	for i := range count {
		files = append(files, fmt.Sprintf("shards/%d.zip", i), archive)
	}
	dir := open(t, write(t, files...)+"/l.yaml", source.Options{TTL: time.Hour})
	before, err := os.ReadDir("/dev/fd")
	testenv.Check(t, err)
	read := len(storetest.Contents(t, dir))
	after, err := os.ReadDir("/dev/fd")
	if err != nil || read != count+1 || len(after)-len(before) > 200 {
		t.Errorf("reading %d keys left %d more descriptors open; %v", read, len(after)-len(before), err)
	}
}
