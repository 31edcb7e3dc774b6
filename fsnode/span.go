package fsnode

import "os"

var pageSize = int64(os.Getpagesize())

// A span is the bytes of a file from start up to stop. It is empty unless its size is positive.
type span struct{ start, stop int64 }

func (s span) size() int64 { return s.stop - s.start }

func (s span) shift(by int64) span { return span{s.start + by, s.stop + by} }

func (s span) contains(other span) bool { return s.start <= other.start && other.stop <= s.stop }

func (s span) overlaps(other span) bool { return s.intersection(other).size() > 0 }

func (s span) intersection(other span) span {
	return span{max(s.start, other.start), min(s.stop, other.stop)}
}

// union includes what lies between the two.
func (s span) union(other span) span { return span{min(s.start, other.start), max(s.stop, other.stop)} }

// wholePages widens s to the pages that it touches.
func (s span) wholePages() span {
	return span{s.start &^ (pageSize - 1), (s.stop + pageSize - 1) &^ (pageSize - 1)}
}
