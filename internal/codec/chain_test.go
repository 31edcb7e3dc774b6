package codec_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// writable lists bytes-to-bytes codecs that also encode.
func writable() []string {
	return []string{
		`"zstd"`, named("zstd", `"checksum": true`), `"gzip"`, `"numcodecs.zlib"`, `"crc32c"`,
		`"numcodecs.crc32"`, `"numcodecs.adler32"`, `"numcodecs.fletcher32"`, `"numcodecs.jenkins_lookup3"`,
		named("blosc", `"cname": "lz4", "shuffle": "shuffle", "blocksize": 1024`),
		named("blosc", `"cname": "zstd", "shuffle": "bitshuffle"`),
		named("blosc", `"cname": "zlib", "shuffle": "noshuffle", "blocksize": 256`),
		named("blosc", `"cname": "snappy", "shuffle": "shuffle", "typesize": 3`),
	}
}

func randomSpec(random *rand.Rand) codec.Spec {
	shape := make([]int64, random.IntN(4))
	for axis := range shape {
		shape[axis] = testenv.Pick[int64](random, 1, 2, 5, 8, 19)
	}
	dtype := testenv.Pick(random, "uint8", "int16", "int32", "uint64", "complex128", "U3", "str")
	var codecs []string
	for range random.IntN(3) {
		codecs = append(codecs, named("transpose", `"order": `+string(meta.Marshal(random.Perm(len(shape))))))
	}
	if strings.Contains(dtype, "int") && random.IntN(2) == 0 {
		codecs = append(codecs, `"numcodecs.delta"`)
	}
	if dtype == "str" {
		codecs = append(codecs, `"vlen-utf8"`)
	} else {
		codecs = append(codecs, testenv.Pick(random, little, named("bytes", `"endian": "big"`), little+`,"numcodecs.shuffle"`))
	}
	for range random.IntN(4) {
		codecs = append(codecs, testenv.Pick(random, writable()...))
	}
	return newSpec(3, dtype, strings.Join(codecs, ","), shape...)
}

func TestRandomChainsRoundTripConcurrently(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		spec := randomSpec(random)
		chain := testenv.Must(codec.NewChain(spec))
		var group sync.WaitGroup
		for range 3 {
			elements := randomElements(random, spec)
			group.Go(func() {
				got, err := decodeElements(chain, spec.Type, testenv.Must(encodeElements(chain, spec.Type, elements)))
				if err != nil || !slices.EqualFunc(got, elements, bytes.Equal) {
					t.Errorf("%s %v %s: wrong values, or %v", spec.Type, spec.Shape, meta.Marshal(spec.Codecs), err)
				}
			})
		}
		group.Wait()
	}
}

func TestTransposeMatchesItsDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 100 {
		shape := make([]int64, 1+random.IntN(4))
		for axis := range shape {
			shape[axis] = testenv.Pick[int64](random, 1, 2, 3, 17)
		}
		order := random.Perm(len(shape))
		permute := func(index []int64) (permuted []int64) {
			for _, axis := range order {
				permuted = append(permuted, index[axis])
			}
			return permuted
		}
		dtype := testenv.Pick(random, "uint8", "int16", "S3", "float32", "float64")
		spec := newSpec(3, dtype, named("transpose", `"order": `+string(meta.Marshal(order)))+","+little, shape...)
		elements := randomElements(random, spec)
		stored := make([][]byte, len(elements))
		for index := range grid.Whole(shape).Points() {
			stored[grid.Ravel(permute(index), permute(shape))] = elements[grid.Ravel(index, shape)]
		}
		checkDecodes(t, spec, bytes.Join(stored, nil), bytes.Join(elements, nil))
	}
}

// checkRefusesWrongLengths damages a sound chunk at its end.
func checkRefusesWrongLengths(t *testing.T, spec codec.Spec, stored []byte) {
	t.Helper()
	chain := testenv.Must(codec.NewChain(spec))
	refuses := func(what string, damaged []byte) {
		if _, err := decodeElements(chain, spec.Type, damaged); err == nil {
			t.Errorf("%s: accepted a chunk of %d bytes %s", meta.Marshal(spec.Codecs), len(stored), what)
		}
	}
	for _, length := range []int{0, 1, len(stored) / 2, len(stored) - 9, len(stored) - 4, len(stored) - 2, len(stored) - 1} {
		if length >= 0 && length < len(stored) {
			refuses(fmt.Sprint("cut to ", length), stored[:length])
		}
	}
	extras := []string{"\x00", "\x01\x02\x03", "and some more bytes"}
	if last := len(spec.Codecs) - 1; last >= 0 && strings.HasSuffix(spec.Codecs[last].Name, "blosc") {
		extras[0] = "\x00\x01" // zeros alone are padding
		padded := append(bytes.Clone(stored), make([]byte, 16)...)
		got, err := decodeElements(chain, spec.Type, padded)
		want, _ := decodeElements(chain, spec.Type, stored)
		if err != nil || !reflect.DeepEqual(got, want) || chain.Inspect(padded) != nil {
			t.Errorf("%s: a chunk padded with zeros gives other values, or %v", meta.Marshal(spec.Codecs), err)
		}
	}
	for _, extra := range extras {
		refuses(fmt.Sprintf("followed by %q", extra), append(slices.Clip(stored), extra...))
	}
}

func TestWrongLengthsAreErrors(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, last := range append(writable(), `"numcodecs.shuffle"`) {
		for dtype, first := range map[string]string{"int32": little, "str": `"vlen-utf8"`} {
			spec := newSpec(3, dtype, first+","+last, 600)
			stored := testenv.Must(encodeElements(testenv.Must(codec.NewChain(spec)), spec.Type, randomElements(random, spec)))
			checkRefusesWrongLengths(t, spec, stored)
			for _, length := range []int64{1, 599, 601} {
				spec.Shape = []int64{length}
				if _, err := decodeElements(testenv.Must(codec.NewChain(spec)), spec.Type, stored); err == nil {
					t.Errorf("%s %s: 600 elements passed for %d", dtype, last, length)
				}
			}
		}
	}
}

func TestChecksumsNoticeEveryChangedByte(t *testing.T) {
	for _, name := range []string{"crc32c", "crc32", "adler32", "fletcher32", "jenkins_lookup3"} {
		chain := testenv.Must(codec.NewChain(newSpec(2, "uint8", named(name, ""), 13)))
		stored := testenv.Must(chain.Encode(nil, []byte("thirteen byte")))
		for i := range stored {
			damaged := bytes.Clone(stored)
			damaged[i] ^= 4
			if err := chain.Decode(make([]byte, 13), damaged); err == nil || !strings.Contains(err.Error(), "checksum") {
				t.Errorf("%s, byte %d: got %v", name, i, err)
			}
		}
	}
}

func TestDecodeStaysInsideItsBuffer(t *testing.T) {
	for _, last := range writable() {
		spec := newSpec(3, "int32", little+","+last, 3000)
		chain := testenv.Must(codec.NewChain(spec))
		chunk := bytes.Join(randomElements(rand.New(rand.NewPCG(4, 4)), spec), nil)
		stored := testenv.Must(chain.Encode([]byte("kept"), chunk))
		if string(stored[:4]) != "kept" {
			t.Errorf("%s: Encode overwrote what it should append to", last)
		}
		for spare, decode := range map[int]func(dst, src []byte) error{0: chain.Decode, codec.Padding: chain.DecodePadded} {
			buffer := bytes.Repeat([]byte{0xee}, len(chunk)+200)
			if err := decode(buffer[:len(chunk)], stored[4:]); err != nil || !bytes.Equal(buffer[:len(chunk)], chunk) {
				t.Errorf("%s: wrong values, or %v", last, err)
			}
			if len(bytes.Trim(buffer[len(chunk)+spare:], "\xee")) > 0 {
				t.Errorf("%s: wrote more than %d bytes past the end", last, spare)
			}
		}
	}
}

func TestNewChainNamesTheFault(t *testing.T) {
	for want, spec := range map[string]codec.Spec{
		`unsupported codec "zfp"`:     newSpec(3, "int8", `"zfp"`, 2),
		"turns the array into bytes":  newSpec(3, "int8", ``, 2),
		"no codec before it":          newSpec(3, "int8", `"gzip", "bytes"`, 2),
		"has made bytes":              newSpec(3, "int8", `"bytes", "bytes"`, 2),
		`"endian" is missing`:         newSpec(3, "int16", `"bytes"`, 2),
		"not a permutation":           newSpec(3, "int8", named("transpose", `"order": [0, 0]`), 2, 2),
		"have no fixed size":          newSpec(3, "str", `"bytes"`, 2),
		"variable length, not int8":   newSpec(3, "int8", `"vlen-utf8"`, 2),
		"need the filter":             newSpec(2, "str", `"zlib"`, 2),
		"only in Zarr v3":             newSpec(2, "int8", `"bytes"`, 2),
		"limit of 4 GiB":              newSpec(3, "int16", little, 1<<31+1),
		"limit of 1 GiB":              newSpec(3, "str", `"vlen-utf8"`, 1<<40, 1<<40),
		"limit of 8 GiB":              newSpec(2, "int8", named("astype", `"encode_dtype": "<i8"`), 1<<31),
		"limit of 64":                 newSpec(3, "int8", `"bytes"`+strings.Repeat(`,"crc32c"`, 64), 2),
		"not whole elements":          newSpec(2, "int8", named("delta", `"dtype": "<i4"`), 6),
		"but the array holds int8":    newSpec(3, "int8", named("numcodecs.delta", `"dtype": "<i4"`), 8),
		`"scale" is missing`:          newSpec(2, "int8", `"fixedscaleoffset"`, 6),
		"the scale is zero":           newSpec(3, "int8", named("scale_offset", `"scale": 0`), 6),
		`unknown setting "bias"`:      newSpec(3, "int8", named("scale_offset", `"bias": 1`), 6),
		"cannot compute S2 from int8": newSpec(2, "S2", named("astype", `"encode_dtype": "|i1"`), 6),
		"unsupported raw filter 4":    newSpec(2, "int8", named("lzma", `"format": 3, "filters": [{"id": 4}, {"id": 33}]`), 6),
	} {
		if _, err := codec.NewChain(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEncodeRefuses(t *testing.T) {
	for want, list := range map[string]string{
		`"bz2" can be read but not written`:      `"bz2"`,
		`"bitround" can be read but not written`: named("bitround", `"keepbits": 3`),
		"the level is 12":                        named("gzip", `"level": 12`),
		`unknown compressor "lizard"`:            named("blosc", `"cname": "lizard"`),
		"would not read back":                    named("delta", `"dtype": "<i2", "astype": "|i1"`),
		"not whole elements of size 3":           named("shuffle", `"elementsize": 3`),
	} {
		_, err := testenv.Must(codec.NewChain(newSpec(2, "<i2", list, 2))).Encode(nil, []byte{0, 0, 0, 1})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestElementsOwnTheirBytesAndAreText(t *testing.T) {
	chain := testenv.Must(codec.NewChain(newSpec(3, "str", `"vlen-utf8"`, 1)))
	stored := []byte("\x01\x00\x00\x00\x02\x00\x00\x00ok")
	elements := testenv.Must(chain.DecodeElements(stored))
	stored[8] = 0xff
	if string(elements[0]) != "ok" {
		t.Errorf("the element changed to %q with the input", elements[0])
	}
	if _, err := chain.DecodeElements(stored); err == nil {
		t.Error("accepted text that is not UTF-8")
	}
}
