package parquet_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zarrfs/zarrfs/internal/format/parquet"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

type row struct {
	Path   *string
	Offset *int64
}

func read(data []byte) ([]row, error) {
	file, err := parquet.Parse(data)
	if err != nil {
		return nil, err
	}
	paths, err := file.Bytes("path")
	if err != nil {
		return nil, err
	}
	offsets, err := file.Integers("offset")
	if err != nil {
		return nil, err
	}
	rows := make([]row, min(file.Rows, 1<<12))
	for i := range rows {
		if path, present := paths.At(i); present {
			rows[i].Path = new(string(path))
		}
		if offset, present := offsets.At(i); present {
			rows[i].Offset = &offset
		}
	}
	return rows, nil
}

func TestFilesOfPyarrow(t *testing.T) {
	dir := t.TempDir()
	var want map[string][]row
	testenv.Check(t, json.Unmarshal([]byte(testenv.Run(t, testenv.Python(t, "readers"), "testdata/write.py", dir)), &want))
	if len(want) == 0 {
		t.Fatal("no file was written")
	}
	for name, rows := range want {
		data := testenv.Must(os.ReadFile(filepath.Join(dir, name)))
		got, err := read(data)
		if diff := cmp.Diff(rows, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%.500s", name, err, diff)
		}
	}
	for name, text := range map[string]string{"delta": "encoding 5", "brotli": "compression 4", "nested": "nested", "floats": "not integers", "flipped": "checksum"} {
		_, err := read(testenv.Must(os.ReadFile(filepath.Join(dir, name))))
		testenv.WantFailure(t, err, text)
	}
}

func FuzzParquet(f *testing.F) {
	for _, name := range []string{"kerchunk-nc4-parquet", "kerchunk-nc4-parquet-dictionary"} {
		f.Add(testenv.Must(os.ReadFile(filepath.Join(testenv.CaseSource(f, name), "t/refs.0.parq"))))
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _, _ = read(data) })
}
