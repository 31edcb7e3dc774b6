package writeback

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// difference names what would make the chunks of an array, which has that
// layout or none, unreadable under new metadata.
func difference(before *meta.Array, layout *shardcodec.Layout, after *meta.Array) string {
	codecs := before.Codecs
	if layout != nil {
		codecs = layout.Codecs
	}
	switch {
	case after == nil:
		return "node type"
	case !before.Type.Equal(after.Type):
		return "data type"
	case !sameChunks(before, layout, after):
		return "chunk shape"
	case before.Keys != after.Keys:
		return "chunk key encoding"
	case !slices.EqualFunc(codecs, after.Codecs, sameCodec):
		return "codecs"
	}
	return ""
}

// sameChunks allows a rectilinear grid to gain or lose chunks at its end.
func sameChunks(before *meta.Array, layout *shardcodec.Layout, after *meta.Array) bool {
	switch {
	case layout != nil:
		return slices.Equal(layout.ChunkShape, after.Chunks)
	case before.IsRectilinear() || after.IsRectilinear():
		return before.Grid().Agrees(after.Grid())
	}
	return slices.Equal(before.Chunks, after.Chunks)
}

// sameCodec allows for libraries that spell out defaults, or leave them out.
func sameCodec(a, b meta.Codec) bool {
	for key := range a.Config.All() {
		if a.Config.Has(key) && b.Config.Has(key) && canonical(a.Config.Value(key)) != canonical(b.Config.Value(key)) {
			return false
		}
	}
	return a.Name == b.Name
}

// canonical spells a JSON value whatever the order of its keys.
func canonical(value any) string {
	var parts []string
	switch value := value.(type) {
	case meta.Object:
		for key := range value.All() {
			parts = append(parts, fmt.Sprintf("%q:%s", key, canonical(value.Value(key))))
		}
		slices.Sort(parts)
	case []any:
		for _, element := range value {
			parts = append(parts, canonical(element))
		}
	default:
		return fmt.Sprint(value)
	}
	return "(" + strings.Join(parts, ",") + ")"
}

// encodingOf digests what gives a staged chunk its meaning and its place. It is
// part of the journal's format. It leaves out the settings of compressors that
// describe their own output, since libraries respell them.
func encodingOf(array *meta.Array, layout *shardcodec.Layout) string {
	text := fmt.Appendf(nil, "%s %x %v %v %t%s", array.Type.TypeString(), array.Fill, array.Chunks, layout.ChunkShape, array.Keys.Prefixed, array.Keys.Separator)
	for _, codec := range layout.Codecs {
		text = fmt.Appendf(text, " %s", codec.Name)
		switch codec.Name {
		case "zstd", "gzip", "blosc":
		case "bytes":
			text = fmt.Appendf(text, "%t", codec.Config.Value("endian") == "big")
		default:
			text = append(text, canonical(codec.Config)...)
		}
	}
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}
