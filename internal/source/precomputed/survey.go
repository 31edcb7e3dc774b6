package precomputed

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// survey is a [volume.Survey]. It reads the index of every minishard that has one.
func (l *shardLocator) survey(ctx context.Context, found func(index []int64) error) error {
	const mostMinishards = 1 << 20
	var minishards []uint64
	files := 0
	for entry, err := range l.dir.List(ctx) {
		if err != nil {
			return err
		}
		extension := path.Ext(entry.Name)
		shard, err := strconv.ParseUint(strings.TrimSuffix(entry.Name, extension), 16, 64)
		if err != nil || shard>>l.shardBits != 0 || !slices.Contains([]string{".shard", ".data"}, extension) {
			continue
		}
		files++
		if files > volume.MaxSurveyRequests || files<<l.minishardBits > mostMinishards {
			return volume.ErrTooMany
		}
		for within := range uint64(1) << l.minishardBits {
			minishards = append(minishards, shard<<l.minishardBits|within)
		}
	}
	return parallel.Slice(ctx, parallel.Requests, minishards, func(ctx context.Context, minishard uint64) error {
		_, entries, err := l.minishard(ctx, minishard)
		for i := 0; err == nil && i < len(entries); i++ {
			err = found(l.index(entries[i].id))
		}
		return err
	})
}
