package storetest

import (
	"context"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// editing is a layer that changes the Info of each file.
type editing func(store.Info) store.Info

type editedFile struct {
	store.File
	edit editing
}

func (f editedFile) Info() store.Info { return f.edit(f.File.Info()) }

func (e editing) Found(file store.File) store.File { return editedFile{file, e} }

func (e editing) Fetch(ctx context.Context, dir store.Dir, _, key string, r store.Range) (store.File, []byte, error) {
	file, data, err := store.Fetch(ctx, dir, key, r)
	return e.Found(file), data, err
}

func (e editing) wrap(dir store.Dir) store.Dir { return vfs.WrapFiles(e, dir, "").(store.Dir) }

// walking has a Fetch, but one that visits each directory.
type walking struct{ vfs.Forward }

func (w walking) Fetch(ctx context.Context, key string, _ store.Range) (store.File, []byte, error) {
	file, err := store.Resolve(ctx, w.Dir, key)
	return file.(store.File), nil, err
}

func TestForwardKeepsEveryAbility(t *testing.T) {
	RunWrapper(t, func(dir store.Dir) store.Dir { return vfs.Forward{Dir: dir} })
	RunWrapper(t, editing(func(info store.Info) store.Info { return info }).wrap)
}

func TestEachDroppedAbilityIsFound(t *testing.T) {
	err := checkWrapper(t.Context(), func(dir store.Dir) store.Dir { return struct{ store.Dir }{dir} })
	for _, want := range []string{"no store.Fetcher", "Describe", "Route", "Put", "ExpectSize", "Delete"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v does not mention %s", err, want)
		}
	}
	err = checkWrapper(t.Context(), func(dir store.Dir) store.Dir { return walking{vfs.Forward{Dir: dir}} })
	testenv.WantFailure(t, err, "does not pass Fetch on")
	bare := editing(func(info store.Info) store.Info { return store.Info{Size: info.Size, Version: info.Version} })
	testenv.WantFailure(t, checkWrapper(t.Context(), bare.wrap), "drops facts")
}

func TestAVersionThatOutlivesItsBytesIsFound(t *testing.T) {
	inner := memory.New(map[string][]byte{"key": []byte("a")})
	fixed := editing(func(info store.Info) store.Info { return store.Info{Size: info.Size, Version: "always"} })
	err := checkChange(t.Context(), fixed.wrap(inner), "key", func() error {
		return store.PutBytes(t.Context(), inner, "key", store.Condition{}, []byte("b"))
	})
	testenv.WantFailure(t, err, "the version is still")
}
