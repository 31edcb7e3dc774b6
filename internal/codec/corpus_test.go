package codec_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func loadArray(dir string) (*meta.Array, error) {
	if text, err := os.ReadFile(filepath.Join(dir, meta.V3Key)); err == nil {
		node, err := meta.ParseV3(text)
		return node.Array, err
	}
	text, err := os.ReadFile(filepath.Join(dir, meta.V2ArrayKey))
	if err != nil {
		return nil, err
	}
	return meta.ParseV2Array(text, nil)
}

func specOf(a *meta.Array) codec.Spec {
	return codec.Spec{Format: a.Format, Codecs: a.Codecs, Type: a.Type, Shape: a.Chunks, Fill: a.Fill}
}

// decodeElements decodes a chunk of any type.
func decodeElements(chain *codec.Chain, dtype meta.DataType, stored []byte) ([][]byte, error) {
	if dtype.Variable() {
		return chain.DecodeElements(stored)
	}
	chunk := make([]byte, chain.Size())
	err := chain.Decode(chunk, stored)
	return slices.Collect(slices.Chunk(chunk, dtype.Size)), err
}

func encodeElements(chain *codec.Chain, dtype meta.DataType, elements [][]byte) ([]byte, error) {
	if dtype.Variable() {
		return chain.EncodeElements(nil, elements)
	}
	return chain.Encode(nil, bytes.Join(elements, nil))
}

// readArray returns an array's values, as the corpus hashes them.
func readArray(dir string) ([]byte, error) {
	a, err := loadArray(dir)
	if err != nil {
		return nil, err
	}
	chain, err := codec.NewChain(specOf(a))
	if err != nil {
		return nil, err
	}
	values := slices.Repeat([][]byte{a.Fill}, int(grid.Product(a.Shape...)))
	for index := range grid.Whole(a.Shape).Chunks(a.Chunks).Points() {
		stored, err := os.ReadFile(filepath.Join(dir, a.Keys.Format(index)))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		elements, err := decodeElements(chain, a.Type, stored)
		if err != nil {
			return nil, err
		}
		for point := range grid.Cell(index, a.Chunks).Points() {
			if grid.Within(point, a.Shape) {
				values[grid.Ravel(point, a.Shape)] = elements[0]
			}
			elements = elements[1:]
		}
	}
	return flatten(a.Type, values), nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func TestCorpus(t *testing.T) {
	for _, c := range testenv.Corpus(t).Cases {
		if !isDirectory(c.Source) {
			continue
		}
		for _, array := range c.Arrays {
			t.Run(c.Name+"/"+array.Path, func(t *testing.T) {
				values, err := readArray(filepath.Join(c.Source, array.Path))
				if err != nil {
					t.Fatal(err)
				}
				want := array.SHA256
				if array.RawSHA256 != "" {
					want = array.RawSHA256
				}
				if got := sha256.Sum256(values); hex.EncodeToString(got[:]) != want {
					t.Errorf("the values hash to %x, want %s", got, want)
				}
			})
		}
	}
}

func TestInvalidCorpus(t *testing.T) {
	for _, c := range testenv.Corpus(t).Invalid {
		if !isDirectory(c.Source) {
			continue
		}
		_, err := readArray(filepath.Join(c.Source, c.Array))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: got %v, want an error because %s", c.Name, err, c.Why)
		}
	}
}
