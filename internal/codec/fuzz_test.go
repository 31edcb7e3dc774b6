package codec_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

type sample struct {
	spec   codec.Spec
	stored []byte
}

// samples returns a small chunk for each codec list in the corpus, and for the
// codecs that it lacks.
func samples(t testing.TB) []sample {
	found := []sample{
		{newSpec(3, "uint8", `"imagecodecs_delta", "bytes", "imagecodecs_lzw"`, 9), []byte(lzwExample)},
		{newSpec(3, "float32", `"imagecodecs_floatpred", "imagecodecs_packbits"`, 2, 3), []byte(packBitsExample)},
		{newSpec(3, "int16", named("packbits", `"first_bit": 1, "last_bit": 5, "padding_encoding": "last_byte"`), 3), []byte{1, 2, 1}},
		{newSpec(3, "int8", named("scale_offset", `"scale": -1, "offset": 3`)+`,"bytes"`, 2), []byte{1, 2}},
		{newSpec(3, "float16", named("cast_value", `"data_type": "int64", "scalar_map": {"decode": [[0, "NaN"]]}`)+","+little, 1), make([]byte, 8)},
		{newSpec(3, "int8", named("cast_value", `"data_type": "float32", "out_of_range": "clamp"`)+","+little, 1), make([]byte, 4)},
	}
	seen := map[string]bool{}
	for _, c := range testenv.Corpus(t).Cases {
		for _, array := range c.Arrays {
			dir := filepath.Join(c.Source, array.Path)
			a, err := loadArray(dir)
			if err != nil {
				continue // not a directory
			}
			stored, err := os.ReadFile(filepath.Join(dir, a.Keys.Format(make([]int64, len(a.Shape)))))
			if key := string(meta.Marshal(a.Codecs)); err == nil && len(stored) < 8<<10 && !seen[key] {
				seen[key] = true
				found = append(found, sample{specOf(a), stored})
			}
		}
	}
	return found
}

// FuzzDecode reaches every decoder. One that succeeds must have written all of
// its output, so what the buffer held before cannot matter.
func FuzzDecode(f *testing.F) {
	all := samples(f)
	for i, s := range all {
		f.Add(uint(i), s.stored)
	}
	f.Fuzz(func(t *testing.T, i uint, stored []byte) {
		spec := all[i%uint(len(all))].spec
		chain := testenv.Must(codec.NewChain(spec))
		if spec.Type.Variable() {
			if elements, err := chain.DecodeElements(stored); err == nil && int64(len(elements)) != grid.Product(spec.Shape...) {
				t.Errorf("got %d elements for the shape %v", len(elements), spec.Shape)
			}
			return
		}
		zeros, ones := make([]byte, chain.Size()), bytes.Repeat([]byte{0xff}, chain.Size())
		if chain.Decode(zeros, stored) == nil && (chain.Decode(ones, stored) != nil || !bytes.Equal(zeros, ones)) {
			t.Error("decoding twice gave two results")
		}
	})
}

// FuzzNewChain checks that whatever codec list is accepted can be run, and that
// integers read back as they were written.
func FuzzNewChain(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.spec.Format == 2, s.spec.Type.TypeString(), []byte(meta.Marshal(s.spec.Codecs)))
	}
	f.Fuzz(func(t *testing.T, v2 bool, dtype string, list []byte) {
		spec := codec.Spec{Format: 3, Shape: []int64{4, 6}}
		if v2 {
			spec.Format = 2
		}
		spec.Type, _ = meta.ParseType(dtype)
		spec.Codecs, _ = meta.ParseCodecs(list)
		chain, err := codec.NewChain(spec)
		if err != nil || chain.Size() == 0 || chain.Size() > 1<<12 {
			return
		}
		chunk := bytes.Repeat([]byte{1}, chain.Size())
		if size, fixed := chain.EncodedSize(); fixed && size < 1<<16 {
			_ = chain.Decode(make([]byte, chain.Size()), make([]byte, size))
		}
		stored, err := chain.Encode(nil, chunk)
		if err == nil && !bytes.Contains(list, []byte("delta")) {
			checkDecodes(t, spec, stored, chunk)
		}
	})
}

func FuzzUnwrap(f *testing.F) {
	spec := newSpec(3, "uint8", `"bytes", "crc32c"`, 5)
	f.Add(testenv.Must(testenv.Must(codec.NewChain(spec)).Encode(nil, []byte("hello"))))
	f.Fuzz(func(t *testing.T, stored []byte) {
		got, err := unwrapAll(spec.Codecs[1:], bytes.NewReader(stored))
		if err == nil && len(got) > 0 {
			checkDecodes(t, newSpec(3, "uint8", `"bytes", "crc32c"`, int64(len(got))), stored, got)
		}
	})
}
