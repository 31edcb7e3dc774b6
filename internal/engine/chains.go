package engine

import (
	"fmt"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/store"
)

// A chainDecoder decodes chunks with Zarr's codecs. A chain is made for one shape, so a
// rectilinear grid needs several, which are kept in the cache.
type chainDecoder struct {
	table *chunkTable
	// spec and largest are those of the largest chunk.
	spec    codec.Spec
	largest *codec.Chain
}

func (d *chainDecoder) decode(c *chunk, encoded []byte, _ store.File) error {
	chain, err := d.chainAt(c.position)
	if err != nil {
		return err
	}
	if d.spec.Type.Variable() {
		c.Elements, err = chain.DecodeElements(encoded)
		return err
	}
	c.allocate()
	return chain.DecodePadded(c.storedPart(), encoded)
}

type chainKey struct {
	decoder *chainDecoder
	shape   string
}

func (d *chainDecoder) chainAt(position int64) (*codec.Chain, error) {
	if !d.table.rectilinear {
		return d.largest, nil
	}
	spec := d.spec
	spec.Shape = d.table.shapeAt(position)
	key := chainKey{d, fmt.Sprint(spec.Shape)}
	if chain, found := cache.Get[*codec.Chain](d.table.Cache, key); found {
		return chain, nil
	}
	chain, err := codec.NewChain(spec)
	if err != nil {
		return nil, err
	}
	const chainCost = 2 << 10
	d.table.Cache.Put(cache.Index, key, chain, chainCost)
	return chain, nil
}
