package local

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
	"github.com/zarrfs/zarrfs/internal/sys/owner"
	"github.com/zarrfs/zarrfs/store"
)

const (
	temporaryPrefix = store.WorkFolder + "-tmp-"
	lockPrefix      = store.WorkFolder + "-lock-"
	// deletedName is what a key is renamed to, inside the token of the claim that deletes it.
	deletedName = "deleted"

	// staleLockAge is how long a lock, which is held for three system calls, may
	// stay with a process on another machine before that counts as dead.
	staleLockAge = 30 * time.Second
)

// A claim makes a conditional change with nothing but rename, which is atomic
// on every shared filesystem, whereas flock may bind one machine only.
//
// It is a private directory that holds one token, named after its owner.
// Renaming it to the key's lock succeeds only while no other token is there.
// The change itself is a rename of the token, or into it. So an owner whose
// token was taken away cannot make its change, however late it wakes up.
type claim struct {
	path          string // of the key
	private, lock string
	token         string
}

// liveTokens holds the tokens of this process's claims that are not yet released.
var liveTokens sync.Map

// stateOf says whether the owner of a token can still use it.
func stateOf(token string) owner.State {
	if _, live := liveTokens.Load(token); !live && owner.Of(token) == owner.Self() {
		return owner.Dead // its release failed
	}
	return owner.Of(token).State()
}

func (r *root) newClaim(path string) (*claim, error) {
	parent, name := filepath.Split(path)
	sum := sha256.Sum256([]byte(name))
	c := &claim{path: path, token: owner.NewName(), lock: fmt.Sprintf("%s%s%x", parent, lockPrefix, sum[:8])}
	c.private = parent + temporaryPrefix + c.token
	if err := r.createIn(path, func() error { return permissionsForDirIn(parent).createDir(c.private) }); err != nil {
		return nil, err
	}
	liveTokens.Store(c.token, true)
	return c, nil
}

func (r *root) putIf(ctx context.Context, path string, condition store.Condition, write func(io.Writer) error) error {
	c, err := r.newClaim(path)
	if err != nil {
		return err
	}
	defer c.release()
	file, err := r.permissionsForFile(path).createFile(filepath.Join(c.private, c.token))
	if err != nil {
		return err
	}
	return durable.WriteAtomically(file, filler(ctx, write), func() error {
		return r.commit(ctx, c, condition, filepath.Join(c.lock, c.token), path)
	})
}

func (r *root) deleteIf(ctx context.Context, path string, condition store.Condition) error {
	c, err := r.newClaim(path)
	if err != nil {
		return err
	}
	defer c.release()
	if err := permissionsForDirIn(c.private).createDir(filepath.Join(c.private, c.token)); err != nil {
		return err
	}
	return r.commit(ctx, c, condition, path, filepath.Join(c.lock, c.token, deletedName))
}

func (r *root) commit(ctx context.Context, c *claim, condition store.Condition, from, to string) error {
	if err := c.acquire(ctx); err != nil {
		return err
	}
	if err := r.check(c.path, condition); err != nil {
		return err
	}
	err := openFiles.whileClosed(c.path, func() error { return durable.Rename(from, to) })
	if errors.Is(err, syscall.ENOENT) {
		return fmt.Errorf("%s: the lock was taken over: %w", c.path, store.ErrConflict)
	} else if err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(c.path))
}

func (c *claim) acquire(ctx context.Context) error {
	holder, since := "", time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := durable.Rename(c.private, c.lock)
		if !errors.Is(err, fs.ErrExist) { // which ENOTEMPTY matches too
			return err
		}
		tokens, _ := os.ReadDir(c.lock)
		if len(tokens) == 0 {
			_ = syscall.Rmdir(c.lock)
		} else {
			if tokens[0].Name() != holder {
				holder, since = tokens[0].Name(), time.Now()
			}
			if state := stateOf(holder); state == owner.Dead || state == owner.Unknown && time.Since(since) > staleLockAge {
				if err := removeToken(c.lock, holder); err != nil {
					return fmt.Errorf("removing the lock of a dead writer: %w", err)
				}
			}
		}
		if time.Since(since) > 2*staleLockAge {
			return fmt.Errorf("%s is held by a process that is stopped or stuck", c.lock)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (c *claim) release() {
	// The token is in one of the two, or has become the key.
	for _, dir := range []string{c.private, c.lock} {
		_ = removeToken(dir, c.token)
		_ = syscall.Rmdir(dir) // which fails if the lock is someone else's by now
	}
	liveTokens.Delete(c.token)
}

// removeToken takes a token out of dir, which is a lock or a claim's private
// directory. A file is moved out before it is deleted, because one that somebody
// has open would stay in the lock under a hidden name.
func removeToken(dir, token string) error {
	path := filepath.Join(dir, token)
	info, err := os.Lstat(path)
	if isMissing(err) {
		return nil
	} else if err != nil {
		return err
	}
	aside := filepath.Join(filepath.Dir(dir), temporaryPrefix+owner.NewName())
	file := path
	if info.IsDir() {
		file = filepath.Join(path, deletedName)
	}
	if durable.Rename(file, aside) == nil {
		_ = os.RemoveAll(aside) // if this fails, what stays is a temporary file and no lock
	}
	if os.RemoveAll(path) == nil {
		return nil
	}
	// It holds a file that is hidden already. Under this name it is cleared later.
	return durable.Rename(path, filepath.Join(filepath.Dir(dir), temporaryPrefix+token))
}

// check returns [store.ErrConflict] unless c holds for path. It opens the file,
// because NFS answers a mere stat from its cache.
func (r *root) check(path string, c store.Condition) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		if err = r.classify(path, err); errors.Is(err, store.ErrNotFound) {
			return conflictUnless(c.Holds(""), path)
		}
		return err
	}
	defer file.Close()
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(int(file.Fd()), &st) }); err != nil {
		return pathError("stat", path, err)
	}
	current, err := r.file(path, r.stable(statusOf(&st)))
	if err != nil {
		return err
	}
	return conflictUnless(c.Holds(current.Info().Version), path)
}

func conflictUnless(holds bool, path string) error {
	if holds {
		return nil
	}
	return fmt.Errorf("%s: %w", path, store.ErrConflict)
}

// Tidy implements [vfs.DirWriter].
func (d *dir) Tidy(_ context.Context, key string, dead []string) {
	if path := filepath.Join(d.path, key); d.root.reach(filepath.Join(path, "child"), false) == nil {
		removeLeftovers(path, dead)
	}
}

// removeLeftovers removes from one directory the temporaries and locks of processes
// that have died. What it cannot remove does no harm.
func removeLeftovers(path string, dead []string) {
	isDead := func(token string, state owner.State) bool {
		return state == owner.Dead || slices.Contains(dead, string(owner.Of(token)))
	}
	handle, err := os.Open(path)
	if err != nil {
		return
	}
	defer handle.Close()
	for err == nil {
		var names []string
		names, err = handle.Readdirnames(512)
		for _, name := range names {
			child := filepath.Join(path, name)
			if token, ok := strings.CutPrefix(name, temporaryPrefix); ok && isDead(token, owner.Of(token).State()) {
				_ = os.RemoveAll(child)
			} else if strings.HasPrefix(name, lockPrefix) {
				tokens, _ := os.ReadDir(child)
				for _, token := range tokens {
					if isDead(token.Name(), stateOf(token.Name())) {
						_ = removeToken(child, token.Name())
					}
				}
				_ = syscall.Rmdir(child)
			}
		}
	}
}
