package shuffle

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// checkShuffles compares every function with its definition, and the vector
// versions with the portable ones.
func checkShuffles(t *testing.T, data []byte, size int) {
	t.Helper()
	count := len(data) / size
	byBytes, byBits := bytes.Clone(data), bytes.Clone(data)
	if count%8 == 0 {
		clear(byBits[:count*size])
	}
	for at, value := range data[:count*size] {
		element, b := at/size, at%size
		byBytes[b*count+element] = value
		for bit := 0; bit < 8 && count%8 == 0; bit++ {
			byBits[((8*b+bit)*count+element)/8] |= value >> bit & 1 << (element % 8)
		}
	}
	check := func(name string, want []byte, run func(dst []byte)) {
		buffer := bytes.Repeat([]byte{0xee}, len(want)+64)
		run(buffer[:len(want)])
		if !bytes.Equal(buffer[:len(want)], want) || len(bytes.Trim(buffer[len(want):], "\xee")) > 0 {
			t.Errorf("%s is wrong for %d bytes in elements of %d", name, len(data), size)
		}
	}
	scratch := make([]byte, len(data))
	check("Bytes", byBytes, func(dst []byte) { Bytes(dst, data, size) })
	check("UndoBytes", data, func(dst []byte) { UndoBytes(dst, byBytes, size) })
	check("Bits", byBits, func(dst []byte) { Bits(dst, data, scratch, size) })
	check("UndoBits", data, func(dst []byte) { UndoBits(dst, byBits, scratch, size) })
	if count > 0 {
		planes := slices.Collect(slices.Chunk(byBytes[:count*size], count))
		check("interleavePortable", data[:count*size], func(dst []byte) { interleavePortable(dst, planes, 0) })
	}
	transposed := bytes.Clone(data)
	transposeBitsPortable(transposed)
	check("transposeBits", transposed, func(dst []byte) { copy(dst, data); transposeBits(dst) })
}

func TestShuffles(t *testing.T) {
	data := make([]byte, 20_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for size := 1; size <= 18; size++ {
		for _, count := range []int{0, 1, 7, 8, 31, 32, 33, 64, 255, 256, 264, 1000} {
			checkShuffles(t, data[1:][:count*size], size)
			checkShuffles(t, data[:count*size+size-1], size)
		}
	}
}

func FuzzShuffles(f *testing.F) {
	f.Add(bytes.Repeat([]byte("shuffle"), 128), uint8(3))
	f.Fuzz(func(t *testing.T, data []byte, size uint8) { checkShuffles(t, data, 1+int(size)) })
}

func BenchmarkUndo(b *testing.B) {
	dst, src, scratch := make([]byte, 128<<10), make([]byte, 128<<10), make([]byte, 128<<10)
	for _, size := range []int{2, 4, 8, 16} {
		planes := slices.Collect(slices.Chunk(src, len(src)/size))
		run := func(name string, undo func()) {
			b.Run(fmt.Sprint(name, "-", size), func(b *testing.B) {
				b.SetBytes(int64(len(src)))
				b.ReportAllocs()
				for b.Loop() {
					undo()
				}
			})
		}
		run("bytes", func() { UndoBytes(dst, src, size) })
		run("portable", func() { interleavePortable(dst, planes, 0) })
		run("bits", func() { UndoBits(dst, src, scratch, size) })
	}
}
