package grid

import (
	"strconv"
	"strings"
)

// Keys is a chunk key encoding.
type Keys struct {
	// Prefixed is true for v3's "default" encoding, whose keys start with "c".
	Prefixed bool
	// Separator is "/" or ".".
	Separator string
}

// Format returns the key of the chunk at index.
func (k Keys) Format(index []int64) string {
	key := make([]byte, 0, 64)
	switch {
	case k.Prefixed:
		key = append(key, 'c')
	case len(index) == 0:
		return "0"
	}
	for _, i := range index {
		if len(key) > 0 {
			key = append(key, k.Separator...)
		}
		key = strconv.AppendInt(key, i, 10)
	}
	return string(key)
}

// Parse returns the index that key names in an array of the given rank. It
// accepts only what [Keys.Format] returns, so a chunk has exactly one name.
func (k Keys) Parse(key string, rank int) ([]int64, bool) {
	if rank == 0 {
		return []int64{}, key == k.Format(nil)
	}
	if k.Prefixed {
		var found bool
		key, found = strings.CutPrefix(key, "c"+k.Separator)
		if !found {
			return nil, false
		}
	}
	index := make([]int64, 0, rank)
	for part := range strings.SplitSeq(key, k.Separator) {
		i, ok := ParseIndex(part)
		if !ok {
			return nil, false
		}
		index = append(index, i)
	}
	return index, len(index) == rank
}

// ParseLeading is [Keys.Parse] that also accepts a directory of chunks, such as
// "c/3", and returns the fewer indices that it has.
func (k Keys) ParseLeading(key string, rank int) ([]int64, bool) {
	if k.Separator != "/" {
		return k.Parse(key, rank)
	}
	given := strings.Count(key, "/")
	if !k.Prefixed {
		given++
	}
	return k.Parse(key, min(rank, given))
}

// ParseIndex parses one part of a chunk key: no sign and no leading zero.
func ParseIndex(text string) (int64, bool) {
	if len(text) > 1 && text[0] == '0' {
		return 0, false
	}
	i, err := strconv.ParseUint(text, 10, 63)
	return int64(i), err == nil
}
