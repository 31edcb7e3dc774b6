package h5read

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/paged"
	"github.com/zarrfs/zarrfs/store"
)

const signature = "\x89HDF\r\n\x1a\n"

// ErrNotHDF5 is how [Open] refuses a file without HDF5's signature.
var ErrNotHDF5 = errors.New("this is no HDF5 file")

// A File is one version of an HDF5 file. It is safe for concurrent use.
type File struct {
	// Root is the address of the root group.
	Root int64

	widths
	file    store.File
	cache   *cache.Cache
	version string
	// base is where the superblock is. Addresses count from there.
	base  int64
	size  int64
	pages *paged.Reader
	// extension is the address of the superblock's further messages, or Undefined.
	extension int64
}

// Open finds and checks the superblock. It refuses a file that is cut short, or whose metadata
// may be out of date.
func Open(ctx context.Context, file store.File, c *cache.Cache) (*File, error) {
	info := file.Info()
	f := &File{file: file, cache: c, version: info.Version, size: info.Size, pages: paged.NewReader(file, c, cache.Data), extension: Undefined}
	var err error
	f.base, err = f.findSuperblock(ctx)
	if err != nil {
		return nil, err
	}
	if err := f.readSuperblock(ctx); err != nil {
		return nil, err
	}
	return f, f.checkExtension(ctx)
}

// checkExtension refuses a file with a metadata cache image, which the specification does not
// describe. The library then writes its latest changes only there, and leaves the old headers and
// indexes in their places. Going by those, new chunks would read as fill values.
func (f *File) checkExtension(ctx context.Context) error {
	if f.extension == Undefined {
		return nil
	}
	extension, err := f.header(ctx, f.extension)
	if err != nil {
		return err
	}
	if extension.has(cacheImageMessage) {
		return &Fault{Reason: "the HDF5 file has a metadata cache image, which is not read; write that back into the file with `h5clear -m`"}
	}
	return nil
}

// findSuperblock looks at the start, and behind a user block of 512 bytes or a larger power of two.
func (f *File) findSuperblock(ctx context.Context) (int64, error) {
	for offset := int64(0); offset+int64(len(signature)) <= f.size; offset = max(2*offset, 512) {
		var found []byte
		var err error
		if offset < f.pages.PageSize {
			found, err = f.read(ctx, offset, int64(len(signature)))
		} else {
			found, err = store.ReadRange(ctx, f.file, store.Range{Offset: offset, Length: int64(len(signature))})
		}
		if err != nil || string(found) == signature {
			return offset, err
		}
	}
	return 0, ErrNotHDF5
}

func (f *File) readSuperblock(ctx context.Context) error {
	const maxSuperblockSize = 256
	data, err := f.readUpTo(ctx, 0, maxSuperblockSize)
	if err != nil {
		return err
	}
	c := f.cursor(data[len(signature):])
	var base, end int64
	switch version := c.u8(); version {
	case 0, 1:
		base, end, err = f.parseOldSuperblock(c, version)
	case 2, 3:
		base, end, err = f.parseSuperblock(c, version, data)
	default:
		err = Unsupported("version %d of HDF5's superblock", version)
	}
	if err != nil {
		return err
	}
	if c.failed {
		return damaged("the superblock is invalid or cut short")
	}
	// A user block may have been put before the file after it was written.
	end += f.base - base
	if end > f.size {
		return &Fault{Reason: fmt.Sprintf("the HDF5 file is cut short: it has %d of its %d bytes; copy or download it again", f.size, end)}
	}
	return nil
}

func (f *File) parseWidths(c *cursor) {
	valid := func(size int) bool { return size == 2 || size == 4 || size == 8 || size == 16 }
	f.widths = widths{addressSize: c.u8(), lengthSize: c.u8()}
	c.require(valid(f.addressSize) && valid(f.lengthSize))
	c.widths = f.widths
}

func (f *File) parseOldSuperblock(c *cursor, version int) (base, end int64, err error) {
	c.skip(4) // versions of other structures
	f.parseWidths(c)
	c.skip(9 + 4*version) // sizes of B-tree nodes, and flags that the library ignores
	base = c.address()
	c.address() // of free space
	end = c.address()
	driver := c.address()
	f.Root = parseSymbol(c).address
	if driver != Undefined && !c.failed {
		err = Unsupported("an HDF5 file that a driver has split into several")
	}
	return base, end, err
}

func (f *File) parseSuperblock(c *cursor, version int, data []byte) (base, end int64, err error) {
	const openForWriting, singleWriterMultipleReaders = 0x01, 0x04
	f.parseWidths(c)
	flags := c.u8()
	base, f.extension, end, f.Root = c.address(), c.address(), c.address(), c.address()
	c.skip(checksumSize)
	switch {
	case c.failed:
	case !checksumMatches(data[:len(data)-len(c.data)]):
		err = damaged("the superblock has a wrong checksum")
	case version >= 3 && flags&(openForWriting|singleWriterMultipleReaders) == openForWriting:
		// Chunks that the writer has not flushed would read as fill values.
		err = &Fault{Reason: "the HDF5 file is open for writing, or its writer never closed it; wait for the writer, or accept the file as it is with `h5clear -s`"}
	}
	return base, end, err
}
