package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"hash/crc32"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const checksumSize = 4

var errNoChecksum = errors.New("the data is too short to hold a checksum")

func compareChecksums(stored []byte, computed uint32) error {
	if want := binary.LittleEndian.Uint32(stored); want != computed {
		return fmt.Errorf("checksum mismatch: stored %08x, computed %08x", want, computed)
	}
	return nil
}

func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

func (b *builder) addCRC32C(config meta.Object) error {
	return b.addChecksum(config, "end", func(data []byte) uint32 { return crc32.Checksum(data, castagnoli()) })
}

// addChecksum adds a little-endian checksum at location, unless config moves it.
func (b *builder) addChecksum(config meta.Object, location string, sum func([]byte) uint32) error {
	if err := config.Decode("location", &location); err != nil {
		return err
	}
	if location != "start" && location != "end" {
		return fmt.Errorf(`"location" is %q, want "start" or "end"`, location)
	}
	strip := func(src []byte) ([]byte, error) {
		if len(src) < checksumSize {
			return nil, errNoChecksum
		}
		data, stored := src[:len(src)-checksumSize], src[len(src)-checksumSize:]
		if location == "start" {
			data, stored = src[checksumSize:], src[:checksumSize]
		}
		return data, compareChecksums(stored, sum(data))
	}
	encode := func(dst, src []byte) ([]byte, error) {
		if location == "start" {
			return append(binary.LittleEndian.AppendUint32(dst, sum(src)), src...), nil
		}
		return binary.LittleEndian.AppendUint32(append(dst, src...), sum(src)), nil
	}
	encoded := b.extent
	encoded.size += checksumSize
	b.push(stage{strip: strip, encode: encode}, encoded)
	return nil
}

func (b *builder) addCRC32(config meta.Object) error {
	return b.addChecksum(config, "start", crc32.ChecksumIEEE)
}

func (b *builder) addAdler32(config meta.Object) error {
	return b.addChecksum(config, "start", adler32.Checksum)
}

func (b *builder) addFletcher32(config meta.Object) error {
	return b.addChecksum(config, "end", checksum.Fletcher32)
}

func (b *builder) addLookup3(config meta.Object) error {
	var seed uint32
	if err := config.Decode("initval", &seed); err != nil {
		return err
	}
	if config.Has("prefix") {
		return errors.New(`a "prefix" is not supported`)
	}
	return b.addChecksum(config, "end", func(data []byte) uint32 { return checksum.Lookup3(data, seed) })
}
