package check_test

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/command/check"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func run(t *testing.T, root store.Dir, arrays ...string) *check.Report {
	t.Helper()
	report, err := check.Run(t.Context(), root, check.Options{Cache: cache.New(cache.Options{Size: 1 << 20}), Arrays: arrays})
	testenv.Check(t, err)
	return report
}

func digestOf(t *testing.T, files map[string][]byte) string {
	t.Helper()
	report := run(t, zarrtest.NewStore(files))
	if !report.OK || report.Arrays[0].Digest == "" {
		t.Fatalf("%+v", report)
	}
	return report.Arrays[0].Digest
}

func TestDigestFollowsValuesAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		model := zarrtest.Random(random, 14)
		if i == 0 { // rows longer than a segment
			model = zarrtest.Array{Shape: []int64{2, 5000}, Chunks: []int64{1, 1500}, Size: 8, Absent: 0.3}
		}
		values := model.Values(grid.Whole(model.Shape))
		plain := zarrtest.Array{Shape: model.Shape, Chunks: model.Shape, Size: model.Size}
		inOneChunk := func() string {
			return digestOf(t, map[string][]byte{
				"zarr.json": bytes.Replace(plain.Metadata(), []byte(`"fill_value":7`), []byte(`"fill_value":0`), 1),
				"c" + strings.Repeat("/0", len(model.Shape)): slices.Clone(values),
			})
		}
		want := digestOf(t, model.Files(""))
		if got := inOneChunk(); got != want {
			t.Fatalf("%+v has %s, but in one chunk %s", model, want, got)
		}
		a, b := random.IntN(len(values)), random.IntN(len(values))
		if values[a] == values[b] {
			values[a] ^= 1 << random.IntN(8)
		} else {
			values[a], values[b] = values[b], values[a]
		}
		if inOneChunk() == want {
			t.Fatalf("%+v keeps its digest after a change of bytes %d and %d", model, a, b)
		}
	}
}

func TestCorpus(t *testing.T) {
	open := func(location string) (store.Dir, error) {
		return source.Open(t.Context(), location, source.Options{Cache: cache.New(cache.Options{})})
	}
	digests := map[string]string{}
	for _, c := range testenv.Corpus(t).Cases {
		root, err := open(c.Source)
		testenv.Check(t, err)
		report := run(t, root)
		if !report.OK {
			t.Errorf("%s: %+v", c.Name, report.Problems)
		}
		for _, want := range c.Arrays {
			at := slices.IndexFunc(report.Arrays, func(a check.Array) bool { return a.Path == want.Path })
			if at < 0 {
				t.Errorf("%s: %q was not checked", c.Name, want.Path)
				continue
			}
			got := report.Arrays[at].Digest
			if values, seen := digests[got]; seen && values != want.SHA256 {
				t.Errorf("%s: %q shares its digest with other values", c.Name, want.Path)
			}
			digests[got] = want.SHA256
		}
	}
	for _, c := range testenv.Corpus(t).Invalid {
		if root, err := open(c.Source); err == nil && run(t, root).OK {
			t.Errorf("%s passes, although %s", c.Name, c.Why)
		}
	}
}

func TestNamesEachDamagedAndStrayKey(t *testing.T) {
	flat := zarrtest.Array{Shape: []int64{8}, Chunks: []int64{2}, Size: 1, Compressor: "crc32c"}
	sharded := flat
	sharded.Shards = []int64{4}
	files := zarrtest.Files(map[string]zarrtest.Array{"flat": flat, "g/sharded": sharded, "sound": flat, "unreachable": flat})
	files["flat/c/1"], files["flat/c/3"] = []byte{}, []byte("123456")
	files["flat/c/4"], files["flat/c/01"], files["lost/c/0"] = []byte("beyond"), []byte("misspelt"), []byte("no metadata")
	files["g/sharded/c/0"][0] ^= 1
	files["g/sharded/c/0"][6] ^= 1
	files["g/sharded/c/1"] = files["g/sharded/c/1"][:9]
	files["broken/zarr.json"], files["broken/0/0"] = []byte("{"), []byte("not stray")
	root := zarrtest.NewStore(files)
	root.Before = func(key string) error {
		if key == "unreachable/c/2" {
			return errors.New("refused")
		}
		return nil
	}
	report := run(t, root)
	var keys, withDigest []string
	for _, problem := range report.Problems {
		keys = append(keys, problem.Key)
	}
	for _, array := range report.Arrays {
		if array.Digest != "" {
			withDigest = append(withDigest, array.Path)
		}
	}
	if report.OK || !slices.Equal(keys, []string{"broken/zarr.json", "flat/c/1", "flat/c/3", "g/sharded/c/0", "g/sharded/c/1", "unreachable/c/2"}) ||
		!slices.Equal(report.Stray, []string{"flat/c/01", "flat/c/4", "lost/c/0"}) || !slices.Equal(withDigest, []string{"sound"}) ||
		!strings.Contains(report.Problems[3].Why, "2 of its chunks") {
		t.Errorf("%+v", report)
	}
	if report := run(t, root, "s*"); !report.OK || len(report.Arrays) != 1 {
		t.Errorf("%+v", report)
	}
}

func TestHugeSparseArrayCostsWhatIsStored(t *testing.T) {
	small := zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{4, 4}, Shards: []int64{8, 8}, Size: 2}
	huge, files := small, small.Files("")
	huge.Shape = []int64{1 << 30, 1 << 30}
	files["zarr.json"] = huge.Metadata()
	root := zarrtest.NewStore(files)
	if report := run(t, root); !report.OK || report.Arrays[0].Chunks != 4 || root.Requests.Load() != 3 {
		t.Errorf("%+v after %d requests", report, root.Requests.Load())
	}
}

type unlistable struct{ *zarrtest.Store }

func (unlistable) List(context.Context) iter.Seq2[store.Entry, error] {
	return store.FailedList(store.ErrUnlistable)
}

func TestUnlistableArrayIsCheckedKeyByKey(t *testing.T) {
	files := zarrtest.Array{Shape: []int64{9, 9}, Chunks: []int64{2, 2}, Size: 2, Absent: 0.5}.Files("")
	if report := run(t, unlistable{zarrtest.NewStore(files)}); !report.OK || report.Arrays[0].Digest != digestOf(t, files) {
		t.Errorf("%+v", report)
	}
}

func TestNothingToCheckIsAnError(t *testing.T) {
	root := zarrtest.NewStore(map[string][]byte{"notes.txt": {}})
	if _, err := check.Run(t.Context(), root, check.Options{Cache: cache.New(cache.Options{})}); err == nil {
		t.Error("a folder without Zarr data passes")
	}
}
