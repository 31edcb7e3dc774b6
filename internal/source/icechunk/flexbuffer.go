package icechunk

import (
	"bytes"
	"fmt"
)

// The types of a FlexBuffer (https://flatbuffers.dev/flexbuffers/) that containers are made of.
const (
	flexString = 5
	flexMap    = 9
)

// A flexValue is a value in a FlexBuffer. A map or string lies at an offset before its slot.
type flexValue struct {
	*buffer
	slot, slotWidth int64
	// packedType has the type, and in its lowest two bits the width of the value's own numbers.
	packedType uint64
}

// parseContainers reads the containers in the configuration of a repository of version 2.
func parseContainers(config []byte) ([]container, error) {
	b := bufferOf(config)
	width := int64(b.number(b.size-1, 1))
	root := flexValue{b, b.size - 2 - width, width, b.number(b.size-2, 1)}
	var containers []container
	for _, c := range root.member("virtual_chunk_containers").values() {
		containers = append(containers, container{Name: c.member("name").text(), Prefix: c.member("url_prefix").text()})
	}
	if b.err != nil {
		return nil, fmt.Errorf("the configuration in the file %s: %w", repoKey, b.err)
	}
	return containers, nil
}

// before returns where the offset of that width at a position leads.
func (v flexValue) before(at, width int64) int64 {
	if width < 1 || width > 8 {
		v.fail("a number has %d bytes", width)
		return 0
	}
	return at - int64(v.number(at, width))
}

// content returns the start, the width and the length of a value, or no length if it has another type.
func (v flexValue) content(wanted uint64, limit int64) (at, width, length int64) {
	if v.packedType>>2 != wanted {
		return 0, 0, 0
	}
	at, width = v.before(v.slot, v.slotWidth), 1<<(v.packedType&3)
	return at, width, v.atMost(int64(min(v.number(at-width, width), maxConfigSize)), limit, "entries or letters in one value")
}

func (v flexValue) text() string {
	at, _, length := v.content(flexString, maxNameLength)
	text := make([]byte, length)
	v.read(text, at)
	return string(text)
}

// values returns those of a map, in the order of their keys.
func (v flexValue) values() []flexValue {
	at, width, length := v.content(flexMap, maxContainers)
	values := make([]flexValue, length)
	for i := range length {
		values[i] = flexValue{v.buffer, at + i*width, width, v.number(at+length*width+i, 1)}
	}
	return values
}

// member returns the value under a key of a map, or else a null.
func (v flexValue) member(key string) flexValue {
	const maxFields = 256
	at, width, length := v.content(flexMap, maxFields)
	if length == 0 {
		return flexValue{buffer: v.buffer}
	}
	keys, keyWidth := v.before(at-3*width, width), int64(v.number(at-2*width, width))
	wanted := append([]byte(key), 0)
	found := make([]byte, len(wanted))
	for i, value := range v.values() {
		start := v.before(keys+int64(i)*keyWidth, keyWidth)
		if start > v.size-int64(len(found)) {
			continue
		}
		v.read(found, start)
		if bytes.Equal(found, wanted) {
			return value
		}
	}
	return flexValue{buffer: v.buffer}
}
