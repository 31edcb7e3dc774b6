package copy

import (
	"context"
	"errors"
	"slices"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// writeDirectory writes all of a piece except its metadata. That comes last, so that
// no reader opens the store early and takes missing chunks for fill values.
func (c *Copy) writeDirectory(ctx context.Context, d *dest.Dest, p *piece) error {
	var seen fileCount
	if err := c.walk(ctx, p.tree, func(ctx context.Context, l listedFile, file store.File) error {
		seen.add(file)
		if meta.IsDocument(l.name) {
			return nil
		}
		key := store.Join(p.key, l.key)
		switch earlier, err := c.earlier(ctx, d, key); {
		case err != nil:
			return err
		case earlier != nil && earlier.Info().Size == file.Info().Size:
			c.bar.Skip(file.Info().Size)
			return nil
		}
		return c.writeFile(ctx, d, key, file)
	}); err != nil {
		return err
	}
	return p.size.checkSame(&seen)
}

// earlier returns the file that an earlier attempt wrote at key, or nil if there is
// none or it cannot be trusted.
func (c *Copy) earlier(ctx context.Context, d *dest.Dest, key string) (store.File, error) {
	if !d.Resumed || !c.keep {
		return nil, nil
	}
	file, err := store.Stat(ctx, d.Dir, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return file, err
}

// writeMetadata writes the documents of children before those of their parents, and
// the root's one at a time. When verifying, each is checked as soon as it is written,
// so the root's appear only if all others are right.
func (c *Copy) writeMetadata(ctx context.Context, d *dest.Dest, p *piece) error {
	keys := slices.Clone(p.metadata)
	slices.Reverse(keys)
	for len(keys) > 0 {
		level, width := depth(keys[0]), c.width()
		end := slices.IndexFunc(keys, func(key string) bool { return depth(key) < level })
		if end < 0 {
			end = len(keys)
		}
		if level == 0 {
			width = 1
		}
		if err := parallel.Slice(ctx, width, keys[:end], func(ctx context.Context, key string) error {
			file, err := p.open(ctx, key)
			if err != nil {
				return err
			}
			if err := c.writeFile(ctx, d, store.Join(p.key, key), file); err != nil || !c.options.Verify {
				return err
			}
			if err := c.compare(ctx, p, key, file, store.Sub(d.Dir, p.key)); err != nil {
				return reject(ctx, d, store.Join(p.key, key), err)
			}
			return nil
		}); err != nil {
			return err
		}
		keys = keys[end:]
	}
	return nil
}

// open returns a file that the survey found.
func (p *piece) open(ctx context.Context, key string) (store.File, error) {
	file, err := store.Stat(ctx, p.tree, key)
	if err != nil {
		return nil, errRead(key, err)
	}
	return file, nil
}
