package source_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

const (
	worldFile      = "2\r\n0\r\n0\r\n-3,0\r\n101\r\n198.5\r\n"
	worldTransform = `"100 2 0 200 0 -3"`
)

func plainTIFF(t *testing.T) string {
	return string(testenv.Must(os.ReadFile(testenv.CaseSource(t, "tiff-pages"))))
}

func aux(content string) string { return "<PAMDataset>" + content + "</PAMDataset>" }

func wantInFile(t *testing.T, root store.Dir, key, want string) {
	t.Helper()
	if _, got, err := store.ReadFile(t.Context(), root, key, 1<<20); !strings.Contains(string(got), want) {
		t.Errorf("%s is %s and %v, want %s in it", key, got, err, want)
	}
}

func TestATIFFFollowsItsSidecars(t *testing.T) {
	folder := write(t, "a é.tif", plainTIFF(t), "a é.TFW", worldFile)
	root := open(t, filepath.Join(folder, "a é.tif"), source.Options{})
	wantInFile(t, root, "spatial_ref/zarr.json", worldTransform)

	sidecar := filepath.Join(folder, "a é.tif.aux.xml")
	testenv.Check(t, os.WriteFile(sidecar, []byte(aux("<GeoTransform>1, 5, 0, 2, 0, -5</GeoTransform>")), 0o600))
	wantInFile(t, root, "spatial_ref/zarr.json", `"1 5 0 2 0 -5"`)
	if access := root.Info().Access; access.Readers != store.OwnerOnly {
		t.Errorf("what a private sidecar says has the access %v", access)
	}

	testenv.Check(t, os.Remove(sidecar))
	wantInFile(t, root, "spatial_ref/zarr.json", worldTransform)
}

func TestSidecarsAreFoundAtAServer(t *testing.T) {
	folder := write(t, "d/a b.tif", plainTIFF(t), "d/a b.tfw", worldFile, "d/a b.tif.aux.xml", aux("<SRS>EPSG:32633</SRS>"))
	url, budget := servers.Web(t, servers.Files(folder, false))+"/d/a%20b.tif", cache.New(cache.Options{Size: 32 << 20})
	opener := testenv.Must(remote.New(remote.Options{Cache: budget, Source: url, TTL: time.Hour}))
	t.Cleanup(func() { testenv.Check(t, opener.Close()) })
	root := open(t, url, source.Options{Cache: budget, TTL: time.Hour, Remote: opener.Open, RemoteTargets: opener.Targets})
	wantInFile(t, root, "spatial_ref/zarr.json", worldTransform)
	wantInFile(t, root, "zarr.json", "EPSG:32633")
}

func TestADamagedSidecarIsAnError(t *testing.T) {
	for _, c := range [][2]string{
		{"a.tfw", "2\n0\n0\n-3\n"},
		{"a.wld", "0\n0\n0\n0\n1\n1\n"},
		{"a.tif.aux.xml", "<PAMDataset><SRS>"},
		{"a.tif.aux.xml", aux("<GeoTransform>1, 2, nan, 4, 5, 6</GeoTransform>")},
	} {
		_, err := load(t, filepath.Join(write(t, "a.tif", plainTIFF(t), c[0], c[1]), "a.tif"), source.Options{})
		testenv.WantFailure(t, err, c[0]+" beside it is damaged")
	}
}

func TestJoinedTIFFsAreComparedByTheirSidecars(t *testing.T) {
	image := plainTIFF(t)
	statistics := aux(`<PAMRasterBand band="1"><Metadata><MDI key="STATISTICS_MEAN">3</MDI></Metadata></PAMRasterBand>`)
	_, err := joinIn(t, write(t, "1.tif", image, "2.tif", image, "2.tif.aux.xml", statistics), alongTime())
	testenv.Check(t, err)
	elsewhere := strings.Replace(worldFile, "101", "901", 1)
	_, err = joinIn(t, write(t, "1.tif", image, "1.tfw", worldFile, "2.tif", image, "2.tfw", elsewhere), alongTime())
	testenv.WantFailure(t, err, "2.tif")
}
