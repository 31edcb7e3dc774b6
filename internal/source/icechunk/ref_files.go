package icechunk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

const (
	refsKey        = "refs"
	configKey      = "config.yaml"
	maxRefFileSize = 4 << 10
)

// refFiles is the entry point of version 1, which has a folder for each branch and tag.
type refFiles struct {
	dir store.Dir
	// main is where the default branch was when the repository was opened.
	main ID
}

func refKey(folder Revision) string { return refsKey + "/" + string(folder) + "/ref.json" }

func openRefFiles(ctx context.Context, dir store.Dir) (_ *refFiles, err error) {
	files := &refFiles{dir: dir}
	files.main, err = files.read(ctx, DefaultRevision)
	return files, err
}

// read returns the snapshot that one folder of refs names.
func (f *refFiles) read(ctx context.Context, folder Revision) (ID, error) {
	key := refKey(folder)
	_, text, err := store.ReadFile(ctx, f.dir, key, maxRefFileSize)
	if err != nil {
		return ID{}, err
	}
	var ref struct {
		Snapshot *ID `json:"snapshot"`
	}
	if err := json.Unmarshal(text, &ref); err != nil || ref.Snapshot == nil {
		return ID{}, fmt.Errorf("the file %s is damaged: it names no snapshot", key)
	}
	if kind, _ := folder.split(); kind == tagKind {
		// A deleted tag keeps its file, so that its name is never used again.
		_, err := store.Stat(ctx, f.dir, key+".deleted")
		if err == nil {
			return ID{}, store.NotFound(key)
		} else if !isAbsent(err) {
			return ID{}, err
		}
	}
	return *ref.Snapshot, nil
}

// find tries both spellings of a name: Icechunk encodes it in every store but S3.
func (f *refFiles) find(ctx context.Context, revision Revision) (ID, error) {
	if revision == DefaultRevision {
		return f.main, nil
	}
	encoded := encodeFolder(revision)
	id, err := f.read(ctx, encoded)
	if isAbsent(err) && encoded != revision {
		return f.read(ctx, revision)
	}
	return id, err
}

// encodeFolder escapes what Rust's object_store does in the name of a file.
func encodeFolder(revision Revision) Revision {
	var encoded strings.Builder
	for _, c := range []byte(revision) {
		if c < ' ' || c > '~' || strings.IndexByte("/\\{^}%`]\">[~<#|*?", c) >= 0 {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return Revision(encoded.String())
}

func decodeFolder(folder Revision) Revision {
	if decoded, err := url.PathUnescape(string(folder)); err == nil && encodeFolder(Revision(decoded)) == folder {
		return Revision(decoded)
	}
	return folder
}

func (f *refFiles) refs(ctx context.Context) (Refs, error) {
	folders, err := f.folders(ctx)
	if err != nil {
		return Refs{}, err
	}
	refs := Refs{Branches: []Ref{}, Tags: []Ref{}}
	var mu sync.Mutex
	err = parallel.Slice(ctx, parallel.Requests, folders, func(ctx context.Context, folder Revision) error {
		id, err := f.read(ctx, folder)
		if errors.Is(err, store.ErrNotFound) { // it was deleted
			return nil
		} else if err != nil {
			return err
		}
		kind, name := decodeFolder(folder).split()
		mu.Lock()
		defer mu.Unlock()
		list := refs.ofKind(kind)
		*list = append(*list, Ref{name, id})
		return nil
	})
	refs.sort()
	return refs, err
}

func (f *refFiles) folders(ctx context.Context) (folders []Revision, _ error) {
	for entry, err := range store.Sub(f.dir, refsKey).List(ctx) {
		if err != nil {
			return nil, err
		}
		if kind, _ := Revision(entry.Name).split(); entry.IsDir && (kind == branchKind || kind == tagKind) {
			folders = append(folders, Revision(entry.Name))
		}
		if len(folders) > maxRefs {
			return nil, fmt.Errorf("there are more branches and tags than the limit of %d", maxRefs)
		}
	}
	if len(folders) == 0 { // the default branch is there, so this was no listing
		return nil, store.ErrUnlistable
	}
	return folders, nil
}

func (f *refFiles) containers(ctx context.Context) ([]container, error) {
	_, text, err := store.ReadFile(ctx, f.dir, configKey, maxConfigSize)
	if isAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var config struct {
		Containers map[string]container `yaml:"virtual_chunk_containers"`
	}
	if err := yaml.Unmarshal(text, &config); err != nil {
		return nil, fmt.Errorf("the file %s is damaged: %w", configKey, err)
	}
	var containers []container
	for _, c := range config.Containers {
		containers = append(containers, c)
	}
	return containers, nil
}
