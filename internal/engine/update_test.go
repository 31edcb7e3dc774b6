package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestUpdateChangesItsRegionAlone(t *testing.T) {
	random, ctx, budget := rand.New(rand.NewPCG(3, 1)), t.Context(), cache.New(cache.Options{})
	defer budget.Close()
	for range 200 {
		model := zarrtest.Random(random, 12)
		dir, metadata, err := engine.Find(ctx, memory.New(model.Files("g/a")), "/g/a/")
		testenv.Check(t, err)
		writer, err := engine.NewWriter(dir, metadata, engine.WriteOptions{Cache: budget})
		testenv.Check(t, err)
		whole, box, size := grid.Whole(model.Shape), grid.Box{}, metadata.Type.Size
		for _, length := range model.Shape {
			a, b := random.Int64N(length+1), random.Int64N(length+1)
			box.Start, box.Stop = append(box.Start, min(a, b)), append(box.Stop, max(a, b))
		}
		want, values := model.Values(whole), []byte{}
		for index := range box.Points() {
			element := want[grid.Ravel(index, model.Shape)*int64(size):][:size]
			element[0] = byte(random.Uint32())
			values = append(values, element...)
		}
		testenv.Check(t, writer.Update(ctx, box, engine.Values{Bytes: values}))

		array, err := engine.Open(dir, metadata, engine.Options{Cache: budget})
		testenv.Check(t, err)
		got := make([]byte, len(want))
		testenv.Check(t, array.Read(ctx, got, whole))
		if !bytes.Equal(got, want) {
			t.Fatalf("after an update of %v, %s holds %v, want %v", box, model.Metadata(), got, want)
		}
	}
}

func TestUpdateOfStrings(t *testing.T) {
	ctx, budget := t.Context(), cache.New(cache.Options{})
	defer budget.Close()
	dir, metadata, err := engine.Find(ctx, memory.New(map[string][]byte{".zarray": []byte(`{"zarr_format": 2, "shape": [3],
		"chunks": [2], "dtype": "|O", "fill_value": "", "filters": [{"id": "vlen-utf8"}]}`)}), "")
	testenv.Check(t, err)
	writer, err := engine.NewWriter(dir, metadata, engine.WriteOptions{Cache: budget})
	testenv.Check(t, err)
	update := func(start int64, words string) error {
		elements := bytes.Fields([]byte(words))
		return writer.Update(ctx, grid.Box{Start: []int64{start}, Stop: []int64{start + int64(len(elements))}}, engine.Values{Elements: elements})
	}
	testenv.Check(t, errors.Join(update(0, "one two"), update(1, "2 three")))
	if update(-1, "a b") == nil || update(2, "a b") == nil {
		t.Error("a region that leaves the array was accepted")
	}
	array, err := engine.Open(dir, metadata, engine.Options{Cache: budget})
	testenv.Check(t, err)
	got, err := array.ReadElements(ctx, grid.Whole(metadata.Shape))
	if text := fmt.Sprintf("%s", got); text != "[one 2 three]" {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestFindRefusesWhatIsNoArray(t *testing.T) {
	root := memory.New(map[string][]byte{".zgroup": []byte(`{"zarr_format": 2}`), "bad/.zarray": []byte("{")})
	for _, path := range []string{"", "absent", "bad", "../a"} {
		if _, _, err := engine.Find(t.Context(), root, path); err == nil || errors.Is(err, store.ErrNotFound) {
			t.Errorf("%q: got %v", path, err)
		}
	}
}
