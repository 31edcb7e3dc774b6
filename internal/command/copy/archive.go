package copy

import (
	"context"
	"encoding/json"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/format/zipwrite"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// batchSize is how many files are looked up together.
const batchSize = 256

// entryOverhead is a generous guess at the headers of one file in a zip.
const entryOverhead = 1 << 10

// isMacOSFile recognises the files that macOS adds to folders, which readers of archives hide.
func isMacOSFile(key string) bool {
	name := path.Base(key)
	return name == ".DS_Store" || strings.HasPrefix(name, "._") || strings.Contains("/"+key, "/__MACOSX/")
}

// An archiver reads files in parallel, and adds them in order.
type archiver struct {
	*Copy
	zip    *zipwrite.Writer
	buffer []byte
	batch  []*member
	seen   fileCount
}

type member struct {
	listedFile
	file store.File
	data []byte
}

func (c *Copy) writeArchive(ctx context.Context, d *dest.Dest, p *piece) error {
	size := p.size.bytes.Load()
	if earlier, err := c.earlier(ctx, d, p.key); earlier != nil || err != nil {
		c.bar.Skip(size)
		return err
	}
	buffer, release, err := c.buffers.take(ctx, size, uploadMemory(d, size))
	if err != nil {
		return err
	}
	defer release()
	spool, err := c.source.Cache.NewScratch(0)
	if err != nil {
		return err
	}
	defer spool.Close()
	return d.PutResumable(ctx, p.key, c.keep, func(w io.Writer) (err error) {
		store.ExpectSize(w, size+p.size.files.Load()*entryOverhead)
		a := &archiver{Copy: c, buffer: buffer}
		if a.zip, err = zipwrite.New(w, spool); err != nil {
			return err
		}
		a.zip.Private = c.options.Dest.Privacy.All().Readers != store.Everyone
		if err := a.addAll(ctx, p); err != nil {
			return err
		}
		comment, err := p.comment(ctx)
		if err != nil {
			return err
		}
		return a.zip.Close(comment)
	})
}

func (a *archiver) addAll(ctx context.Context, p *piece) error {
	for _, key := range p.metadata {
		if err := a.add(ctx, listedFile{store.Sub(p.tree, catalog.Parent(key)), path.Base(key), key}); err != nil {
			return err
		}
	}
	if err := walkInOrder(ctx, p.tree, "", func(l listedFile) error {
		if meta.IsDocument(l.name) || isMacOSFile(l.key) {
			return nil
		}
		return a.add(ctx, l)
	}); err != nil {
		return err
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	return p.size.checkSame(&a.seen)
}

func (a *archiver) add(ctx context.Context, l listedFile) error {
	a.batch = append(a.batch, &member{listedFile: l})
	if len(a.batch) < batchSize {
		return nil
	}
	return a.flush(ctx)
}

func (a *archiver) flush(ctx context.Context) error {
	batch := a.batch
	a.batch = nil
	if err := parallel.Slice(ctx, a.width(), batch, func(ctx context.Context, m *member) (err error) {
		m.file, err = m.open(ctx)
		if m.file != nil {
			a.seen.add(m.file)
		}
		return err
	}); err != nil {
		return err
	}
	for batch = slices.DeleteFunc(batch, func(m *member) bool { return m.file == nil }); len(batch) > 0; {
		done, err := a.write(ctx, batch)
		if err != nil {
			return err
		}
		batch = batch[done:]
	}
	return nil
}

// write adds files from the start of batch to the archive, and returns how many. That
// is one file if an earlier attempt's copy is kept or it exceeds the buffer, and
// otherwise as many as fit in the buffer.
func (a *archiver) write(ctx context.Context, batch []*member) (done int, err error) {
	first, info := batch[0], batch[0].file.Info()
	if a.zip.Keeping() {
		if kept, err := a.zip.Keep(first.key, info.Size); kept || err != nil {
			a.bar.Skip(info.Size)
			return 1, err
		}
	}
	for room := a.buffer; done < len(batch) && batch[done].file.Info().Size <= int64(len(room)); done++ {
		size := batch[done].file.Info().Size
		batch[done].data, room = room[:size], room[size:]
	}
	if done == 0 {
		return 1, a.zip.Stream(first.key, info.ModTime, info.Size, func(w io.Writer) error {
			return a.stream(ctx, first.key, first.file, 0, a.buffer, writeTo(w))
		})
	}
	if err := parallel.Slice(ctx, a.width(), batch[:done], func(ctx context.Context, m *member) error {
		return a.stream(ctx, m.key, m.file, 0, m.data, func([]byte, int64) error { return nil })
	}); err != nil {
		return 0, err
	}
	for _, m := range batch[:done] {
		if err := a.zip.Add(m.key, m.file.Info().ModTime, m.data); err != nil {
			return 0, err
		}
	}
	return done, nil
}

// comment returns the comment by which OME-NGFF's RFC-9 recognises an .ozx.
func (p *piece) comment(ctx context.Context) (string, error) {
	if p.location.Ext() != ".ozx" || !slices.Contains(p.metadata, meta.V3Key) {
		return "", nil
	}
	_, text, err := store.ReadFile(ctx, p.tree, meta.V3Key, meta.MaxDocumentSize)
	if err != nil {
		return "", errRead(meta.V3Key, err)
	}
	document, _ := meta.ParseObject(text) // an invalid document yields no version below
	attributes, _ := document.Value("attributes").(meta.Object)
	ome, _ := attributes.Value("ome").(meta.Object)
	version, _ := ome.Value("version").(string)
	if version == "" || len(version) > 100 {
		return "", nil
	}
	quoted, err := json.Marshal(version)
	return `{"ome":{"version":` + string(quoted) + `,"zipFile":{"centralDirectory":{"jsonFirst":true}}}}`, err
}
