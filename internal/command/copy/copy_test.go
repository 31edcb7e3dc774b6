package copy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func plan(t testing.TB, from, to string, options dest.Options) (*Copy, error) {
	source, err := session.Open(context.Background(), session.Options{Source: from, View: session.StoreView, Log: logs.New(io.Discard, "text")})
	testenv.Check(t, err)
	t.Cleanup(source.Close)
	options.Privacy = new(dest.Privacy)
	return Plan(context.Background(), source, to, Options{Dest: options, Verify: true})
}

func TestASourceThatChanges(t *testing.T) {
	for _, name := range []string{"out", "out.zip"} {
		from, to := testenv.WriteFiles(t, t.TempDir(), map[string]string{".zarray": "", "0": "a", "1": "b"}), filepath.Join(t.TempDir(), name)
		c, err := plan(t, from, to, dest.Options{})
		testenv.Check(t, err)
		testenv.Check(t, os.Remove(filepath.Join(from, "1")))
		testenv.WantFailure(t, c.Run(t.Context()), "changed while")
		_, err = plan(t, from, to, dest.Options{Resume: true})
		testenv.WantFailure(t, err, "has changed since")
	}
}

func TestAFailedVerificationFinishesNothing(t *testing.T) {
	from := testenv.WriteFiles(t, t.TempDir(), map[string]string{".zarray": "{}", "0": "first chunk"})
	for name, want := range map[string]struct {
		damaged, absent string
		resumes         bool
	}{"out": {"out/0", "out/.zarray", false}, "out.zip": {"out.zip", "out.zip", true}} {
		folder := t.TempDir()
		c, err := plan(t, from, filepath.Join(folder, name), dest.Options{})
		testenv.Check(t, err)
		c.options.Progress = func(label string) *progress.Bar {
			if label == "verifying" {
				path := filepath.Join(folder, want.damaged)
				testenv.Check(t, os.WriteFile(path, bytes.ReplaceAll(testenv.Must(os.ReadFile(path)), []byte("first"), []byte("wrong")), 0o666))
			}
			return nil
		}
		testenv.WantFailure(t, c.Run(t.Context()), "stays unfinished")
		if _, err := os.Stat(filepath.Join(folder, want.absent)); err == nil {
			t.Errorf("%s exists", want.absent)
		}
		c, err = plan(t, from, filepath.Join(folder, name), dest.Options{Resume: true})
		testenv.Check(t, err)
		c.options.Verify = false
		err = c.Run(t.Context())
		if want.resumes {
			testenv.Check(t, err)
		} else {
			testenv.WantFailure(t, err, "stays unfinished", "0 has other bytes")
		}
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	from := testenv.WriteFiles(t, t.TempDir(), map[string]string{"lone/deep/0": "a", "lone/deep/.zarrfs/x": "", "lone/.DS_Store": ""})
	for name, want := range map[string]int64{"out": 2, "out.zip": 1} {
		c, err := plan(t, from, filepath.Join(t.TempDir(), name), dest.Options{})
		testenv.Check(t, err)
		testenv.Check(t, c.Run(t.Context()))
		if files := c.units[0].pieces[0].size.files.Load(); files != want {
			t.Errorf("%s has %d files, want %d", name, files, want)
		}
	}
}

func TestOZXComment(t *testing.T) {
	from := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": `{"attributes": {"ome": {"version": "0.5"}}}`})
	to := filepath.Join(t.TempDir(), "image.ozx")
	c, err := plan(t, from, to, dest.Options{})
	testenv.Check(t, err)
	testenv.Check(t, c.Run(t.Context()))
	if archive, _ := os.ReadFile(to); !strings.HasSuffix(string(archive), `{"ome":{"version":"0.5","zipFile":{"centralDirectory":{"jsonFirst":true}}}}`) {
		t.Errorf("%q", archive)
	}
}

func TestCodecsBehindATransposition(t *testing.T) {
	codecs, err := meta.ParseCodecs([]byte(`[{"name": "transpose", "configuration": {"order": [2, 0, 1]}},
		{"name": "sharding_indexed", "configuration": {"chunk_shape": [3, 1, 2], "codecs": ["bytes"], "index_codecs": ["bytes"]}}]`))
	testenv.Check(t, err)
	kind, err := meta.ParseType("uint8")
	testenv.Check(t, err)
	array := &meta.Array{Format: 3, Shape: []int64{5, 4, 6}, Chunks: []int64{1, 4, 6}, Type: kind, Keys: grid.Keys{Separator: "/"}, Codecs: codecs}
	documents, err := shardDocuments(array, 1)
	testenv.Check(t, err)
	shard, err := meta.ParseV3(documents[meta.V3Key])
	testenv.Check(t, err)
	codecs = shard.Array.Codecs
	if got := fmt.Sprint(codecs[0].Config.Value("order"), codecs[1].Config.Value("chunk_shape")); got != "[1 0] [3 2]" {
		t.Error(got)
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	files := map[string][]byte{}
	for i := range 1000 {
		files[fmt.Sprintf("c/%d/%d", i/100, i)] = make([]byte, 1000)
	}
	from := testenv.WriteFiles(b, b.TempDir(), files)
	b.ReportAllocs()
	for b.Loop() {
		c, err := plan(b, from, b.TempDir(), dest.Options{})
		testenv.Check(b, err)
		testenv.Check(b, c.Run(b.Context()))
	}
}
