package concat_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func newOptions(t *testing.T) engine.Options {
	budget := cache.New(cache.Options{Size: 8 << 20})
	t.Cleanup(budget.Close)
	return engine.Options{Cache: budget, TTL: time.Hour}
}

func encode(values ...int32) []byte {
	return testenv.Must(binary.Append(nil, binary.LittleEndian, values))
}

// series returns a stored array of one dimension.
func series(t *testing.T, options engine.Options, chunk int, attributes string, values ...int32) concat.Piece {
	files := map[string][]byte{
		".zarray": fmt.Appendf(nil, `{"zarr_format":2,"shape":[%d],"chunks":[%d],"dtype":"<i4","fill_value":null}`, len(values), chunk),
		".zattrs": []byte("{" + attributes + "}"),
	}
	padded := slices.Concat(values, make([]int32, chunk))
	for start := 0; start < len(values); start += chunk {
		files[fmt.Sprint(start/chunk)] = encode(padded[start : start+chunk]...)
	}
	return pieceOf(testenv.Must(engine.OpenPath(t.Context(), memory.New(files), "", options)))
}

func pieceOf(array *engine.Array) concat.Piece {
	return concat.Piece{Array: array, Encoding: array.Metadata().Attributes, Errorf: fmt.Errorf}
}

func read(t *testing.T, options engine.Options, pieces ...concat.Piece) ([]byte, error) {
	joined, err := concat.Join(pieces, 0, false, options)
	if err != nil {
		return nil, err
	}
	block, err := virtual.Read(t.Context(), joined, grid.Whole(joined.Shape()))
	return block.Bytes, err
}

func TestPiecesNeedNotShareTheirChunks(t *testing.T) {
	o := newOptions(t)
	got, err := read(t, o, series(t, o, 2, "", 1, 2, 3), series(t, o, 1, ""), series(t, o, 3, "", 4, 5, 6, 7), series(t, o, 2, "", 8, 9, 10, 11))
	if err != nil || !bytes.Equal(got, encode(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestAChunkThatIsAlsoAPiecesIsCachedOnce(t *testing.T) {
	const length, size = 16 << 10, 2 * 4 * 16 << 10
	o, values := newOptions(t), make([]int32, length)
	testenv.Must(read(t, o, series(t, o, length, "", values...), series(t, o, length, "", values...)))
	if cached := o.Cache.Stats().Data; cached < size || cached > size*3/2 {
		t.Errorf("%d bytes are cached for an array of %d", cached, size)
	}
}

func TestTimesCountFromTheFirstPiecesDate(t *testing.T) {
	const january, february = `"units":"days since 2020-01-01"`, `"units":"days since 2020-02-01"`
	o := newOptions(t)
	first := series(t, o, 2, january, 0, 1)
	if got, err := read(t, o, first, series(t, o, 2, february, 0, 1)); err != nil || !bytes.Equal(got, encode(0, 1, 31, 32)) {
		t.Errorf("got %v and %v", got, err)
	}
	_, err := read(t, o, first, series(t, o, 2, february, math.MaxInt32))
	testenv.WantFailure(t, err, "does not fit its type")
	_, err = read(t, o, first, series(t, o, 2, `"units":"K"`, 0))
	testenv.WantFailure(t, err, `"units"`, "mean different things")
}

func TestTheArrangementChangesOnlyWhenElementsMove(t *testing.T) {
	o := newOptions(t)
	nested := func(a, b, c int) string {
		zeros := func(length int) concat.Piece { return series(t, o, 2, "", make([]int32, length)...) }
		inner := testenv.Must(concat.Join([]concat.Piece{zeros(b), zeros(c)}, 0, false, o))
		return testenv.Must(concat.Join([]concat.Piece{zeros(a), pieceOf(inner)}, 0, false, o)).Arrangement()
	}
	before := nested(2, 2, 2)
	if nested(2, 2, 3) != before || nested(2, 3, 2) == before || nested(3, 2, 2) == before {
		t.Errorf("%s became %s, %s and %s", before, nested(2, 2, 3), nested(2, 3, 2), nested(3, 2, 2))
	}
}
