package transcode_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/local"
)

func TestSnapshotNoticesWhatHappensToAnArray(t *testing.T) {
	const document = `{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"<i4","compressor":null,"filters":null,"fill_value":0,"order":"C"}`
	longAgo := time.Unix(1e9, 0)
	for name, change := range map[string]func(top string) error{
		"nothing":    func(string) error { return nil },
		"moved away": func(top string) error { return os.Rename(top+"/in/b", top+"/away") },
		"moved and put back": func(top string) error {
			time.Sleep(20 * time.Millisecond) // past a tick of the kernel's clock
			return errors.Join(os.Rename(top+"/in/b", top+"/away"), os.Rename(top+"/away", top+"/in/b"))
		},
		"replaced": func(top string) error {
			return errors.Join(os.RemoveAll(top+"/in/b"), os.Rename(top+"/twin", top+"/in/b"))
		},
		"retyped": func(top string) error {
			return os.WriteFile(top+"/in/b/.zarray", []byte(strings.Replace(document, "i4", "f4", 1)), 0o644)
		},
	} {
		top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
			"in/.zgroup": `{"zarr_format":2}`, "in/a/.zarray": document, "in/b/.zarray": document, "twin/.zarray": document,
		})
		testenv.Check(t, os.Chtimes(top+"/twin/.zarray", longAgo, longAgo))
		source := testenv.Must(new(local.FS).OpenDir(top + "/in"))
		snapshot := testenv.Must(testenv.Must(transcode.NewPlan(t.Context(), source, transcode.Options{})).Snapshot(t.Context()))
		testenv.Check(t, change(top))
		if err := snapshot.Check(t.Context(), source); errors.Is(err, transcode.ErrSourceChanged) == (name == "nothing") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
