package zipfs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

var errChecksum = errors.New("its content does not match its CRC-32, so the archive is damaged")

// An entry is a file in one version of an archive. It does not hold the index,
// which the cache must be free to drop.
type entry struct {
	header
	archive *archive
	file    store.File // the whole archive
	dataEnd int64
	key     string
	version string
	// likelyHeader is a size that its local header is unlikely to exceed.
	likelyHeader int64

	start atomic.Int64 // of its data, or 0 while that is unknown

	mu      sync.Mutex
	summed  int64 // how many leading bytes have been read in order
	sum     uint32
	damaged atomic.Bool
}

func (s snapshot) open(ctx context.Context, n id, key string) (store.File, error) {
	const wrapperAndExtra = 256
	e := &entry{
		header: s.header(n), archive: s.archive, file: s.file, dataEnd: s.dataEnd, key: key,
		version:      s.version + "!" + strconv.Itoa(int(n)),
		likelyHeader: int64(localSize + len(key) + wrapperAndExtra),
	}
	if e.isDeflated() && e.check() == nil {
		return e.archive.fs.Cache.Inflated(ctx, e.Info(), e.inflate)
	}
	return e, nil
}

func (e *entry) Info() store.Info {
	info := e.file.Info()
	info.Size, info.ModTime, info.Version = e.size, e.modTime(), e.version
	info.Computed = false // an entry's checksum is verified only if it is read in order
	return info
}

// check returns what is known to be wrong without reading.
func (e *entry) check() error {
	if why := e.unreadable(); why != "" {
		return errors.New(why)
	}
	if e.offset+localSize+e.compressed > e.dataEnd {
		return errors.New("it reaches past the end of the archive's data")
	}
	if e.damaged.Load() {
		return errChecksum
	}
	return nil
}

// failure names the entry in err, and makes the next lookup see a new version.
func (e *entry) failure(err error) error {
	if errors.Is(err, store.ErrChanged) {
		e.archive.seen.Store(nil)
	}
	return fmt.Errorf("cannot read %s in %s: %w", e.key, e.archive.name, err)
}

func (e *entry) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	return hintedEntry{entry: e}.ReadAt(ctx, p, off)
}

// WithHint implements [vfs.Hinter].
func (e *entry) WithHint(offset, length int64, readsAhead bool) store.File {
	return hintedEntry{e, offset, length, readsAhead}
}

// A hintedEntry passes a reader's hint on to the archive, unless its length is 0.
type hintedEntry struct {
	*entry
	hintOffset, hintLength int64
	readsAhead             bool
}

// readData fills p, given where the entry's data starts in the archive.
func (e hintedEntry) readData(ctx context.Context, p []byte, start, off int64) error {
	archive := e.file
	if e.hintLength > 0 {
		archive = vfs.WithHint(archive, start+e.hintOffset, e.hintLength, e.readsAhead)
	}
	return store.ReadFull(ctx, archive, p, start+off)
}

func (e hintedEntry) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, e.size)
	if len(p) == 0 {
		return 0, end
	}
	err := e.check()
	if err == nil {
		err = e.read(ctx, p, off)
	}
	if err == nil {
		err = e.verify(p, off)
	}
	if err != nil {
		return 0, e.failure(err)
	}
	return len(p), end
}

type startKey string

// read fills p with the entry's bytes as they lie in the archive.
func (e hintedEntry) read(ctx context.Context, p []byte, off int64) error {
	// A shard is looked up again and again, and read far from its header.
	const worthRemembering, worthCopying = 64 << 10, 4 << 20
	start := e.start.Load()
	if start == 0 && e.compressed > worthRemembering {
		start, _ = cache.Get[int64](e.archive.fs.Cache, startKey(e.version))
	}
	if start != 0 {
		return e.readData(ctx, p, start, off)
	}
	// Only the local header says where the data starts. Reading on from it
	// saves a remote archive a request.
	length := e.likelyHeader
	if off <= worthRemembering && len(p) <= worthCopying {
		length += off + int64(len(p))
	}
	head, err := store.ReadRange(ctx, e.file, store.Range{Offset: e.offset, Length: length})
	if err != nil {
		return err
	}
	if start, err = e.dataStart(head); err != nil {
		return err
	}
	e.start.Store(start)
	if e.compressed > worthRemembering && int64(len(p)) < e.compressed {
		e.archive.fs.Cache.Put(cache.Data, startKey(e.version), start, int64(len(e.version)))
	}
	if from := start - e.offset + off; from+int64(len(p)) <= int64(len(head)) {
		copy(p, head[from:])
		return nil
	}
	return e.readData(ctx, p, start, off)
}

func (e *entry) dataStart(local []byte) (int64, error) {
	const sumsFollowData = 1 << 3
	if !signed(local, localSignature) || u16(local, 8) != e.method || u16(local, 6)&sumsFollowData == 0 && u32(local, 14) != e.crc {
		return 0, fmt.Errorf("its header is not at byte %d, so the archive is damaged", e.offset)
	}
	start := e.offset + localSize + int64(u16(local, 26)) + int64(u16(local, 28))
	if start+e.compressed > e.dataEnd {
		return 0, errors.New("its header is too long, so the archive is damaged")
	}
	return start, nil
}

// verify checks the content once reads have covered all of it in order.
func (e *entry) verify(p []byte, off int64) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if end := off + int64(len(p)); off <= e.summed && e.summed < end {
		e.sum, e.summed = crc32.Update(e.sum, crc32.IEEETable, p[e.summed-off:]), end
	}
	if e.summed == e.size && e.sum != e.crc {
		e.damaged.Store(true)
		return errChecksum
	}
	return nil
}

// raw is an entry's bytes as they lie in the archive.
type raw struct {
	ctx   context.Context
	entry *entry
	off   int64
}

func (r *raw) Read(p []byte) (int, error) {
	p, _ = store.Clamp(p, r.off, r.entry.compressed)
	if len(p) == 0 {
		return 0, io.EOF
	}
	if err := (hintedEntry{entry: r.entry}).read(r.ctx, p, r.off); err != nil {
		return 0, err
	}
	r.off += int64(len(p))
	return len(p), nil
}
