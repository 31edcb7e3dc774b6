// Package meta reads and writes the metadata of Zarr v2 and v3 as one model.
// It does no I/O.
//
// The JSON here is Python's: it may hold the bare words NaN, Infinity and
// -Infinity, which encoding/json refuses. [Object] keeps them, along with key
// order and the spelling of numbers, so a document can be edited in one place
// and stay the same in all others.
package meta

// Limits on metadata. Anything beyond them is refused.
const (
	// MaxDocumentSize is the size in bytes of the largest JSON document.
	MaxDocumentSize = 256 << 20
	// MaxNesting is how deeply JSON objects and lists may nest.
	MaxNesting = 128
	// MaxKeys is how many keys one JSON object may have.
	MaxKeys = 1 << 20
	// MaxAttributesSize is the size in bytes of the largest attributes of one node that
	// are encoded anew, which takes several times their size in memory.
	MaxAttributesSize = 64 << 20
	// MaxRank is the largest number of dimensions.
	MaxRank = 32
	// MaxRuns is how many runs of equal lengths the axes of a rectilinear grid may have together.
	MaxRuns = 1 << 20
	// MaxElementSize is the size in bytes of the largest fixed-size element.
	MaxElementSize = 16 << 20
)
