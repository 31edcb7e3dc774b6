package kerchunk

import (
	"maps"
	"slices"
	"strings"
)

// A sampler keeps a few locations that stand for many.
type sampler struct {
	byFolder map[string]string
	// least and greatest have the prefix that all share, however many folders there are.
	least, greatest string
}

func (s *sampler) add(at string) {
	const maxFolders = 1 << 10
	if s.byFolder == nil {
		s.byFolder, s.least = map[string]string{}, at
	}
	s.least, s.greatest = min(s.least, at), max(s.greatest, at)
	slash := strings.LastIndexByte(at, '/') + 1
	folder := at[:slash]
	if strings.HasPrefix(at[slash:], ".") { // a hidden file needs a prefix of its own
		folder = at
	}
	if len(s.byFolder) < maxFolders {
		s.byFolder[folder] = at
	}
}

func (s *sampler) locations() []string {
	if s.byFolder == nil {
		return nil
	}
	return append(slices.Sorted(maps.Values(s.byFolder)), s.least, s.greatest)
}
