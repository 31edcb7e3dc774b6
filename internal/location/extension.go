package location

import (
	"path"
	"slices"
	"strings"
)

// The extensions of the two kinds of file that zarrfs writes as well as reads.
// Those of all other kinds of source are in the table of package source.
var (
	ArchiveExtensions = []string{".zip", ".ozx"}
	LayoutExtensions  = []string{".yaml", ".yml", ".json"}
)

// Ext returns the extension of the last name, in lower case.
func (l Location) Ext() string {
	_, name, _ := l.Split()
	return strings.ToLower(path.Ext(strings.TrimRight(name, "/")))
}

// IsArchive reports whether l is named like a zip.
func (l Location) IsArchive() bool { return slices.Contains(ArchiveExtensions, l.Ext()) }

// IsLayout reports whether l is named like a layout file.
func (l Location) IsLayout() bool { return slices.Contains(LayoutExtensions, l.Ext()) }

// IsZarr reports whether l is named like the top directory of a Zarr store.
func (l Location) IsZarr() bool { return l.Ext() == ".zarr" }
