//go:build integration

package sources_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// copyOfCase returns a copy of a case's folder, under that name in a new folder.
func copyOfCase(t *testing.T, name, as string) string {
	dir := filepath.Join(t.TempDir(), as)
	testenv.Check(t, os.CopyFS(dir, os.DirFS(testenv.CaseSource(t, name))))
	return dir
}

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }

func wantSameNpy(t *testing.T, source, reference, path string) {
	t.Helper()
	if e2e.Run(t, "cat", "--view", "files", source, path) != e2e.Run(t, "cat", "--view", "files", reference, path) {
		t.Errorf("%s of %s differs from that of %s", path, source, reference)
	}
}

func TestRandomVolumesReadAsInTensorStore(t *testing.T) {
	t.Parallel()
	dir, parts := t.TempDir(), map[string]string{}
	for name := range strings.FieldsSeq(e2e.Python(t, "tensorstore", "volumes_random.py", "write", dir)) {
		parts[name] = filepath.Join(dir, name)
		if strings.HasPrefix(name, "n5") {
			testenv.WriteFiles(t, parts[name], map[string]string{"attributes.json": `{"n5": "4.0.0"}`})
		}
	}
	mount := e2e.Mount(t, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": parts}), "--view", "files", "--formats", "npy")
	if wrong := e2e.Python(t, "tensorstore", "volumes_random.py", "compare", dir, mount); wrong != "" {
		t.Error(wrong)
	}
}

func TestImageJOpensAShardedVolume(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "imagej")
	mount := e2e.Mount(t, testenv.CaseSource(t, "precomputed-sharded-identity"), "--view", "files")
	printed := e2e.Tool(t, "xvfb-run", "-a", "timeout", "200", "java", "-Duser.home="+t.TempDir(), "-XX:TieredStopAtLevel=1", "-jar", "/usr/share/java/ij.jar",
		"-batch", testenv.Must(filepath.Abs("volumes_imagej.ijm")), filepath.Join(mount, "8_8_30.tif"))
	npy := e2e.ReadFile(t, mount, "8_8_30.npy") // which the test of all cases compares with the manifest
	values := strings.Trim(fmt.Sprintf("%d", npy[len(npy)-7*18*21:]), "[]")
	e2e.WantText(t, printed, "size 1 7 18 21 voxel 30 8 8 nm", "values "+values+"\n")
}

func TestVolumesOnAServerWithoutListings(t *testing.T) {
	t.Parallel()
	volume := copyOfCase(t, "precomputed-sharded-murmur", "a volume")
	top := filepath.Dir(volume)
	testenv.Check(t, os.CopyFS(filepath.Join(top, "data.n5"), os.DirFS(testenv.CaseSource(t, "n5-groups"))))
	info := strings.ReplaceAll(string(e2e.ReadFile(t, volume, "info")), `"key":"`, `"key":"../a volume/`)
	testenv.WriteFiles(t, top, map[string]string{"linked/info": info})
	proxy := servers.Through(t, servers.Web(t, servers.Files(top, false)))

	wantSameNpy(t, "precomputed://"+proxy.URL+"/a%20volume", volume, "16_16_60.npy")
	wantSameNpy(t, proxy.URL+"/linked/|neuroglancer-precomputed:", filepath.Join(top, "linked"), "a volume/8_8_30.npy")
	wantSameNpy(t, proxy.URL+"/data.n5", filepath.Join(top, "data.n5"), "em/raw/s1.npy")
	converted := filepath.Join(t.TempDir(), "out.zarr")
	e2e.Run(t, "convert", "n5://"+proxy.URL+"/data.n5/em/raw", converted)
	wantSameNpy(t, converted, filepath.Join(top, "data.n5/em/raw"), "s1.npy")
	e2e.WantExit(t, e2e.Try(t, "convert", proxy.URL+"/data.n5", converted+"2"), 1, "cannot be listed", "--array")

	mount := e2e.Mount(t, proxy.URL+"/a%20volume", "--ttl", "1h")
	e2e.ReadFile(t, mount, "8_8_30/zarr.json")
	proxy.Take()
	e2e.ReadFile(t, mount, "8_8_30/c/0/0/0/0")
	if requests, _ := proxy.Take(); len(requests) > 3 {
		t.Errorf("a cold chunk took %d requests, want at most 3", len(requests))
	}
}

func TestChunksWithAContentEncoding(t *testing.T) {
	t.Parallel()
	source, bucket := testenv.CaseSource(t, "precomputed-segmentation"), e2e.MinIO(t)
	client := s3.New(s3.Options{
		BaseEndpoint: &bucket.URL, Region: "us-east-1", UsePathStyle: true, RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: servers.AccessKey, SecretAccessKey: servers.SecretKey}, nil
		}),
	})
	gzipped := t.TempDir()
	for key, data := range e2e.ReadTree(t, source) {
		data = testenv.Must(compress.AppendGzip(nil, data, 6))
		testenv.WriteFiles(t, gzipped, map[string][]byte{key: data})
		_, err := client.PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: new(strings.TrimPrefix(bucket.Root, "s3://")), Key: new("em/" + key), Body: bytes.NewReader(data), ContentEncoding: new("gzip"),
		})
		testenv.Check(t, err)
	}
	site := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		servers.Files(gzipped, false).ServeHTTP(w, r)
	}))
	want := e2e.Run(t, "cat", "--view", "files", source, "8_8_30.npy")
	for _, url := range []string{"precomputed://" + bucket.Root + "/em", site} {
		if e2e.Run(e2e.WithEndpoint(t, bucket.URL), "cat", "--view", "files", url, "8_8_30.npy") != want {
			t.Errorf("%s has other values", url)
		}
	}
}

func TestConvertedVolumeIsAShardedImageAsPrivateAsItsSource(t *testing.T) {
	t.Parallel()
	source, converted := copyOfCase(t, "precomputed-raw", "em"), filepath.Join(t.TempDir(), "em.zarr")
	info := strings.Replace(string(e2e.ReadFile(t, source, "info")), "{", `{"mesh": "meshes",`, 1)
	testenv.WriteFiles(t, source, map[string]string{"info": info})
	testenv.Check(t, os.Chmod(filepath.Join(source, "info"), 0o600))
	e2e.WantExit(t, e2e.Try(t, "convert", "precomputed://file://"+source+"/", converted), 0, "the meshes in", "are left out")

	compact := func(key string) string { return withoutSpaces(string(e2e.ReadFile(t, converted, key))) }
	e2e.WantText(t, compact("zarr.json"), `"ome":{"version":"0.5","multiscales":[{"axes":[{"name":"c","type":"channel"},{"name":"z","type":"space","unit":"nanometer"}`,
		`{"path":"8_8_30","coordinateTransformations":[{"type":"scale","scale":[1.0,30.0,8.0,8.0]},{"type":"translation","translation":[0.0,0.0,24.0,-40.0]}]}`)
	e2e.WantText(t, compact("16_16_60/zarr.json"), `"sharding_indexed"`, `"zstd"`, `"dimension_names":["c","z","y","x"]`)
	for key := range e2e.ReadTree(t, converted) {
		if mode := fs.FileMode(e2e.Stat(t, converted, key).Mode); mode&0o077 != 0 {
			t.Errorf("%s has the mode %v", key, mode.Perm())
		}
	}
	e2e.WantExit(t, e2e.Try(t, "mount", "--rw", source, e2e.MountPoint(t)), 1, "cannot be written", "zarrfs convert")
	e2e.WantExit(t, e2e.Try(t, "info", "precomputed://"+t.TempDir()), 1, "no precomputed volume")
}

func TestGroupsInsideAContainerAreSources(t *testing.T) {
	t.Parallel()
	container := copyOfCase(t, "n5-groups", "no extension")
	testenv.WriteFiles(t, container, map[string]string{
		"attributes.json": `{"n5": "4.0.0", "offset": [7, 8, 9]}`, "stores/a.zarr/zarr.json": e2e.PlainArray(1),
	})
	e2e.WantText(t, e2e.Run(t, "ls", "--view", "files", filepath.Join(container, "em"), "raw"), "s0.npy", "s1.tif")
	e2e.WantText(t, withoutSpaces(e2e.Run(t, "cat", filepath.Join(container, "em/raw"), "zarr.json")), `"translation":[9.0,8.0,7.0]`)
	e2e.WantText(t, withoutSpaces(e2e.Run(t, "cat", filepath.Join(container, "em/raw/s1"), "zarr.json")), `"shape":[3,9,11]`)
	e2e.WantText(t, e2e.Run(t, "cat", filepath.Join(container, "stores"), "a.zarr/zarr.json"), `"array"`)
}

func TestVolumesInZipsAndJoined(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "precomputed-sharded-segmentation")
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	testenv.Check(t, errors.Join(archive.AddFS(os.DirFS(source)), archive.Close()))
	folder := testenv.WriteFiles(t, filepath.Dir(copyOfCase(t, "precomputed-segmentation", "a")), map[string][]byte{"b.zip": packed.Bytes()})
	wantSameNpy(t, filepath.Join(folder, "b.zip"), source, "8_8_30.npy")
	e2e.WantText(t, e2e.Run(t, "check", "--concat", "z", folder), "uint64 [1 14 18 21]")
}

func TestAChunkThatChangesShowsInAMountedLayout(t *testing.T) {
	t.Parallel()
	source := copyOfCase(t, "precomputed-raw", "em")
	mount := e2e.Mount(t, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": map[string]string{"em": "precomputed://" + source}}), "--ttl", "100ms")
	e2e.ReadFile(t, mount, "em/8_8_30/c/0/0/0/0")
	chunk := bytes.Repeat(binary.LittleEndian.AppendUint16(nil, 513), 8*8*4)
	testenv.Check(t, e2e.ReplaceFile(filepath.Join(source, "8_8_30/-5-3_3-11_0-4"), chunk))
	e2e.Eventually(t, "the new chunk shows", func() bool {
		got, _ := os.ReadFile(filepath.Join(mount, "em/8_8_30/c/0/0/0/0")) // the old version may fail once
		return bytes.Equal(got, chunk)
	})
	testenv.WriteFiles(t, source, map[string]string{"zarr.json": e2e.PlainArray(1)})
	e2e.Eventually(t, "a Zarr store in its place shows", func() bool {
		got, _ := os.ReadFile(filepath.Join(mount, "em/zarr.json"))
		return bytes.Contains(got, []byte(`"array"`))
	})
}

func TestScalesOutsideAVolumeAreReferences(t *testing.T) {
	t.Parallel()
	chunks := copyOfCase(t, "precomputed-raw", "far")
	top, info := filepath.Dir(chunks), string(e2e.ReadFile(t, chunks, "info"))
	leadingTo := func(folder string) string { return strings.ReplaceAll(info, `"key":"`, `"key":"`+folder+"/") }
	testenv.WriteFiles(t, top, map[string]string{
		"in/above/info": leadingTo("../../far"), "in/link/info": leadingTo("../far"), "in/hidden/info": leadingTo("../.far"), "gone/info": leadingTo("../none"),
	})
	testenv.Check(t, errors.Join(os.Symlink(chunks, filepath.Join(top, "in/far")), os.CopyFS(filepath.Join(top, "in/.far"), os.DirFS(chunks))))
	site, above := servers.Web(t, servers.Files(top, false)), filepath.Join(top, "in/above")
	for _, source := range []string{above, filepath.Join(top, "in/link"), filepath.Join(top, "in/hidden"), site + "/in/above"} {
		e2e.WantExit(t, e2e.Try(t, "convert", source, filepath.Join(t.TempDir(), "out")), 1, "add --follow ")
	}
	e2e.WantText(t, e2e.Run(t, "info", above), "--follow "+chunks)
	want := e2e.Run(t, "cat", "--view", "files", chunks, "8_8_30.npy")
	for source, follow := range map[string]string{above: chunks, site + "/in/above": site + "/far/8_8_30"} {
		if e2e.Run(t, "cat", "--view", "files", "--follow", follow, source, "far/8_8_30.npy") != want {
			t.Errorf("%s has other values", source)
		}
	}
	e2e.WantExit(t, e2e.Try(t, "convert", filepath.Join(top, "gone"), filepath.Join(t.TempDir(), "out")), 1, "is missing")

	// A part of a layout is opened only on use.
	for _, source := range []string{above, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": map[string]string{"a": above}})} {
		e2e.WantExit(t, e2e.Try(t, "convert", "--overwrite", "--follow", chunks, source, chunks), 1, "overlaps the source")
		e2e.WantExit(t, e2e.Try(t, "copy", "--overwrite", source, chunks), 1, "overlaps the source")
	}
}

func TestAnInvalidMemberCostsItsNeighboursNothing(t *testing.T) {
	t.Parallel()
	container, volume := copyOfCase(t, "n5-groups", "a.n5"), copyOfCase(t, "precomputed-raw", "em")
	testenv.WriteFiles(t, container, map[string]string{
		"cut/attributes.json": `{"dimensions": [`, "flat/attributes.json": `{"dimensions": [1], "blockSize": [0], "dataType": "uint8"}`,
	})
	testenv.WriteFiles(t, volume, map[string]string{"info": strings.Replace(string(e2e.ReadFile(t, volume, "info")), `"key":"16`, `"sharding":{},"key":"16`, 1)})
	for source, cause := range map[string]string{container: "cut/attributes.json: invalid JSON", volume: `"sharding": "@type" is missing`} {
		e2e.WantText(t, e2e.Run(t, "cat", "--view", "files", source, "dataset.nc"), "\x89HDF")
		e2e.WantText(t, e2e.Run(t, "info", source), cause)
		e2e.WantExit(t, e2e.Try(t, "convert", source, filepath.Join(t.TempDir(), "out")), 1, cause)
		e2e.WantExit(t, e2e.Try(t, "check", source), 1)
	}
}

func TestAChoiceFromAVolumeIsAnImageOfOnePlace(t *testing.T) {
	t.Parallel()
	// Along x, the fine scale starts at -40 nm and the coarse one at -48. Along y they start at 24 and 16.
	source := testenv.CaseSource(t, "precomputed-raw")
	converted := func(key string, flags ...string) string {
		dest := filepath.Join(t.TempDir(), "out.zarr")
		e2e.Run(t, slices.Concat([]string{"convert", "--verify"}, flags, []string{source, dest})...)
		return withoutSpaces(string(e2e.ReadFile(t, dest, key)))
	}
	e2e.WantText(t, converted("zarr.json", "--slice", "x=14:18,y=-3:,z=0:7"),
		`"shape":[1,7,3,4]`, `"translation":[0.0,0.0,144.0,72.0]`, `"shape":[1,4,1,3]`, `"translation":[0.0,15.0,148.0,68.0]`)

	coarse := converted("zarr.json", "--array", "16_16_60", "--slice", "x=2:5")
	e2e.WantText(t, coarse, `"datasets":[{"path":"16_16_60"`, `"shape":[1,4,9,3]`)
	if strings.Contains(coarse, "8_8_30") {
		t.Errorf("the image names a level that it lacks: %s", coarse)
	}
}
