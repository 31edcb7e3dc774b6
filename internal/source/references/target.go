package references

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// The keys in the cache of a target, and of a directory in which targets are looked up.
type (
	targetKey struct {
		targets *Targets
		written string
	}
	dirKey struct {
		targets *Targets
		top     address
	}
)

// nodeCost estimates the memory that a cached target or directory holds, beside its location.
const nodeCost = 1 << 10

// A target is one version of a file that references lead to.
type target struct {
	file store.File
	at   address
}

func (t *Targets) lookup(ctx context.Context, written string) (*target, error) {
	key := targetKey{t, written}
	return cache.Fresh(ctx, t.options.Cache, key, t.options.TTL, func(ctx context.Context, _ *target) (*target, int64, error) {
		found, err := t.open(ctx, written)
		if err != nil {
			return nil, 0, err
		}
		found.file = vfs.OnChange(found.file, func() { t.options.Cache.Forget(key) })
		return found, nodeCost + 4*int64(len(written)), nil
	})
}

// permit returns the address at which a location is read, and the folder above it from which
// it is looked up.
func (t *Targets) permit(ctx context.Context, written string) (at, top address, _ error) {
	named, err := parseAddress(written, t.policy.home, t.options.Escaped)
	if err != nil {
		return address{}, address{}, err
	}
	if at := t.policy.move(named); t.isInMount(at) {
		return address{}, address{}, fmt.Errorf("the target %s leads into the mount itself; choose another mount point", printable(at))
	}
	at, in, permitted := t.policy.resolve(named)
	if !permitted {
		return address{}, address{}, t.refusal(ctx, written, named, at)
	}
	if in.top.path == at.path { // the area is this one file or folder
		return at, at.parent(), nil
	}
	return at, in.top, nil
}

func (t *Targets) open(ctx context.Context, written string) (*target, error) {
	at, top, err := t.permit(ctx, written)
	if err != nil {
		return nil, err
	}
	var found *target
	if at.isLocal() {
		found, err = t.openLocal(ctx, at, top)
	} else {
		found, err = t.openRemote(ctx, at, top)
	}
	if err != nil {
		return nil, errUnreadable(at, err)
	}
	return found, nil
}

// errUnreadable explains why a target could not be opened. It never matches [store.ErrNotFound].
func errUnreadable(at address, err error) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return option.Errorf("the target %s is missing; if it has moved, give --follow PREFIX=LOCATION", printable(at))
	}
	return fmt.Errorf("a target cannot be read: %w", err)
}

func (t *Targets) isInMount(at address) bool {
	return t.options.IsInMount != nil && t.options.IsInMount(at.location())
}

// openLocal opens a path without links, which lies below the folder top.
func (t *Targets) openLocal(ctx context.Context, at, top address) (*target, error) {
	// The policy resolves only as much of a path as it can, and the kernel may get further.
	if resolved, err := filepath.EvalSymlinks(at.path); err != nil {
		return nil, err
	} else if resolved != at.path {
		return nil, fmt.Errorf("%s: %w", at, store.ErrChanged)
	}
	dir, err := t.dirAbove(ctx, at, top)
	if err != nil {
		return nil, err
	}
	// A chunk does not lie in the target's directories, so it must carry their permissions.
	key, _ := at.below(top)
	node, access, err := vfs.ResolveWithAccess(ctx, dir, key)
	if err != nil {
		return nil, err
	}
	file, isFile := node.(store.File)
	if !isFile {
		return nil, fmt.Errorf("%s is a directory", at)
	}
	info := file.Info()
	info.Access, info.ETag = access, localETag(at.path)
	return &target{&localFile{file, info}, at}, nil
}

// localETag returns the ETag that Rust's object_store, and so Icechunk, gives a local file.
func localETag(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", info.Sys().(*syscall.Stat_t).Ino, info.ModTime().UnixMicro(), info.Size())
}

// dirAbove returns the directory at top, in which at is to be looked up.
func (t *Targets) dirAbove(ctx context.Context, at, top address) (store.Dir, error) {
	if top.isLocal() {
		return t.options.Dir(top.location(), nil)
	}
	// Targets with the same secrets share one directory, which remembers what its server can do.
	top.user, top.query = at.user, at.query
	return cache.Load(ctx, t.options.Cache, cache.Index, dirKey{t, top}, func(context.Context) (store.Dir, int64, error) {
		dir, err := t.options.Dir(top.location(), t.checkRedirect)
		return dir, nodeCost + 2*int64(len(top.query)), err
	})
}

func (t *Targets) openRemote(ctx context.Context, at, top address) (*target, error) {
	dir, err := t.dirAbove(ctx, at, top)
	if err != nil {
		return nil, err
	}
	key, _ := at.below(top)
	file, err := store.Stat(ctx, dir, key)
	if err != nil {
		return nil, err
	}
	return &target{file, at}, nil
}

func (t *Targets) checkRedirect(to location.Location) error {
	at, err := parseAddress(string(to), address{}, false)
	if err != nil || t.policy.permitsRedirect(at) {
		return err
	}
	return refuse(fmt.Sprintf("the server redirects to %s, where references may not lead", printable(at)), narrowPrefix(at), false)
}

// check fails unless the target has the range that r names, and is as r remembers it.
func (f *target) check(r Reference) error {
	info := f.file.Info()
	size, modified := info.Size, info.ModTime.Truncate(time.Second)
	var fault string
	switch {
	case r.Offset < 0 || r.Length < 0:
		fault = fmt.Sprintf("cannot have the %d bytes at offset %d that a reference names", r.Length, r.Offset)
	case r.ETag != "" && info.ETag == "":
		fault = "may have changed since the references were made: they record its ETag, and its server sends none"
	case r.ETag != "" && bareETag(r.ETag) != bareETag(info.ETag):
		fault = fmt.Sprintf("has changed since the references were made: its ETag is %q, not %.100q", bareETag(info.ETag), bareETag(r.ETag))
	case !r.NotAfter.IsZero() && modified.IsZero():
		fault = "may have changed since the references were made: they record its time, and its server sends none"
	case !r.NotAfter.IsZero() && modified.After(r.NotAfter):
		fault = fmt.Sprintf("has changed since the references were made: it was modified at %s, after %s",
			modified.UTC().Format(time.RFC3339), r.NotAfter.UTC().Format(time.RFC3339))
	case r.Length > size-r.Offset:
		fault = fmt.Sprintf("is too short: it has %d bytes, and a reference names %d at offset %d", size, r.Length, r.Offset)
	default:
		return nil
	}
	return fmt.Errorf("the target %s %s", printable(f.at), fault)
}

func bareETag(tag string) string { return strings.Trim(strings.TrimPrefix(tag, "W/"), `"`) }

// A localFile has an ETag, and the permissions of the directories above it as well as its own.
type localFile struct {
	store.File
	info store.Info
}

func (f *localFile) Info() store.Info { return f.info }

// WithHint implements [vfs.Hinter].
func (f *localFile) WithHint(offset, length int64, readsAhead bool) store.File {
	return &localFile{vfs.WithHint(f.File, offset, length, readsAhead), f.info}
}
