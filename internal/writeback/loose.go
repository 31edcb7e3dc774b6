package writeback

// Chunks that arrive before their metadata, as with cp, rsync and tar, are stored as plain
// files. When the zarr.json comes, these loose chunks are packed before it is stored.
//
// That happens in place, although shards have the same keys as the first chunks. The
// document waits in the journal under packingName, and publishing it takes these steps,
// each of which can be repeated after a crash:
//
//  1. The loose chunks that have the key of a shard get another name.
//  2. The document is set aside (setaside.go) with the field packingField. From then on, a
//     file with the key of a shard is a shard.
//  3. The loose chunks of each shard are merged into it, and deleted.
//  4. The zarr.json is stored, and the copy that was set aside is deleted.
//
// Readers of the store see no array until the end, and the mount's clients wait.

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// These names are part of the format of journals and stores: see docs/stored-formats.md.
const (
	packingName  = meta.V3Key + ".zarrfs-packing"
	packingField = "zarrfs_packing"
	looseSuffix  = ".zarrfs-loose"
)

func isPackingKey(key string) bool { return path.Base(key) == packingName }

// isBeingPacked reports whether an array, which may be nil, was set aside in step 2.
func isBeingPacked(array *meta.Array) bool { return array != nil && array.Document.Has(packingField) }

// looseChunksOf reports whether a new array's directory has chunks, and gives the reason
// why they must stay as they are, if there is one.
func (t *Tree) looseChunksOf(ctx context.Context, dir string, array *meta.Array) (exist bool, obstacle string, _ error) {
	for key, err := range store.Walk(ctx, store.Sub(t.Source, dir)) {
		if err != nil {
			return false, "", err
		}
		if key == meta.V2ArrayKey {
			obstacle = "its files are also those of a Zarr v2 array"
		}
		index, isChunk := array.Keys.Parse(strings.TrimSuffix(key, looseSuffix), len(array.Shape))
		if isChunk && !array.Grid().Has(index) {
			obstacle = "the chunk " + key + " came before its metadata, and lies outside its shape"
		}
		exist = exist || isChunk
	}
	if !exist {
		return false, "", nil
	}
	return true, obstacle, nil
}

// writeAfterPacking stores the zarr.json in e once the array's loose chunks are packed.
// After a failure it stays staged, since some of them may have been.
func (t *Tree) writeAfterPacking(ctx context.Context, e *entry) error {
	dir := catalog.Parent(string(e.Key))
	if err := t.publishBelow(ctx, dir); err != nil {
		return err
	}
	e.Key, e.kind, e.exclusive = journal.Key(store.Join(dir, packingName)), plain, false
	if err := t.stageAnnounced(ctx, e, nil); err != nil {
		return err
	}
	return t.publish(ctx, e.object())
}

// finishPacking waits for, or tries again, the packing of the array that key lies in.
func (t *Tree) finishPacking(ctx context.Context, key string) error {
	t.mu.Lock()
	keys := slices.Collect(maps.Keys(t.packing))
	t.mu.Unlock()
	for _, packing := range keys {
		if !isBelow(key, catalog.Parent(packing)) {
			continue
		}
		if err := t.publish(ctx, objectKey{key: packing}); err != nil {
			return err
		}
	}
	return nil
}

// A looseChunk is a chunk in a file of its own.
type looseChunk struct {
	key   string
	index []int64
}

// A survey is what an array's directory held at one time.
type survey struct {
	// loose has the chunks that are not in the place of a shard, by their shard's key.
	loose map[string][]looseChunk
	// atShards has the files whose keys are those of shards.
	atShards map[string]store.File
	// dirs are the directories of chunks, children first.
	dirs []string
}

func (t *Tree) survey(ctx context.Context, dir string, array *meta.Array) (survey, error) {
	s := survey{loose: map[string][]looseChunk{}, atShards: map[string]store.File{}}
	layout, err := shards.LayoutOf(array)
	if layout == nil {
		return s, errors.Join(errors.New("the staged metadata is not that of a sharded array"), err)
	}
	shardGrid := shards.GridOfChunks(array, layout.ChunkShape)
	err = t.storedTree(ctx, dir, 0, func(at string, names []string) error {
		if _, inGrid := array.Keys.ParseLeading(relative(at, dir), len(array.Shape)); inGrid {
			s.dirs = append(s.dirs, at)
		}
		for _, name := range names {
			key := store.Join(at, name)
			chunkKey, moved := strings.CutSuffix(relative(key, dir), looseSuffix)
			index, isChunk := array.Keys.Parse(chunkKey, len(array.Shape))
			switch {
			case !isChunk:
			case moved || !array.Grid().Has(index):
				shard := array.Keys.Format(shardGrid.ChunkOf(index))
				s.loose[shard] = append(s.loose[shard], looseChunk{key, index})
			default:
				file, err := store.Current(ctx, t.Source, key)
				if err != nil {
					return err
				}
				if file != nil {
					s.atShards[key] = file
				}
			}
		}
		return nil
	})
	return s, err
}

// packLoose publishes an entry with the packingName, from whichever step it has reached.
func (t *Tree) packLoose(ctx context.Context, e *entry, conflicts map[*entry]string) error {
	dir := catalog.Parent(string(e.Key))
	text, err := readContent(ctx, e.Content)
	if err != nil {
		return err
	}
	if err := t.sync(ctx); err != nil { // only this entry says what has become of the chunks
		return err
	}
	for array := describe(meta.V3Key, text).array; ; {
		// In this order, the survey is no later than the step that it is taken for.
		s, err := t.survey(ctx, dir, array)
		if err != nil {
			return err
		}
		setAside, err := t.readArray(ctx, store.Join(dir, setAsideName))
		if err != nil {
			return err
		}
		stored, err := t.readArray(ctx, store.Join(dir, meta.V3Key))
		switch {
		case err != nil:
		case stored != nil && difference(stored, nil, array) == "":
			return t.endPacking(ctx, dir, s.dirs)
		case stored != nil, setAside != nil && (!isBeingPacked(setAside) || difference(setAside, nil, array) != ""):
			conflicts[e] = conflictMetadata
			return nil
		case setAside == nil:
			err = t.beginPacking(ctx, dir, array, s.atShards)
		case !slices.Equal(setAside.Shape, array.Shape):
			array = setAside // whose shape told the shards from the chunks
		default:
			var done bool
			if done, err = t.packSurveyed(ctx, dir, array, s); done {
				err = store.PutBytes(ctx, t.Source, store.Join(dir, meta.V3Key), store.Condition{Absent: true}, text)
			}
		}
		if err != nil {
			return err
		}
	}
}

// readArray returns the v3 array that the stored key describes, or nil.
func (t *Tree) readArray(ctx context.Context, key string) (*meta.Array, error) {
	_, text, err := store.ReadFile(ctx, t.Source, key, meta.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return describe(meta.V3Key, text).array, err
}

// moveAside takes step 1.
func (t *Tree) moveAside(ctx context.Context, inTheWay map[string]store.File) error {
	return parallel.Slice(ctx, packers, slices.Collect(maps.Keys(inTheWay)), func(ctx context.Context, key string) error {
		if err := t.putCopy(ctx, key+looseSuffix, inTheWay[key]); err != nil {
			return err
		}
		return store.Delete(ctx, t.Source, key, store.Unchanged(inTheWay[key]))
	})
}

// beginPacking takes steps 1 and 2.
func (t *Tree) beginPacking(ctx context.Context, dir string, array *meta.Array, inTheWay map[string]store.File) error {
	if err := t.moveAside(ctx, inTheWay); err != nil {
		return err
	}
	document := array.Document.Clone()
	document.Set(packingField, map[string]bool{"must_understand": false})
	return store.PutBytes(ctx, t.Source, store.Join(dir, setAsideName), store.Condition{Absent: true}, document.JSON())
}

// packSurveyed takes step 3, and reports whether there was nothing left to do.
func (t *Tree) packSurveyed(ctx context.Context, dir string, array *meta.Array, s survey) (done bool, _ error) {
	// Another mount may have stored a chunk in the place of a shard during step 1. It
	// lacks a shard's index, which has a checksum.
	layout, _ := shards.LayoutOf(array) // the survey has checked it
	reader := shards.NewReader(store.Sub(t.Source, dir), array, layout, t.Cache, 0)
	late := map[string]store.File{}
	for key := range s.atShards {
		position, _ := array.Keys.Parse(relative(key, dir), len(array.Shape))
		shard, err := reader.Shard(ctx, position)
		if err != nil {
			return false, err
		}
		if shard.Object != nil && shard.Damage() != nil {
			late[key] = shard.Object
		}
	}
	if len(late) > 0 {
		return false, t.moveAside(ctx, late)
	}
	err := parallel.Slice(ctx, packers, slices.Sorted(maps.Keys(s.loose)), func(ctx context.Context, shard string) error {
		return t.packLooseShard(ctx, dir, array, s.loose[shard])
	})
	return len(s.loose) == 0 && err == nil, err
}

// packLooseShard takes step 3 for the chunks of one shard. A chunk that the shard has is
// the same or newer, and stays.
func (t *Tree) packLooseShard(ctx context.Context, dir string, array *meta.Array, chunks []looseChunk) error {
	layout, _ := shards.LayoutOf(array) // the survey has checked it
	shardGrid := shards.GridOfChunks(array, layout.ChunkShape)
	position := shardGrid.ChunkOf(chunks[0].index)
	box := grid.Cell(position, layout.ChunksPerShard())
	files := make([]store.File, box.Len())
	err := parallel.Slice(ctx, parallel.Requests, chunks, func(ctx context.Context, c looseChunk) (err error) {
		files[box.Position(c.index)], err = store.Current(ctx, t.Source, c.key)
		return err
	})
	if err != nil {
		return err
	}
	update, err := t.updater(dir, array, layout).Begin(ctx, position)
	if err != nil {
		return err
	}
	_, err = update.Commit(ctx, func(index []int64) (shards.Extent, bool, error) {
		file := files[box.Position(index)]
		if file == nil {
			return shards.Extent{}, false, nil
		}
		_, isPacked, err := update.Find(ctx, index)
		return shards.Extent{File: file, Length: file.Info().Size}, !isPacked, err
	})
	if err != nil {
		return err
	}
	return parallel.Slice(ctx, parallel.Requests, chunks, func(ctx context.Context, c looseChunk) error {
		return store.Delete(ctx, t.Source, c.key, store.Condition{})
	})
}

// endPacking removes the directories that are left empty. The mount goes on showing them,
// since their writer may have more to put there.
func (t *Tree) endPacking(ctx context.Context, dir string, chunkDirs []string) error {
	for _, emptied := range chunkDirs {
		if t.removeStoredDir(ctx, emptied) == nil && t.Chunks != nil {
			t.setMade(emptied, true)
		}
	}
	return t.deleteSetAside(ctx, dir)
}
