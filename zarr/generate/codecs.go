package generate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Codec is a filter or compressor as numcodecs configures it, such as
// Codec{"id": "zstd", "level": 3}. In Zarr v3 it becomes its equivalent.
type Codec map[string]any

// addCodecs puts the array's order, filters and compressor around the plain
// serializer that the metadata has.
func (a *Array) addCodecs(spec *virtual.Spec) error {
	m := spec.Metadata
	var before, after []meta.Codec
	if a.Order != "C" && a.Order != "F" {
		return fmt.Errorf(`its Order is %q, want "C" or "F"`, a.Order)
	} else if a.Order == "F" && len(m.Shape) > 0 {
		before = append(before, meta.FortranOrder(len(m.Shape)))
	}
	declared := slices.Clone(a.Filters)
	m.NoCompressor = len(a.Compressor) == 0
	if !m.NoCompressor {
		declared = append(declared, a.Compressor)
	}
	for _, entry := range declared {
		c, err := entry.parse()
		if err != nil {
			return err
		}
		onArrays := slices.Contains([]string{"astype", "bitround", "delta", "fixedscaleoffset", "packbits", "quantize"}, c.Name)
		spec.Lossy = spec.Lossy || onArrays
		if m.Format == 3 {
			c = inV3(c, m.Type)
		}
		if onArrays && len(after) == 0 {
			before = append(before, c)
		} else {
			after = append(after, c)
		}
	}
	if len(before)+len(after) == 0 {
		return nil
	}
	m.Codecs = slices.Concat(before, m.Codecs, after)
	return setEncoder(spec)
}

func (c Codec) parse() (meta.Codec, error) {
	config, err := objectOf(c)
	name, named := c["id"].(string)
	if err == nil && !named {
		err = errors.New(`a codec needs an "id"`)
	}
	config.Delete("id")
	return meta.Codec{Name: name, Config: config}, err
}

// inV3 returns the v3 equivalent of a numcodecs codec. It prefers v3's own codecs, which
// more readers know, and fills in their settings, which have no defaults in v3.
func inV3(c meta.Codec, t meta.DataType) meta.Codec {
	orElse := func(key string, value any) {
		if !c.Config.Has(key) {
			c.Config.Set(key, value)
		}
	}
	switch c.Name {
	case "gzip":
		orElse("level", 1)
	case "zstd":
		orElse("level", 0)
		orElse("checksum", false)
	case "blosc":
		shuffle := 1
		if c.Config.Decode("shuffle", &shuffle) == nil {
			c.Config.Set("shuffle", cmp.Or(map[int]string{0: "noshuffle", 2: "bitshuffle"}[shuffle], "shuffle"))
		}
		orElse("cname", "lz4")
		orElse("clevel", 5)
		orElse("typesize", max(t.Size, 1))
		orElse("blocksize", 0)
	default:
		c.Name = "numcodecs." + c.Name
	}
	return c
}

func setEncoder(spec *virtual.Spec) error {
	m := spec.Metadata
	chain, err := codec.NewChain(codec.Spec{Format: m.Format, Codecs: m.Codecs, Type: m.Type, Shape: m.Chunks, Fill: m.Fill})
	if err != nil {
		return err
	}
	if size, fixed := chain.EncodedSize(); fixed {
		spec.EncodedSize = int64(size)
	}
	spec.Encode = func(values engine.Values) ([]byte, error) {
		if m.Type.Variable() {
			return chain.EncodeElements(nil, values.Elements)
		}
		return chain.Encode(nil, values.Bytes)
	}
	return chain.CanEncode()
}
