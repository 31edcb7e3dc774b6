package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/writeback"
	"github.com/zarrfs/zarrfs/store"
)

// Writing holds the user's settings for a writable mount.
type Writing struct {
	StageSize int64
	// Shards and ShardSize are the flags that choose the shards of new arrays.
	Shards    []string
	ShardSize int64
}

// openOrCreate lets a writable source be a prefix with nothing below it yet.
func (t *Tree) openOrCreate(ctx context.Context, url string) (store.Node, error) {
	node, err := t.Remote.Open(ctx, url)
	at := location.Location(url)
	if errors.Is(err, store.ErrNotFound) && isBucket(at) && strings.TrimRight(url, "/") == strings.TrimRight(t.Options.Source, "/") {
		return t.Remote.Create(url)
	}
	return node, err
}

// isBucket reports whether a location is a directory in object storage.
func isBucket(at location.Location) bool {
	return backend.IsWritable(at) && !source.NamesFile(at)
}

// startStage makes Root writable, and replays those known journals that it can.
func (t *Tree) startStage(ctx context.Context, known []*knownJournal) error {
	if !slices.ContainsFunc(t.Source.Locations, isBucket) && t.localStore() == "" && len(t.Source.Beside) == 0 {
		return fmt.Errorf("--rw: %s cannot be written; only %s can", t.Name(), backend.WritableNames())
	}
	if err := t.checkConditions(ctx); err != nil {
		return err
	}
	place, err := t.stagePlace(t.Options.StageDir)
	if err != nil {
		return err
	}
	var grace time.Duration
	if slices.ContainsFunc(t.Source.Locations, isBucket) {
		grace = shards.DefaultDeleteGrace
	}
	var inherited []string
	for _, k := range t.inherited(known) {
		inherited = append(inherited, k.Dir)
	}
	options := writeback.Options{
		Origin: t.origin(""), Inherited: inherited,
		Source: t.Source.Root, Place: place, Size: t.Options.Writing.StageSize, DeleteGrace: grace,
		Cache: t.Cache, Log: t.Options.Log.Logger,
	}
	flags, err := newSharding(t.Options.Writing, t.Options.View)
	if err != nil {
		return err
	}
	if flags != nil {
		options.ShardShape, options.RequestsShards, options.UnusedFlags = flags.shape, flags.requests, flags.unusedFlags
	}
	switch t.Options.View {
	case StoreView:
		options.Stored = t.Root
	case V2View:
		options.Chunks, options.Decoded = t.chunksView(), t.Root
	default:
		options.Chunks = t.chunksView()
	}
	t.Stage, err = writeback.Open(ctx, options)
	if errors.Is(err, writeback.ErrNoJournal) {
		return fmt.Errorf("%w; choose another place with --stage-dir", err)
	}
	if err != nil {
		return err
	}
	t.Root = t.Stage
	return nil
}

// checkConditions refuses a server on which two mounts would lose each other's chunks.
func (t *Tree) checkConditions(ctx context.Context) error {
	for _, at := range t.Source.Locations {
		if !isBucket(at) || t.Options.View == StoreView {
			continue
		}
		switch enforced, err := t.Remote.EnforcesConditions(ctx, string(at)); {
		case errors.Is(err, fs.ErrPermission) && len(t.Source.Locations) > 1:
			t.Options.Log.Warn("this part cannot be written", "path", at.String(), "error", err)
		case err != nil:
			return fmt.Errorf("--rw: cannot write to %s: %w", at, err)
		case !enforced:
			return fmt.Errorf("--rw: the server of %s ignores conditional writes, so writers of one shard could lose each other's chunks; "+
				"use --view store, which writes whole objects", at)
		}
	}
	return nil
}
