// Package h5read reads the metadata of an HDF5 file, and finds the bytes of its datasets. It
// follows the HDF5 File Format Specification 4.0, and knows nothing of Zarr or netCDF.
//
// [Open] reads the superblock. From there, [File.Object] reads the header of a group, a
// dataset or a named type. [File.Links] lists a group, [File.Attributes] returns the
// attributes of any object, and [File.Dataset] describes a dataset. The index of its chunks
// is read only as far as [Dataset.Locate] needs it. No filter is undone here.
//
// Structures are small and scattered, so they are read in aligned pages, which the cache
// keeps. Every checksum is verified, and every size is checked against the file and the
// limits below before it is allocated. A tree must get shallower with each step and a
// chain must not return to an address, so cycles end.
//
// An error that the file's content causes is a [*Fault]. Any other may pass.
package h5read

import (
	"errors"
	"fmt"
)

// Limits on a file. Anything beyond them is refused.
const (
	// MaxStructureSize is the size in bytes of the largest object header, heap or node, and
	// of all attributes or all links of one object.
	MaxStructureSize = 256 << 20
	// MaxMembers is how many links, attributes or header messages one object may have.
	MaxMembers = 1 << 20
	// MaxRank is the largest number of axes, as in the HDF5 library.
	MaxRank = 32
	// MaxTypeDepth is how deeply datatypes may nest.
	MaxTypeDepth = 16
	// MaxSoftLinks is how many soft links one path may lead through, as in the HDF5 library.
	MaxSoftLinks = 16
	// maxTreeDepth is more than any B-tree of 2^64 records needs.
	maxTreeDepth = 64
)

// A Fault says that a part of a file is damaged, or that it is sound but cannot be read
// here. Reading it again gives the same answer.
type Fault struct {
	// Feature names what is not supported. It is empty for damage.
	Feature string
	Reason  string
}

func (f *Fault) Error() string { return f.Reason }

// IsFault reports whether err is or wraps a [*Fault].
func IsFault(err error) bool {
	_, found := errors.AsType[*Fault](err)
	return found
}

func damaged(format string, args ...any) error {
	return &Fault{Reason: "the HDF5 file is damaged: " + fmt.Sprintf(format, args...)}
}

// Unsupported returns the fault of a feature that is not read, which the text names.
func Unsupported(format string, args ...any) error {
	feature := fmt.Sprintf(format, args...)
	return &Fault{Feature: feature, Reason: feature + " is not supported"}
}
