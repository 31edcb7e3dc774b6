package translate

import (
	"errors"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// FilledChunk returns the stored bytes of a chunk of one value, if the chain can write
// them exactly. It stands in for an absent chunk where [SameFill] does not hold.
func FilledChunk(chain *codec.Chain, dtype meta.DataType, shape []int64, fill []byte) ([]byte, error) {
	if dtype.Variable() {
		return chain.EncodeElements(nil, slices.Repeat([][]byte{fill}, int(grid.Product(shape...))))
	}
	chunk := make([]byte, chain.Size())
	strided.Repeat(chunk, fill)
	stored, err := chain.Encode(nil, chunk)
	if err == nil {
		err = chain.Decode(chunk, stored)
	}
	if err == nil && !strided.Repeats(chunk, fill) {
		err = errors.New("its codecs cannot hold the fill value")
	}
	return stored, err
}
