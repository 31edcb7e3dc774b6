package main

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zarrfs/zarrfs/internal/testenv/icetest"
)

func icechunkWorkloads() []workload {
	return []workload{{name: "icechunk-npy", peer: "a plain store", target: 1.1, prepare: func(r *rig) (ours, theirs trial) {
		plain := r.volume("large", "zstd")
		repository := r.made("large-zstd.icechunk", func(path string) { r.commit(plain, path) })
		return r.throughZarrfs(repository, r.readWithDD, "--view", "files"), r.throughZarrfs(plain, r.readWithDD, "--view", "files")
	}}}
}

// commit writes a repository whose one commit has the keys of a store.
func (r *rig) commit(source, path string) {
	keys, files := map[string][]byte{}, os.DirFS(source)
	r.check(fs.WalkDir(files, ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys[key], err = fs.ReadFile(files, key)
		}
		return err
	}))
	repository := icetest.New(2)
	repository.Commit(keys, nil, "branch.main")
	for key, data := range repository.Files {
		r.check(os.MkdirAll(filepath.Dir(filepath.Join(path, key)), 0o755))
		r.check(os.WriteFile(filepath.Join(path, key), data, 0o644))
	}
}
