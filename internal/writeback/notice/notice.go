// Package notice lets a store say that it lacks changes, and where they are.
//
// A journal may be on another machine, or be readable by its owner alone. So
// while it holds a change, each directory from the top of the mounted source down
// to the change's array has a small file that names the journal. Whoever opens
// one of those directories finds it there, by whatever path, link or composite
// they came. Whoever opens a directory above them finds it by a [Search].
//
// A notice also binds the journal to the data: replacing a directory deletes its
// notice, and changes whose notice has gone are not replayed.
package notice

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// Folder is the hidden directory that holds the notices of its parent.
	Folder = store.WorkFolder
	// RenewInterval is how often an owner posts its notices again, to show those
	// who cannot reach the journal that it lives.
	RenewInterval = journal.Lease / 4

	version    = 1
	namePrefix = "notice-"
	maxSize    = 1 << 20
)

// An Origin is what must be opened to replay a journal. Paths are absolute and
// have no links, and URLs have no secrets.
type Origin struct {
	Source journal.Key `json:"source"`
	// Attach has the attached sources as PATH=SOURCE, sorted.
	Attach []journal.Key `json:"attach,omitempty"`
	Server string        `json:"server,omitempty"`
	View   string        `json:"view,omitempty"`
}

// SameStore reports whether two origins show the same keys, in whatever view.
func (o Origin) SameStore(other Origin) bool {
	return o.Source == other.Source && slices.Equal(o.Attach, other.Attach) && o.Server == other.Server
}

// A Notice says that a journal may hold changes to the keys in one directory.
type Notice struct {
	Version int `json:"zarrfs_notice"`
	// Journal is the path that the journal had when it was made, on Host.
	Journal journal.Key `json:"journal"`
	Host    string      `json:"host"`
	User    string      `json:"user"`
	Origin
	// Dir is the directory's key within the origin. It is empty in a store of a split array.
	Dir journal.Key `json:"dir"`

	// The rest is filled in by [Board.Read].
	Tag    string    `json:"-"`
	Posted time.Time `json:"-"`
	// Err says why nothing but Tag is known.
	Err error `json:"-"`
}

var author = sync.OnceValues(func() (host, name string) {
	host, _ = os.Hostname()
	if current, err := user.Current(); err == nil {
		return host, current.Username
	}
	return host, fmt.Sprint(os.Getuid())
})

// A Board is where the notices of one directory are.
type Board struct {
	// store is the backend that holds the directory, and folder the key there.
	store  store.Dir
	folder string
}

// SplitStore names, for [BoardOf], the store that holds a shard of an array that is split
// over stores. Such a store can be opened alone, and lies below no directory of the array.
// The name is the first key that the store can hold, and a slash. It is empty for any other array.
func SplitStore(ctx context.Context, root store.Dir, shardKey string) (string, error) {
	_, firstKey, err := vfs.SplitStoreOf(ctx, root, shardKey)
	if err != nil || firstKey == "" {
		return "", err
	}
	return firstKey + "/", nil
}

// IsSplitStore reports whether key is a name from [SplitStore].
func IsSplitStore(key string) bool { return strings.HasSuffix(key, "/") }

// BoardOf returns the board of the directory at key in root. It fails with
// [store.ErrReadOnly] where nothing can be written.
func BoardOf(ctx context.Context, root store.Dir, key string) (Board, error) {
	dir, folder := root, store.Join(key, Folder)
	var err error
	if IsSplitStore(key) {
		folder = Folder
		if dir, _, err = vfs.SplitStoreOf(ctx, root, strings.TrimSuffix(key, "/")); err != nil {
			return Board{}, err
		}
	}
	if dir, folder, err = vfs.Owner(ctx, dir, folder); err != nil {
		return Board{}, err
	}
	if dir == nil {
		return Board{}, fmt.Errorf("no store holds %s: %w", key, store.ErrReadOnly)
	}
	return Board{dir, folder}, nil
}

// LocalPath returns the path of the board's [Folder], or "" if that is not local.
func (b Board) LocalPath() string {
	if local, ok := b.store.(vfs.DirWriter); ok {
		return filepath.Join(local.LocalPath(), b.folder)
	}
	return ""
}

func (b Board) key(tag string) string { return store.Join(b.folder, namePrefix+tag) }

// Post durably stores a notice for the journal at dir. It fails with
// [store.ErrNotFound] rather than make a local directory.
func (b Board) Post(ctx context.Context, dir string, origin Origin, key string) error {
	n := Notice{Version: version, Journal: journal.Key(dir), Origin: origin, Dir: journal.Key(key)}
	if IsSplitStore(key) {
		n.Dir = ""
	}
	n.Host, n.User = author()
	text, _ := json.Marshal(n) // it holds nothing that can fail
	folder := b.LocalPath()
	if folder != "" {
		if _, err := os.Stat(filepath.Dir(folder)); errors.Is(err, fs.ErrNotExist) {
			return store.NotFound(key)
		}
	}
	tag := journal.Tag(dir)
	if err := store.PutBytes(ctx, b.store, b.key(tag), store.Condition{}, append(text, '\n')); err != nil {
		return err
	}
	if folder != "" {
		ShareFolder(folder)
		_ = os.Chmod(filepath.Join(folder, namePrefix+tag), 0o644) // whatever the umask; the folder decides who gets here
	}
	return nil
}

// ShareFolder gives a local [Folder] the group and mode of its parent, so that
// the store's readers can see notices and its writers can post them. A folder of
// another user stays as that user left it.
func ShareFolder(path string) {
	parent, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return
	}
	if folder, err := os.Lstat(path); err != nil || !folder.IsDir() {
		return
	}
	mode := parent.Mode() | 0o700
	if os.Chown(path, -1, int(parent.Sys().(*syscall.Stat_t).Gid)) != nil {
		mode = mode&^0o070 | mode&0o007<<3 // another group gets no more than everybody
	}
	_ = os.Chmod(path, mode)
}

// Has reports whether the board has the notice of the journal with that tag.
func (b Board) Has(ctx context.Context, tag string) (bool, error) {
	_, _, err := store.ReadFile(ctx, b.store, b.key(tag), maxSize)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ExistsIn is [Board.Has] for a local directory.
func ExistsIn(dir, tag string) bool {
	_, err := os.Stat(filepath.Join(dir, Folder, namePrefix+tag))
	return err == nil
}

// Remove deletes the notice of the journal with that tag, if there is one.
func (b Board) Remove(ctx context.Context, tag string) error {
	if err := store.Delete(ctx, b.store, b.key(tag), store.Condition{}); err != nil {
		return err
	}
	if dirs, ok := b.store.(vfs.DirWriter); ok {
		_ = dirs.RemoveDir(ctx, b.folder) // it stays while it holds anything else
	}
	return nil
}

// List returns the notices. It returns none to a user who may not list.
func (b Board) List(ctx context.Context) ([]Notice, error) {
	names, err := b.names(ctx)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrUnlistable) {
		return nil, nil
	}
	var notices []Notice
	for _, name := range names {
		tag, isNotice := strings.CutPrefix(name, namePrefix)
		if !isNotice {
			continue
		}
		switch n, err := b.Read(ctx, tag); {
		case err == nil:
			notices = append(notices, n)
		case !errors.Is(err, store.ErrNotFound):
			notices = append(notices, Notice{Tag: tag, Err: err})
		}
	}
	return notices, err
}

// names lists the folder, going past the layers that hide it.
func (b Board) names(ctx context.Context) (names []string, _ error) {
	if path := b.LocalPath(); path != "" {
		entries, err := os.ReadDir(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil, nil
		}
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names, err
	}
	for entry, err := range subdirectory(b.store, b.folder).List(ctx) {
		if errors.Is(err, store.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		names = append(names, entry.Name)
	}
	return names, nil
}

// subdirectory is [store.Sub], but in a bucket lists with a single request and
// hides nothing.
func subdirectory(dir store.Dir, key string) store.Dir {
	if bucket, ok := dir.(vfs.Bucket); ok && key != "" {
		return bucket.Sub(key)
	}
	return store.Sub(dir, key)
}

// Read returns the notice of the journal with that tag, or [store.ErrNotFound]. A notice
// that makes no sense is no error, but has its Err set.
func (b Board) Read(ctx context.Context, tag string) (Notice, error) {
	file, text, err := store.ReadFile(ctx, b.store, b.key(tag), maxSize)
	if err != nil {
		return Notice{}, err
	}
	n := Notice{Tag: tag, Posted: file.Info().ModTime}
	err = json.Unmarshal(text, &n)
	if n.Version > version {
		return Notice{Tag: tag, Err: fmt.Errorf("it has version %d, and this zarrfs reads up to %d; use a newer one", n.Version, version)}, nil
	}
	isValid := err == nil && n.Version >= 1 && filepath.IsAbs(string(n.Journal)) && journal.Tag(string(n.Journal)) == tag
	if !isValid {
		return Notice{Tag: tag, Err: errors.New("it is damaged")}, nil
	}
	return n, nil
}
