package convert

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// MaxParts is the largest N in --part K/N.
	MaxParts = 1 << 20
	// partsKey has a folder for each plan, named by its digest, with an empty file K-of-N
	// for each part that is done. So a late part of a replaced plan does not count towards
	// the new one.
	partsKey    = dest.WorkKey + "/parts"
	partsJoiner = "-of-"
	// mostNamed is how many missing parts an error lists.
	mostNamed = 20
)

// A Share is part number Part, counted from 0, out of Parts.
type Share struct{ Part, Parts int }

// ParseShare parses K/N.
func ParseShare(text string) (Share, error) {
	k, n, _ := strings.Cut(text, "/")
	part, partErr := strconv.Atoi(strings.TrimSpace(k))
	parts, partsErr := strconv.Atoi(strings.TrimSpace(n))
	if partErr != nil || partsErr != nil || part < 0 || part >= parts || parts > MaxParts {
		return Share{}, fmt.Errorf("give K/N, such as 0/8, with K from 0 to N-1 and N at most %d", MaxParts)
	}
	return Share{part, parts}, nil
}

func (c *Conversion) doneParts() store.Dir {
	return store.Sub(c.dest.Dir, store.Join(partsKey, c.plan.Digest()))
}

func (c *Conversion) recordPart(ctx context.Context) error {
	if err := c.dest.CheckSameRun(ctx); err != nil {
		return err
	}
	name := fmt.Sprintf("%d%s%d", c.Share.Part, partsJoiner, c.Share.Parts)
	return store.PutBytes(ctx, c.doneParts(), name, store.Condition{}, nil)
}

// checkParts returns an error unless, for some N, all N parts are done. Parts that
// were run with another N do no harm, since they wrote the same objects.
func (c *Conversion) checkParts(ctx context.Context) error {
	done, counts, best := map[Share]bool{}, map[int]int{}, 0
	for entry, err := range c.doneParts().List(ctx) {
		if err != nil {
			return err
		}
		if share, err := ParseShare(strings.Replace(entry.Name, partsJoiner, "/", 1)); err == nil && !done[share] {
			done[share] = true
			counts[share.Parts]++
			if counts[share.Parts] == share.Parts {
				return nil
			} else if best == 0 || counts[share.Parts] > counts[best] {
				best = share.Parts
			}
		}
	}
	if best == 0 {
		return errors.New("no part is done; run --part K/N for each K from 0 to N-1 first")
	}
	var missing []string
	for part := 0; part < best && len(missing) < mostNamed; part++ {
		if !done[Share{part, best}] {
			missing = append(missing, fmt.Sprintf("%d/%d", part, best))
		}
	}
	if best-counts[best] > mostNamed {
		missing = append(missing, "...")
	}
	return fmt.Errorf("only %d of %d parts are done; run --part %s first", counts[best], best, strings.Join(missing, ", "))
}
