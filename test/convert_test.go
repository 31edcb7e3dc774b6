//go:build integration

package test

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
)

// series has a chunk for each step in time.
func series() zarrtest.Array {
	return zarrtest.Array{Shape: []int64{48, 100, 100}, Chunks: []int64{1, 100, 100}, Size: 2, Compressor: "zstd", Absent: 0.1, Dimensions: []string{"t", "y", "x"}}
}

func convertSource(t *testing.T) (source, dest string) {
	return testenv.WriteFiles(t, t.TempDir(), series().Files("a")), filepath.Join(t.TempDir(), "out.zarr")
}

func TestConvertGuardsSourceAndDest(t *testing.T) {
	source, dest := convertSource(t)
	before := readTree(t, source)
	wantText(t, zarrfs(t, "convert", source, dest, "--dry-run", "--shards", "12"), "12,100,100", "moved", "objects  4,", "960000", "memory")
	wantText(t, zarrfs(t, "convert", source, dest, "--dry-run", "--chunks", "-1,2,2", "--cache-size", "256K"), "temporary")
	for _, flags := range []string{"--codec lzma", "--codec gzip:12", "--format 2 --shards 4", "--no-shards --shard-size 1M", "--part 2/2", "--start --finish", "--chunks 0"} {
		wantFailure(t, tryZarrfs(t, append([]string{"convert", source, dest}, strings.Fields(flags)...)...), 2)
	}
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--shards", "2,150"), 1, "not a multiple")
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--part", "0/2"), 1, "--start")
	if _, err := os.Stat(dest); err == nil {
		t.Error("DEST was made")
	}
	zarrfs(t, "convert", source, dest)
	wantFailure(t, tryZarrfs(t, "convert", source, dest), 1, "--overwrite")
	zarrfs(t, "convert", source, dest, "--resume")
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--resume", "--codec", "gzip"), 1, "zarr.json differs", "--overwrite")
	testenv.Check(t, os.Remove(dest+"/a/c/0/0/0"))
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--resume"), 1, "a/c/0/0/0", "--overwrite")
	wantFailure(t, tryZarrfs(t, "convert", source, dest+".zip"), 1, "zarrfs copy")
	zarrfs(t, "convert", source, dest, "--overwrite", "--format", "2")
	if _, stale := readTree(t, dest)["zarr.json"]; stale {
		t.Error("the replaced store shows through")
	}
	for _, inside := range []string{source, source + "/a/new", filepath.Dir(source)} {
		wantFailure(t, tryZarrfs(t, "convert", source, inside, "--overwrite"), 1, "overlaps")
	}
	if !maps.EqualFunc(before, readTree(t, source), bytes.Equal) {
		t.Error("the source has changed")
	}
}

func TestConvertInParts(t *testing.T) {
	source, dest := convertSource(t)
	other, whole := convertSource(t)
	layout := []string{"--chunks", "-1,5,5", "--shards", "48,20,50"}
	step := func(args ...string) result {
		return tryZarrfs(t, append([]string{"convert", source, dest}, args...)...)
	}
	zarrfs(t, append([]string{"convert", source, whole}, layout...)...)
	wantFailure(t, step(append(layout, "--start")...), 0)
	wantFailure(t, step("--finish"), 1, "no part is done")
	wantFailure(t, step("--part", "0/3", "--chunks", "1"), 1, "--chunks", "in the plan")
	wantFailure(t, tryZarrfs(t, "convert", other, dest, "--part", "0/3"), 1, "another source")
	wantFailure(t, step("--part", "2/3", "--cache-size", "256K", "--verify"), 0)
	wantFailure(t, step(append(layout, "--part", "0/3", "--overwrite")...), 0)
	wantFailure(t, step("--part", "1/2"), 0)
	wantFailure(t, step("--finish"), 1, "1/3")
	wantFailure(t, tryZarrfs(t, "check", dest), 1)

	metadata := readFile(t, source, "a/zarr.json")
	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": bytes.Replace(metadata, []byte(`"t"`), []byte(`"time"`), 1)})
	wantFailure(t, step("--part", "1/3"), 1, "has changed")
	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": metadata})
	plan := readFile(t, dest, ".zarrfs/run/plan.json")
	testenv.WriteFiles(t, dest, map[string]string{".zarrfs/run/plan.json": `{"zarrfs_plan": 2}`})
	wantFailure(t, step("--part", "1/3"), 1, "newer zarrfs")
	testenv.WriteFiles(t, dest, map[string][]byte{".zarrfs/run/plan.json": plan})

	twins := []*exec.Cmd{exec.Command(binary, "convert", source, dest, "--part", "1/3"), exec.Command(binary, "convert", source, dest, "--part", "1/3")}
	for _, twin := range twins {
		testenv.Check(t, twin.Start())
	}
	for _, twin := range twins {
		testenv.Check(t, twin.Wait())
	}
	wantFailure(t, step("--finish", "--verify"), 0)
	if !maps.EqualFunc(readTree(t, whole), readTree(t, dest), bytes.Equal) {
		t.Error("the parts make another store than one run does")
	}
	wantModel(t, series(), dest+"/a")
}

func TestConvertIsNotFinishedAfterAFailedVerification(t *testing.T) {
	source, dest := convertSource(t)
	zarrfs(t, "convert", source, dest, "--start")
	zarrfs(t, "convert", source, dest, "--part", "0/1")
	testenv.Check(t, os.RemoveAll(filepath.Join(dest, "a/c")))
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--finish", "--verify"), 1, "stays unfinished")
	wantFailure(t, tryZarrfs(t, "convert", source, dest, "--finish"), 1, "stays unfinished")
	zarrfs(t, "convert", source, dest, "--part", "0/1")
	zarrfs(t, "convert", source, dest, "--finish")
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
			command, goal, ended := exec.Command(binary, args...), len(before)+random.IntN(8), make(chan error, 1)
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
			wantFailure(t, tryZarrfs(t, slices.Delete(slices.Clone(args), 3, 4)...), 1, "--resume")
			wantFailure(t, tryZarrfs(t, append(args, "--slice", "y=1:")...), 1, "--slice")
		}
		zarrfs(t, append(args, "--verify")...)
		results = append(results, dest+"/a")
	}
	if interrupted == 0 {
		t.Error("no run was interrupted")
	}
	wantModel(t, series(), results...)
}

func TestConvertToAndFromBuckets(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": servers.MinIO, "gcs": servers.FakeGCS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			servers.Setenv(t, server.URL)
			source, dest := convertSource(t)
			moved, turned := server.Root+"/moved.zarr", server.Root+"/turned.zarr"
			zarrfs(t, "convert", source, moved, "--shards", "5", "--verify")
			wantFailure(t, tryZarrfs(t, "convert", source, moved), 1, "--overwrite")
			zarrfs(t, "convert", moved, turned, "--start", "--chunks", "-1,10,10", "--shard-size", "200K", "--index-location", "start")
			for part := range 3 {
				wantFailure(t, tryZarrfs(t, "convert", moved, turned, "--finish"), 1, "part")
				zarrfs(t, "convert", moved, turned, "--part", fmt.Sprintf("%d/3", 2-part), "--resume")
			}
			zarrfs(t, "convert", moved, turned, "--finish")
			zarrfs(t, "convert", turned, dest, "--format", "2")
			wantModel(t, series(), dest+"/a")
		})
	}
}

func TestConvertMovesMapsAndImagesWithASlice(t *testing.T) {
	dest := filepath.Join(t.TempDir(), "image.zarr")
	zarrfs(t, "convert", testenv.CaseSource(t, "ome-ngff-0.4"), dest, "--slice", "x=2:")
	wantText(t, string(readFile(t, dest, "zarr.json")), `"ome"`, `"0.5"`, `"translation"`)

	source, origin := testenv.CaseSource(t, "gdal-georeferenced"), regexp.MustCompile(`Upper Right +\(.*?\)`)
	zarrfs(t, "convert", source, dest, "--overwrite", "--format", "2", "--slice", "X=3:")
	before, after := testenv.Run(t, testenv.Program(t, "gdalinfo"), source), testenv.Run(t, testenv.Program(t, "gdalinfo"), dest)
	if corner := origin.FindString(before); corner == "" || corner != origin.FindString(after) {
		t.Errorf("the corner that was not cut has moved:\n%s\n%s", before, after)
	}
}

func TestConvertWritesNothingOutsideDest(t *testing.T) {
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
	zarrfs(t, "convert", top+"/source.zip", top+"/deep/down/out.zarr")
	for key := range readTree(t, top) {
		if key != "source.zip" && !strings.HasPrefix(key, "deep/down/out.zarr/") {
			t.Errorf("%s was written", key)
		}
	}
}
