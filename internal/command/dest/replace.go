package dest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// isEmpty reports whether the target has no content. It ignores the work and staging
// folders, which a run that died before writing its marker may have left.
func (d *Dest) isEmpty(ctx context.Context) (bool, error) {
	for _, err := range d.target.entries(ctx, d.Dir) {
		return false, err
	}
	for entry, err := range store.Sub(d.Dir, d.target.runFile("")).List(ctx) {
		if err != nil || entry.Name != workName && entry.Name != stagingName {
			return false, err
		}
	}
	return true, nil
}

func has(ctx context.Context, dir store.Dir, name string) (bool, error) {
	_, err := dir.Lookup(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func errNotOurs(d *Dest, why string) error {
	return fmt.Errorf("--overwrite will not delete %s: %s; choose another destination, or empty it yourself", d.Location, why)
}

// checkNotVital refuses to replace the home directory, a Git repository, or a
// directory where a file is to go. Zarr metadata does not make those safe to delete,
// since zarr-python 2 leaves it in any directory that it is pointed at.
func checkNotVital(ctx context.Context, d *Dest) error {
	if d.target.IsFile {
		for entry, err := range d.target.entries(ctx, d.Dir) {
			if err != nil || entry.IsDir {
				return cmp.Or(err, errNotOurs(d, "it is a directory"))
			}
		}
	}
	if !d.target.isWhole() {
		return nil
	}
	if home, err := os.UserHomeDir(); err == nil && !d.Location.IsURL() && within(location.Location(home), d.Location) {
		return errNotOurs(d, "your home directory is there")
	}
	if isRepository, err := has(ctx, d.Dir, ".git"); err != nil {
		return err
	} else if isRepository {
		return errNotOurs(d, "it is a Git repository")
	}
	return nil
}

func checkReplaceable(ctx context.Context, d *Dest) error {
	if err := checkNotVital(ctx, d); err != nil || d.target.IsFile {
		return err
	}
	if d.target.Template != nil {
		return checkShardStores(ctx, d, "", d.target.entries(ctx, d.Dir), d.target.Dims)
	}
	if isStore, err := holdsMetadata(ctx, d.Dir); isStore || err != nil {
		return err
	}
	return checkWrittenAgain(ctx, d, d.Dir, d.target.Content, "")
}

// checkShardStores refuses to delete folders whose names start like those of split
// stores but that hold something else, such as folders named by year.
func checkShardStores(ctx context.Context, d *Dest, parent string, entries iter.Seq2[store.Entry, error], dims int) error {
	after, _, _ := strings.Cut(d.target.Template.After, "/")
	for entry, err := range entries {
		key := store.Join(parent, entry.Name)
		rest := strings.TrimLeft(entry.Name, "0123456789")
		switch {
		case err != nil:
		case dims > 1 && entry.IsDir && (parent == "" || rest == ""):
			err = checkShardStores(ctx, d, key, store.Sub(d.Dir, key).List(ctx), dims-1)
		case parent == "" && dims == 1 || rest != entry.Name && slices.Contains([]string{after, ".zarr", ".zarr.zip"}, rest):
		default:
			err = errNotOurs(d, fmt.Sprintf("it holds %q, which is no split store", key))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkWrittenAgain allows replacing a directory that is no Zarr store only if
// content, the tree to be written, has every name in it. It does not look inside the
// stores that it meets.
func checkWrittenAgain(ctx context.Context, d *Dest, dir, content store.Dir, key string) error {
	for entry, err := range dir.List(ctx) {
		if err != nil {
			return err
		}
		if entry.Name == store.WorkFolder {
			continue
		}
		var twin store.Node
		if content != nil {
			if twin, err = content.Lookup(ctx, entry.Name); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		twinDir, isDir := twin.(store.Dir)
		if twin == nil || err != nil || isDir != entry.IsDir {
			return errNotOurs(d, fmt.Sprintf("it is not a Zarr store, and holds %q", store.Join(key, entry.Name)))
		}
		if !isDir {
			continue
		}
		below := store.Sub(dir, entry.Name)
		if isStore, err := holdsMetadata(ctx, below); err != nil {
			return err
		} else if !isStore {
			if err := checkWrittenAgain(ctx, d, below, twinDir, store.Join(key, entry.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func holdsMetadata(ctx context.Context, dir store.Dir) (bool, error) {
	for _, name := range meta.NodeKeys() {
		if found, err := has(ctx, dir, name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// clear deletes everything but the marker. The root's metadata goes first, so that a
// half-deleted DEST never opens as a store.
func (d *Dest) clear(ctx context.Context) error {
	if d.target.isWhole() {
		for _, name := range append([]string{meta.ConsolidatedKey(2)}, meta.NodeKeys()...) {
			if err := d.storage.removeAll(ctx, store.Entry{Name: name}, ""); err != nil {
				return err
			}
		}
	}
	// This stops the parts of a run that is being replaced.
	if err := d.storage.removeAll(ctx, store.Entry{Name: workName, IsDir: true}, d.target.runFile("")); err != nil {
		return err
	}
	if err := d.removeContent(ctx); err != nil {
		return err
	}
	return removeEntries(ctx, d.storage, d.target.runFile(""), markerName, stagingName)
}

// removeContent deletes what the target has in its folder. In a bucket an object
// "g" hides the keys below "g/" from listings until it is gone, so it may take
// several passes.
func (d *Dest) removeContent(ctx context.Context) error {
	const maxPasses = 32 // each uncovers one more level
	for range maxPasses {
		if err := removeListed(ctx, d.storage, "", d.target.entries(ctx, d.Dir)); err != nil || d.target.IsFile {
			return err
		}
		if more, err := d.holdsAFile(ctx); err != nil || !more {
			return err
		}
	}
	return errors.New("files keep appearing in it")
}

// holdsAFile reports whether any file is left in the target. Directories without files
// do not count: a bucket may keep listing them because of keys that name no file, such
// as "a//b".
func (d *Dest) holdsAFile(ctx context.Context) (bool, error) {
	for entry, err := range d.target.entries(ctx, d.Dir) {
		if err != nil || !entry.IsDir {
			return err == nil, err
		}
		for _, err := range store.Walk(ctx, store.Sub(d.Dir, entry.Name)) {
			return err == nil, err
		}
	}
	return false, nil
}
