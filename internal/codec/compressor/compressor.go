// Package compressor is what --codec means, and how both Zarr formats spell that.
package compressor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Setting is one of the codecs that both formats have, each spelled in its
// own way, or "none".
type Setting struct {
	Name     string
	level    int
	checksum bool // of zstd

	cname, shuffle string // of Blosc
	blockSize      int
}

// shuffleNames returns v3's names by v2's numbers.
func shuffleNames() []string { return []string{"noshuffle", "shuffle", "bitshuffle"} }

// Default returns the named compressor with its usual settings.
func Default(name string) (_ Setting, known bool) {
	switch name {
	case "zstd":
		return Setting{Name: name, level: 3}, true
	case "gzip":
		return Setting{Name: name, level: 6}, true
	case "blosc":
		return Setting{Name: name, level: 5, cname: "lz4", shuffle: "shuffle"}, true
	}
	return Setting{Name: name}, name == "none"
}

// Parse parses a name and its settings, which may have names too.
func Parse(text string) (Setting, error) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ':' || r == ',' || r == ' ' })
	if len(words) == 0 {
		words = []string{""}
	}
	c, known := Default(words[0])
	if !known {
		return c, option.Errorf("--codec %q: choose zstd, gzip, blosc or none, with any settings after it, as in zstd:9", text)
	}
	for _, word := range words[1:] {
		if !c.set(word) {
			return c, option.Errorf("--codec %q: %q does not fit; %s takes %s", text, word, c.Name, map[string]string{
				"none": "no settings", "gzip": "a level from 0 to 9", "zstd": `a level from -7 to 22, and "checksum"`,
				"blosc": "lz4, lz4hc, zstd or zlib, a level from 0 to 9, noshuffle, shuffle or bitshuffle, and blocksize=BYTES",
			}[c.Name])
		}
	}
	return c, nil
}

// Add adds a compressor, spelled as for [Parse], to the codecs of an
// array that has neither one nor shards.
func Add(array *meta.Array, codec string) error {
	c, err := Parse(codec)
	if codecs := c.Codecs(array.Format, array.Type.Size); err == nil && codecs != nil {
		array.Codecs, array.NoCompressor = append(array.Codecs, codecs...), false
	}
	return err
}

func (c *Setting) set(word string) (valid bool) {
	key, value, named := strings.Cut(word, "=")
	if !named {
		value = word
	}
	is := func(keys ...string) bool { return !named || slices.Contains(keys, key) }
	number, err := strconv.Atoi(value)
	switch blosc := c.Name == "blosc"; {
	case err == nil && is("level", "clevel"):
		c.level = number
		if c.Name == "zstd" {
			c.level = cmp.Or(number, 3)
			return -7 <= number && number <= 22
		}
		return c.Name != "none" && 0 <= number && number <= 9
	case c.Name == "zstd" && (word == "checksum" || word == "checksum=true" || word == "checksum=false"):
		c.checksum = value != "false"
	case blosc && is("cname") && slices.Contains([]string{"lz4", "lz4hc", "zstd", "zlib"}, value):
		c.cname = value
	case blosc && is("shuffle") && slices.Contains(shuffleNames(), value):
		c.shuffle = value
	case blosc && key == "blocksize" && err == nil && number >= 0:
		c.blockSize = number
	default:
		return false
	}
	return true
}

// Of understands a codec of either format.
func Of(codec meta.Codec, typeSize int) (_ Setting, ok bool) {
	c, known := Default(BareName(codec))
	config := codec.Config
	if !known || cmp.Or(config.Decode("level", &c.level), config.Decode("clevel", &c.level), config.Decode("checksum", &c.checksum),
		config.Decode("cname", &c.cname), config.Decode("blocksize", &c.blockSize)) != nil {
		return c, false
	}
	switch shuffle := fmt.Sprint(config.Value("shuffle")); {
	case c.Name == "zstd":
		c.level = cmp.Or(c.level, 3)
	case c.Name == "gzip" && c.level < 0:
		c.level = 6
	case c.Name != "blosc":
	case slices.Contains([]string{"0", "noshuffle", "NONE"}, shuffle):
		c.shuffle = "noshuffle"
	case slices.Contains([]string{"2", "bitshuffle", "BIT"}, shuffle) || shuffle == "-1" && typeSize <= 1:
		c.shuffle = "bitshuffle"
	}
	return c, true
}

// Codecs spells the compressor in a format.
func (c Setting) Codecs(format, typeSize int) []meta.Codec {
	var config meta.Object
	switch c.Name {
	case "none":
		return nil
	case "blosc":
		config.Set("cname", c.cname)
		config.Set("clevel", c.level)
		config.Set("shuffle", slices.Index(shuffleNames(), c.shuffle))
		if format == 3 {
			config.Set("shuffle", c.shuffle)
			config.Set("typesize", 1)
			if 1 < typeSize && typeSize < 256 { // its header has one byte for it
				config.Set("typesize", typeSize)
			}
		}
		config.Set("blocksize", c.blockSize)
	default:
		config.Set("level", c.level)
		if c.Name == "zstd" && format == 3 { // zarr-python 2 refuses the key
			config.Set("checksum", c.checksum)
		}
	}
	return []meta.Codec{{Name: c.Name, Config: config}}
}

// BareName returns a codec's name as Zarr v2 has it.
func BareName(codec meta.Codec) string { return strings.TrimPrefix(codec.Name, "numcodecs.") }
