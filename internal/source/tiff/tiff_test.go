package tiff_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/source/tiff"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var (
	reduced = fields{ifd.NewSubfileType: 1}
	mask    = fields{ifd.NewSubfileType: 4, ifd.BitsPerSample: 1, ifd.ImageWidth: 4}
)

func placedAt(west float64) fields {
	return fields{
		ifd.ModelPixelScale: []float64{2, 2, 0}, ifd.ModelTiepoint: []float64{0, 0, 0, west, 50, 0},
		ifd.GeoKeyDirectory: []uint32{1, 1, 0, 2, 1024, 0, 1, 2, 2048, 0, 1, 4326},
	}
}

func described(description string) fields { return fields{ifd.ImageDescription: description} }

func wantNote(t *testing.T, node *hierarchy.Node, text string) {
	t.Helper()
	if notes := strings.Join(node.Description.Notes, "\n"); !strings.Contains(notes, text) {
		t.Errorf("the notes are %q, want %q", notes, text)
	}
}

func TestOverviewsMasksAndThumbnailsAreNoPages(t *testing.T) {
	root := mustOpen(t, build(
		directory{"abcd", nil}, directory{"\xa0", mask}, directory{"ac", reduced}, directory{"t", reduced},
		directory{"efgh", nil}, directory{"\x50", mask}, directory{"eg", reduced},
	))
	wantArray(t, member(t, root, "0"), "abcdefgh", "page", "y", "x")
	wantArray(t, member(t, root, "1"), "aceg", "page", "y_1", "x_1")
	wantArray(t, member(t, root, "mask"), "\x01\x00\x01\x00\x00\x01\x00\x01", "page", "y", "x")
	wantArray(t, member(t, root, "image_1", "0"), "t", "y", "x")
	wantNote(t, root, "2 images")
}

func TestAThumbnailThatComesFirstIsNotTheFullImage(t *testing.T) {
	root := mustOpen(t, build(directory{"t", reduced}, directory{"abcd", nil}))
	wantArray(t, member(t, root, "0"), "abcd", "y", "x")
	wantArray(t, member(t, root, "image_1", "0"), "t", "y", "x")
}

func TestEachPageOfAGeoTIFFHasItsOwnPlace(t *testing.T) {
	root := mustOpen(t, build(directory{"abcd", placedAt(10)}, directory{"efgh", placedAt(30)}, directory{"ac", reduced}))
	wantArray(t, member(t, root, "0"), "abcd", "band", "y", "x")
	wantArray(t, member(t, root, "1"), "ac", "band", "y_1", "x_1")
	wantArray(t, member(t, root, "image_1", "0"), "efgh", "band", "y", "x")
	if got := member(t, root, "image_1", "spatial_ref").Array.Metadata.Attributes.Value("GeoTransform"); got != "30 2 0 50 0 -2" {
		t.Errorf("the second page lies at %v", got)
	}
}

func TestKeysThatAreNotUnderstoodAreKeptAndNamed(t *testing.T) {
	place := placedAt(10)
	place[ifd.GeoKeyDirectory] = []uint32{1, 1, 0, 4, 1024, 0, 1, 1, 2048, 0, 1, 4326, 3074, 0, 1, 10101, 3076, 0, 1, 9001}
	root := mustOpen(t, build(directory{"abcd", place}))
	wantNote(t, root, "EPSG:10101 is not known")
	attributes := member(t, root, "spatial_ref").Array.Metadata.Attributes
	if attributes.Has("crs_wkt") || !strings.Contains(fmt.Sprint(attributes.Value("geotiff_keys")), `"3074":10101`) {
		t.Errorf("the grid mapping is %s", attributes.JSON())
	}
}

func TestOneHugeStripIsReadInParts(t *testing.T) {
	const width, height = 1009, 2503
	pixels := string(testenv.Noise(1, width*height))
	file := build(directory{pixels, fields{ifd.ImageWidth: width, ifd.ImageLength: height}})
	full := member(t, mustOpen(t, file), "0")
	wantArray(t, full, pixels, "y", "x")
	if size := grid.Product(full.Array.Metadata.Chunks...); size > 1<<20 {
		t.Errorf("a chunk has %d bytes", size)
	}
}

func TestVeryManyPages(t *testing.T) {
	pixels := testenv.Noise(2, 5000)
	directories := make([]directory, len(pixels))
	for i := range directories {
		directories[i].pixels = string(pixels[i : i+1])
	}
	wantArray(t, member(t, mustOpen(t, build(directories...)), "0"), string(pixels), "page", "y", "x")
}

func TestOddButSoundFiles(t *testing.T) {
	for want, d := range map[string]directory{
		"\x01\x00\x00":     {"\x01", fields{ifd.ImageWidth: 3, ifd.BitsPerSample: 1, ifd.FillOrder: 2}},
		"\xbc\x0a\x23\x01": {"\xab\xc1\x23", fields{ifd.ImageWidth: 2, ifd.BitsPerSample: 12}},
		"no count":         {"no count", fields{ifd.StripByteCounts: 0}},
		"not predicted":    {"not predicted", fields{ifd.Predictor: 2}},
		"\x07\x07":         {"", fields{ifd.ImageWidth: 2, ifd.StripOffsets: 0, ifd.GDALNoData: "7.0"}},
		"\x00\x00\x00\x00": {"", fields{ifd.ImageWidth: 4, ifd.StripOffsets: 0, ifd.GDALNoData: "-9999"}},
		"\xff\xff\x7f\xff": {"", fields{ifd.ImageWidth: 1, ifd.BitsPerSample: 32, ifd.SampleFormat: 3, ifd.StripOffsets: 0, ifd.GDALNoData: "-3.40282e+38"}},
	} {
		if got, err := readFull(t, build(d)); got != want || err != nil {
			t.Errorf("%v: got %q, %v; want %q", d.fields, got, err, want)
		}
	}
}

func TestWhatIsNotSupportedIsNamedAndCostsOneArray(t *testing.T) {
	for want, odd := range map[string]fields{
		"JPEG in TIFF":     {ifd.Compression: 7},
		"JPEG 2000":        {ifd.Compression: 34712},
		"compression 9":    {ifd.Compression: 9},
		"24 bits":          {ifd.BitsPerSample: 24},
		"different types":  {ifd.SamplesPerPixel: 3, ifd.BitsPerSample: []uint32{5, 6, 5}},
		"predictor 3":      {ifd.Compression: 8, ifd.Predictor: 3},
		"subsampled YCbCr": {ifd.SamplesPerPixel: 3, ifd.Photometric: 6},
		"more than 2 GiB":  {ifd.Compression: 8, ifd.ImageWidth: 1 << 16, ifd.ImageLength: 1 << 16},
	} {
		root := mustOpen(t, build(directory{"abcd", odd}, directory{"xy", nil}))
		_, err := read(t, member(t, root, "0"))
		testenv.WantFailure(t, err, want, "not supported")
		wantArray(t, member(t, root, "image_1", "0"), "xy", "y", "x")
	}
}

func TestDamageIsAnError(t *testing.T) {
	long := strings.Repeat("a", 400)
	for want, file := range map[string][]byte{
		"cycle":           withNext(build(directory{"abcd", nil}), 8),
		"limit of 64":     build(directory{"abcd", fields{ifd.SubIFDs: slices.Repeat([]uint32{8}, 65)}}),
		"cut short":       withNext(build(directory{"abcd", nil}), 5000),
		"too few":         build(directory{"abcd", fields{ifd.StripByteCounts: 3}}),
		"no offset":       build(directory{"abcd", fields{ifd.StripOffsets: 0}}),
		"but no bytes":    build(directory{"\x01ab", fields{ifd.Compression: 32773, ifd.StripByteCounts: 0}}),
		"needs at least":  build(directory{"abcd", fields{ifd.ImageLength: 2, ifd.RowsPerStrip: 1}}),
		"blocks of":       build(directory{"abcd", fields{ifd.RowsPerStrip: 0}}),
		"decodes to 2":    build(directory{"\x01ab", fields{ifd.Compression: 32773}}),
		"GeoKeys":         build(directory{"abcd", fields{ifd.GeoKeyDirectory: []uint32{1, 1, 0, 9}}}),
		"GDAL's metadata": build(directory{"abcd", fields{ifd.GDALMetadata: "<GDALMetadata><Item"}}),
		"describes 2": withNext(build(
			directory{"\x00a", fields{ifd.ImageDescription: "ImageJ=1\nimages=2", ifd.Compression: 32773, ifd.ImageWidth: 1}}, directory{long, nil}), 0),
	} {
		_, err := readFull(t, file)
		testenv.WantFailure(t, err, want)
	}
}

func TestAFileThatIsCutAnywhereGivesAnError(t *testing.T) {
	for _, file := range [][]byte{
		build(directory{"abcd", nil}, directory{"efgh", nil}),
		append(build(directory{"abcd", described("ImageJ=1\nimages=3")}), "efghijkl"...),
		build(directory{"ab", described(omeXML(`SizeZ="2" SizeC="1" SizeT="1"`, ""))}, directory{"cd", nil}),
	} {
		testenv.Must(readFull(t, file))
		for size := range file {
			_, err := readFull(t, file[:size])
			testenv.WantFailure(t, err)
		}
	}
}

func TestImageJ(t *testing.T) {
	const description = "ImageJ=1.53\nimages=4\nchannels=2\nslices=2\ncf=0\nc0=-32768.0\nc1=1.0\n"
	full := member(t, mustOpen(t, append(build(directory{"a", described(description)}), "bcd"...)), "0")
	wantArray(t, full, "acbd", "c", "z", "y", "x")
	if offset := fmt.Sprint(full.Array.Metadata.Attributes.Value("add_offset")); offset != "-32768.0" {
		t.Errorf("the offset is %s", offset)
	}

	// The second directory lies where the second plane would.
	copied := mustOpen(t, build(directory{"a", described(description)}, directory{"b", nil}))
	wantArray(t, member(t, copied, "0"), "ab", "page", "y", "x")
	wantNote(t, copied, "ImageJ description is of 4")
}

func omeXML(sizes, content string) string {
	return `<?xml version="1.0" encoding="ISO-8859-1"?><OME UUID="urn:uuid:a"><Image><Pixels DimensionOrder="XYZCT" SizeX="2" SizeY="1" ` +
		sizes + ">" + content + "</Pixels></Image></OME>"
}

func omeFile(tiffData string) []byte {
	first := directory{"aa", described(omeXML(`SizeZ="2" SizeC="1" SizeT="2"`, tiffData))}
	return build(first, directory{"bb", nil}, directory{"cc", nil}, directory{"dd", nil})
}

func TestTiffDataMapsPlanes(t *testing.T) {
	for tiffData, want := range map[string]string{
		``:            "aabbccdd",
		`<TiffData/>`: "aabbccdd",
		`<TiffData IFD="2" PlaneCount="2"/><TiffData IFD="0" FirstT="1" NumPlanes="2"/>`:                                           "ccddaabb",
		`<TiffData IFD="3"/><TiffData IFD="1" FirstZ="1" FirstT="1"/><TiffData IFD="0" FirstT="1"/><TiffData IFD="2" FirstZ="1"/>`: "ddccaabb",
		`<TiffData PlaneCount="4"><UUID FileName="old name.tif">urn:uuid:a</UUID></TiffData>`:                                      "aabbccdd",
	} {
		wantArray(t, member(t, mustOpen(t, omeFile(tiffData)), "0"), want, "t", "z", "y", "x")
	}
	for tiffData, want := range map[string]string{
		`<TiffData PlaneCount="3"/>`:                               "no directory for plane 3",
		`<TiffData IFD="1" PlaneCount="4"/>`:                       "refers to directory 4",
		`<TiffData PlaneCount="4"/><TiffData IFD="0" FirstT="1"/>`: "plane 2 twice",
		`<TiffData FirstZ="2"/>`:                                   "outside the image",
	} {
		_, err := readFull(t, omeFile(tiffData))
		testenv.WantFailure(t, err, want)
	}
}

func TestPlanesInOtherFilesAreNeverFill(t *testing.T) {
	file := omeFile(`<TiffData PlaneCount="2"><UUID FileName="a.tif">urn:uuid:b</UUID></TiffData>` +
		`<TiffData FirstT="1" PlaneCount="2"><UUID FileName="b.tif">urn:uuid:a</UUID></TiffData>`)
	for _, dimension := range []string{"", "z"} {
		_, err := read(t, member(t, testenv.Must(open(t, file, tiff.Options{Name: "a.tif", JoinedAlong: dimension})), "0"))
		testenv.WantFailure(t, err, "several files")
	}
	wantArray(t, member(t, testenv.Must(open(t, file, tiff.Options{JoinedAlong: "t"})), "0"), "aabb", "t", "z", "y", "x")

	alone := mustOpen(t, build(directory{"ab", described(`<OME><BinaryOnly MetadataFile="a.companion.ome"/></OME>`)}))
	wantArray(t, member(t, alone, "0"), "ab", "y", "x")
	wantNote(t, alone, "a.companion.ome")
}

func TestOnePlaneThatWasCopiedOutOfAnOMETIFF(t *testing.T) {
	root := mustOpen(t, build(directory{"ab", described(omeXML(`SizeZ="9" SizeC="1" SizeT="1"`, ""))}))
	wantArray(t, member(t, root, "0"), "ab", "y", "x")
	wantNote(t, root, "larger file")
}

func TestNoDataNearTheLimitOfFloat32(t *testing.T) {
	for text, want := range map[string]float32{
		"-3.40282e+38": -math.MaxFloat32, "-3.402823E+038": -math.MaxFloat32, "3.40282347e+38": math.MaxFloat32, "3.40283e38": math.MaxFloat32,
		"-3.4028230607370965e+38": -3.402823e+38, "-3.40282000000000014e+38": -3.40282e+38, "-3.4e+38": -3.4e+38,
	} {
		sparse := fields{ifd.ImageWidth: 1, ifd.BitsPerSample: 32, ifd.SampleFormat: 3, ifd.StripOffsets: 0, ifd.GDALNoData: text}
		pixel := testenv.Must(readFull(t, build(directory{"", sparse})))
		if got := math.Float32frombits(binary.LittleEndian.Uint32([]byte(pixel))); got != want {
			t.Errorf("%s is taken for %v, want %v", text, got, want)
		}
	}
}

func TestAnImageWithoutPlanesDoesNotGetThoseOfAnother(t *testing.T) {
	const second = `</Pixels></Image><Image><Pixels DimensionOrder="XYZCT" SizeX="2" SizeY="1" SizeZ="1" SizeC="4" SizeT="1"><TiffData/>`
	for _, first := range []string{`<MetadataOnly/>`, `<TiffData PlaneCount="0"/>`} {
		root := mustOpen(t, omeFile(first+second))
		wantArray(t, member(t, root, "0"), "aabbccdd", "c", "y", "x")
		wantNote(t, root, "1 more images")
	}
}

func TestSCIFIOListsTheOrderOfItsPlanes(t *testing.T) {
	for axes, want := range map[string]string{"X,Y,Z,Channel": "abcd", "X,Y,Channel,Z": "acbd", "X,Y,Time,Z,Channel": "abcd"} {
		first := directory{"a", described("SCIFIO=0.45\naxes=" + axes + "\nimages=4\nchannels=2\nslices=2\nframes=1\n")}
		root := mustOpen(t, build(first, directory{"b", nil}, directory{"c", nil}, directory{"d", nil}))
		wantArray(t, member(t, root, "0"), want, "c", "z", "y", "x")
	}
}

// A hugeFile has zeros after its first bytes, up to 5 GiB.
type hugeFile []byte

func (hugeFile) Info() store.Info { return store.Info{Size: 5 << 30, Version: "1"} }

func (f hugeFile) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	clear(p)
	copy(p, f[min(offset, int64(len(f))):])
	return len(p), nil
}

func TestOffsetsThatMayHaveWrappedAroundAreNotFollowed(t *testing.T) {
	pages := hugeFile(build(directory{"ab", nil}, directory{"cd", nil}))
	_, err := read(t, member(t, testenv.Must(openFile(t, pages, tiff.Options{})), "0"))
	testenv.WantFailure(t, err, "above 4 GiB")

	stack := hugeFile(append(build(directory{"ab", described("ImageJ=1\nimages=2")}), "cd"...))
	wantArray(t, member(t, testenv.Must(openFile(t, stack, tiff.Options{})), "0"), "abcd", "z", "y", "x")
}

func TestAPageWithItsOwnScaleOrNoDataIsAnImageOfItsOwn(t *testing.T) {
	for tag, texts := range map[ifd.Tag][2]string{ifd.GDALMetadata: {scaledBy("2"), scaledBy("3")}, ifd.GDALNoData: {"2", "3"}} {
		same, other := fields{tag: texts[0]}, fields{tag: texts[1]}
		root := mustOpen(t, build(directory{"a", same}, directory{"b", same}, directory{"c", nil}, directory{"d", other}))
		wantArray(t, member(t, root, "0"), "abc", "page", "band", "y", "x")
		wantArray(t, member(t, root, "image_1", "0"), "d", "band", "y", "x")
	}
}

// FuzzRead checks that whatever opens has valid metadata, and reads the corners of its arrays.
func FuzzRead(f *testing.F) {
	f.Add(build(directory{"abcd", placedAt(10)}, directory{"\xa0", mask}, directory{"ac", reduced}))
	f.Add(omeFile(`<Channel Name="a" Color="-1"/><TiffData IFD="0" PlaneCount="4"/>`))
	f.Add(append(build(directory{"ab", described("ImageJ=1\nimages=2\nunit=um\nspacing=2")}), "cd"...))
	f.Add(append(build(directory{"ab", described(`{"shape": [2, 1, 2], "truncated": true}`)}), "cd"...))
	f.Add(build(directory{"ab", fields{ifd.GDALNoData: "1", ifd.GDALMetadata: `<GDALMetadata><Item sample="0" role="scale">2</Item></GDALMetadata>`}}))
	for _, name := range []string{"tiff-cog", "tiff-striped-lzw-predictor2", "tiff-tiled-zstd-predictor3", "tiff-big-endian"} {
		f.Add(testenv.Must(os.ReadFile(testenv.CaseSource(f, name))))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if root, err := open(t, file, tiff.Options{}); err == nil {
			visit(t, root)
		}
	})
}

func visit(t *testing.T, node *hierarchy.Node) {
	const mostMembers, largestChunk = 20, 1 << 20
	if node.Array == nil {
		all := names(t, node)
		for _, name := range all[:min(len(all), mostMembers)] {
			if child, err := node.Member(t.Context(), name); err == nil {
				visit(t, child)
			}
		}
		return
	}
	m := node.Array.Metadata
	if node.Array.Values == nil || grid.Product(m.Chunks...) > largestChunk {
		return
	}
	testenv.Must(meta.ParseDocuments(testenv.Must(meta.Node{Array: m}.Documents())))
	for _, corner := range [][]int64{make([]int64, len(m.Shape)), grid.Whole(m.Shape).Last()} {
		if _, err := virtual.Read(t.Context(), node.Array.Values, grid.Single(corner)); err != nil && strings.Contains(err.Error(), "panic") {
			t.Error(err)
		}
	}
}
