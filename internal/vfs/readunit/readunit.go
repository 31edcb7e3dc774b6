// Package readunit lets a reader tell a slow file which range it is after, such
// as a chunk, so that the file need not guess from the reads.
package readunit

import "github.com/zarrfs/zarrfs/store"

// A File makes use of being told.
type File interface {
	// Unit is [Of] for this file.
	Unit(offset, length int64) store.File
}

// Of is [store.Section] for a range that will be read whole, at once or in steps.
func Of(file store.File, offset, length int64) store.File {
	if told, ok := file.(File); ok {
		return told.Unit(offset, length)
	}
	return store.Section(file, offset, length)
}
