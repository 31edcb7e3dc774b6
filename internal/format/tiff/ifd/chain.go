package ifd

import (
	"context"
	"fmt"
	"sync"
)

// MaxDirectories is how many directories a chain may have.
const MaxDirectories = 1 << 22

// A Chain is the directories that follow one another from a first one. It is walked only
// as far as it is asked about, and is safe for concurrent use.
type Chain struct {
	reader *Reader

	// mu guards the fields below. It is not held during a read.
	mu sync.Mutex
	// offsets are those found so far. If the last is 0, there are no more.
	offsets []int64
	// seen has the offsets too, once they have stopped rising. Until then there can be no cycle.
	seen map[int64]bool
}

// Chain returns the chain that starts at an offset.
func (r *Reader) Chain(first int64) *Chain { return &Chain{reader: r, offsets: []int64{first}} }

// Directory returns the directory of that number, or nil if the chain ends before it.
func (c *Chain) Directory(ctx context.Context, number int64) (*Directory, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.mu.Lock()
		nearest := min(number, int64(len(c.offsets))-1)
		offset := c.offsets[nearest]
		c.mu.Unlock()
		if offset == 0 {
			return nil, nil
		}
		d, err := c.reader.Directory(ctx, offset)
		if err != nil {
			return nil, err
		}
		// A fault after the wanted directory is no concern of the caller's.
		err = c.link(nearest, d)
		if nearest == number {
			return d, nil
		}
		if err != nil {
			return nil, err
		}
	}
}

// link records what follows the directory of that number, unless that is known.
func (c *Chain) link(number int64, d *Directory) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if number+1 < int64(len(c.offsets)) {
		return nil
	}
	if d.Next != 0 && d.Next <= d.Offset && c.seen == nil {
		c.seen = make(map[int64]bool, len(c.offsets))
		for _, offset := range c.offsets {
			c.seen[offset] = true
		}
	}
	switch {
	case c.seen[d.Next]:
		return Damaged("its directories form a cycle at offset %d", d.Next)
	case d.Next != 0 && len(c.offsets) == MaxDirectories:
		return fmt.Errorf("the TIFF has more directories than the limit of %d", MaxDirectories)
	case c.seen != nil:
		c.seen[d.Next] = true
	}
	c.offsets = append(c.offsets, d.Next)
	return nil
}
