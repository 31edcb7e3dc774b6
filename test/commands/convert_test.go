//go:build integration

package commands_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// series has a chunk for each step in time.
func series() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{48, 100, 100}, Chunks: []int64{1, 100, 100}, Size: 2, Compressor: "zstd", Absent: 0.1, Dimensions: []string{"t", "y", "x"}}
}

func convertSource(t *testing.T) (source, dest string) {
	return testenv.WriteFiles(t, t.TempDir(), series().Files("a")), filepath.Join(t.TempDir(), "out.zarr")
}

func TestConvertGuardsSourceAndDest(t *testing.T) {
	t.Parallel()
	source, dest := convertSource(t)
	before := e2e.ReadTree(t, source)
	e2e.WantText(t, e2e.Run(t, "convert", source, dest, "--dry-run", "--shards", "12"), "12,100,100", "moved", "objects  4,", "960000", "memory")
	e2e.WantText(t, e2e.Run(t, "convert", source, dest, "--dry-run", "--chunks", "-1,2,2", "--cache-size", "256K"), "temporary")
	for _, flags := range []string{"--codec lzma", "--codec gzip:12", "--format 2 --shards 4", "--no-shards --shard-size 1M", "--part 2/2", "--start --finish", "--chunks 0"} {
		e2e.WantExit(t, e2e.Try(t, append([]string{"convert", source, dest}, strings.Fields(flags)...)...), 2)
	}
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--shards", "2,150"), 1, "not a multiple")
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--part", "0/2"), 1, "--start")
	if _, err := os.Stat(dest); err == nil {
		t.Error("DEST was made")
	}
	e2e.Run(t, "convert", source, dest)
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest), 1, "--overwrite")
	e2e.Run(t, "convert", source, dest, "--resume")
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--resume", "--codec", "gzip"), 1, "zarr.json differs", "--overwrite")
	testenv.Check(t, os.Remove(dest+"/a/c/0/0/0"))
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--resume"), 1, "a/c/0/0/0", "--overwrite")
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest+".zip"), 1, "zarrfs copy")
	e2e.Run(t, "convert", source, dest, "--overwrite", "--format", "2")
	if _, stale := e2e.ReadTree(t, dest)["zarr.json"]; stale {
		t.Error("the replaced store shows through")
	}
	for _, inside := range []string{source, source + "/a/new", filepath.Dir(source)} {
		e2e.WantExit(t, e2e.Try(t, "convert", source, inside, "--overwrite"), 1, "overlaps")
	}
	if !maps.EqualFunc(before, e2e.ReadTree(t, source), bytes.Equal) {
		t.Error("the source has changed")
	}
}

func TestConvertInParts(t *testing.T) {
	t.Parallel()
	source, dest := convertSource(t)
	other, whole := convertSource(t)
	layout := []string{"--chunks", "-1,5,5", "--shards", "48,20,50"}
	step := func(args ...string) e2e.Result {
		return e2e.Try(t, append([]string{"convert", source, dest}, args...)...)
	}
	e2e.Run(t, append([]string{"convert", source, whole}, layout...)...)
	e2e.WantExit(t, step(append(layout, "--start")...), 0)
	e2e.WantExit(t, step("--finish"), 1, "no part is done")
	e2e.WantExit(t, step("--part", "0/3", "--chunks", "1"), 1, "--chunks", "in the plan")
	e2e.WantExit(t, e2e.Try(t, "convert", other, dest, "--part", "0/3"), 1, "another source")
	e2e.WantExit(t, step("--part", "2/3", "--cache-size", "256K", "--verify"), 0)
	e2e.WantExit(t, step(append(layout, "--part", "0/3", "--overwrite")...), 0)
	e2e.WantExit(t, step("--part", "1/2"), 0)
	e2e.WantExit(t, step("--finish"), 1, "1/3")
	e2e.WantExit(t, e2e.Try(t, "check", dest), 1)

	metadata := e2e.ReadFile(t, source, "a/zarr.json")
	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": bytes.Replace(metadata, []byte(`"t"`), []byte(`"time"`), 1)})
	e2e.WantExit(t, step("--part", "1/3"), 1, "has changed")
	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": metadata})
	plan := e2e.ReadFile(t, dest, ".zarrfs/run/plan.json")
	testenv.WriteFiles(t, dest, map[string]string{".zarrfs/run/plan.json": `{"zarrfs_plan": 2}`})
	e2e.WantExit(t, step("--part", "1/3"), 1, "newer zarrfs")
	testenv.WriteFiles(t, dest, map[string][]byte{".zarrfs/run/plan.json": plan})

	twins := []*exec.Cmd{e2e.Zarrfs(t, "convert", source, dest, "--part", "1/3"), e2e.Zarrfs(t, "convert", source, dest, "--part", "1/3")}
	for _, twin := range twins {
		testenv.Check(t, twin.Start())
	}
	for _, twin := range twins {
		testenv.Check(t, twin.Wait())
	}
	e2e.WantExit(t, step("--finish", "--verify"), 0)
	if !maps.EqualFunc(e2e.ReadTree(t, whole), e2e.ReadTree(t, dest), bytes.Equal) {
		t.Error("the parts make another store than one run does")
	}
	wantModel(t, series(), dest+"/a")
}

func TestConvertIsNotFinishedAfterAFailedVerification(t *testing.T) {
	t.Parallel()
	source, dest := convertSource(t)
	e2e.Run(t, "convert", source, dest, "--start")
	e2e.Run(t, "convert", source, dest, "--part", "0/1")
	testenv.Check(t, os.RemoveAll(filepath.Join(dest, "a/c")))
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--finish", "--verify"), 1, "stays unfinished")
	e2e.WantExit(t, e2e.Try(t, "convert", source, dest, "--finish"), 1, "stays unfinished")
	e2e.Run(t, "convert", source, dest, "--part", "0/1")
	e2e.Run(t, "convert", source, dest, "--finish")
	wantModel(t, series(), dest+"/a")
}

// storedObjects returns the inode of each shard or chunk.
func storedObjects(dest string) map[string]uint64 {
	inodes := map[string]uint64{}
	_ = filepath.WalkDir(dest+"/a/c", func(path string, entry fs.DirEntry, err error) error {
		if info, statErr := os.Stat(path); err == nil && statErr == nil && !entry.IsDir() {
			inodes[path] = info.Sys().(*syscall.Stat_t).Ino
		}
		return nil
	})
	return inodes
}

// ZARRFS_KILLS says how many runs to kill for each layout.
func TestConvertResumesAfterKills(t *testing.T) {
	kills, err := strconv.Atoi(os.Getenv("ZARRFS_KILLS"))
	if err != nil {
		kills = 3
	}
	source, _ := convertSource(t)
	random, interrupted := rand.New(rand.NewPCG(8, 3)), 0
	var results []string
	for _, layout := range []string{"--shards 1", "--chunks 4,20,20 --no-shards --codec gzip:9", "--chunks -1,2,2 --shards 48,10,10 --cache-size 256K"} {
		dest := filepath.Join(t.TempDir(), "out.zarr")
		args := append([]string{"convert", source, dest, "--resume"}, strings.Fields(layout)...)
		for range kills {
			before := storedObjects(dest)
			command, goal, ended := e2e.Zarrfs(t, args...), len(before)+random.IntN(8), make(chan error, 1)
			testenv.Check(t, command.Start())
			go func() { ended <- command.Wait() }()
			for len(ended) == 0 && len(storedObjects(dest)) <= goal {
				time.Sleep(200 * time.Microsecond)
			}
			_ = command.Process.Kill() // it may have ended
			<-ended
			after := storedObjects(dest)
			for path, inode := range before {
				if after[path] != inode {
					t.Fatalf("%s: %s was written again", layout, path)
				}
			}
			if _, err := os.Stat(dest + "/zarr.json"); err == nil {
				results = append(results, filepath.Join(t.TempDir(), "early")+"/a") // it claims to be whole
				testenv.Check(t, os.Rename(dest, filepath.Dir(results[len(results)-1])))
				continue
			}
			interrupted++
			e2e.WantExit(t, e2e.Try(t, slices.Delete(slices.Clone(args), 3, 4)...), 1, "--resume")
			e2e.WantExit(t, e2e.Try(t, append(args, "--slice", "y=1:")...), 1, "--slice")
		}
		e2e.Run(t, append(args, "--verify")...)
		results = append(results, dest+"/a")
	}
	if interrupted == 0 {
		t.Error("no run was interrupted")
	}
	wantModel(t, series(), results...)
}

func TestConvertToAndFromBuckets(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": e2e.MinIO, "gcs": servers.FakeGCS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			cloud := e2e.WithEndpoint(t, server.URL)
			source, dest := convertSource(t)
			moved, turned := server.Root+"/moved.zarr", server.Root+"/turned.zarr"
			e2e.Run(cloud, "convert", source, moved, "--shards", "5", "--verify")
			e2e.WantExit(t, e2e.Try(cloud, "convert", source, moved), 1, "--overwrite")
			e2e.Run(cloud, "convert", moved, turned, "--start", "--chunks", "-1,10,10", "--shard-size", "200K", "--index-location", "start")
			for part := range 3 {
				e2e.WantExit(t, e2e.Try(cloud, "convert", moved, turned, "--finish"), 1, "part")
				e2e.Run(cloud, "convert", moved, turned, "--part", fmt.Sprintf("%d/3", 2-part), "--resume")
			}
			e2e.Run(cloud, "convert", moved, turned, "--finish")
			e2e.Run(cloud, "convert", turned, dest, "--format", "2")
			wantModel(t, series(), dest+"/a")
		})
	}
}

func TestConvertMovesMapsAndImagesWithASlice(t *testing.T) {
	t.Parallel()
	dest := filepath.Join(t.TempDir(), "image.zarr")
	e2e.Run(t, "convert", testenv.CaseSource(t, "ome-ngff-0.4"), dest, "--slice", "x=2:")
	e2e.WantText(t, string(e2e.ReadFile(t, dest, "zarr.json")), `"ome"`, `"0.5"`, `"translation"`)

	source, origin := testenv.CaseSource(t, "gdal-georeferenced"), regexp.MustCompile(`Upper Right +\(.*?\)`)
	e2e.Run(t, "convert", source, dest, "--overwrite", "--format", "2", "--slice", "X=3:")
	before, after := e2e.Tool(t, "gdalinfo", source), e2e.Tool(t, "gdalinfo", dest)
	if corner := origin.FindString(before); corner == "" || corner != origin.FindString(after) {
		t.Errorf("the corner that was not cut has moved:\n%s\n%s", before, after)
	}
}

func TestConvertWritesNothingOutsideDest(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, path := range []string{"a", "../up", "a/../../../higher", top + "/absolute", `..\back`} {
		for key, data := range (zarrtest.Array{Shape: []int64{2}, Chunks: []int64{2}, Size: 1}).Files("") {
			entry, err := writer.Create(path + "/" + key)
			testenv.Check(t, err)
			_, err = entry.Write(data)
			testenv.Check(t, err)
		}
	}
	testenv.Check(t, writer.Close())
	testenv.WriteFiles(t, top, map[string][]byte{"source.zip": archive.Bytes()})
	e2e.Run(t, "convert", top+"/source.zip", top+"/deep/down/out.zarr")
	for key := range e2e.ReadTree(t, top) {
		if key != "source.zip" && !strings.HasPrefix(key, "deep/down/out.zarr/") {
			t.Errorf("%s was written", key)
		}
	}
}
