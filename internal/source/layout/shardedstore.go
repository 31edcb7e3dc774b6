package layout

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/location"
)

// A pythonStore is how shardedstore's get_config() records a store. The class
// that it names is only compared with the ones known here.
type pythonStore struct {
	Name    string
	Version string
	Config  struct {
		Args   []json.RawMessage
		Kwargs struct {
			Shards      map[string]pythonStore
			ArrayShards map[string]map[string]pythonStore `json:"array_shards"`
		}
	}
}

const shardedStoreClass = "ShardedStore"

var shardName = regexp.MustCompile(`^(0|[1-9][0-9]*)([./](0|[1-9][0-9]*))*$`)

// parseShardedStore reads the JSON that shardedstore's get_config() writes. The
// boolean is false if text is not meant as such a configuration.
func parseShardedStore(file location.Location, text []byte) (*Layout, bool, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) || !bytes.Contains(text, []byte(`"`+shardedStoreClass+`"`)) {
		return nil, false, nil
	}
	var top pythonStore
	at := Origin{File: file}
	lineAt := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	err := json.Unmarshal(text, &top)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, true, Origin{File: file, Line: lineAt(syntax.Offset)}.Errorf("not valid JSON: %w", err)
	}
	if top.Name != shardedStoreClass {
		return nil, false, nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		at = Origin{file, lineAt(mismatch.Offset), strings.ToLower(mismatch.Field)}
		return nil, true, at.Errorf("get_config() never writes a JSON %s here", mismatch.Value)
	}
	l, err := top.layout(at, 1)
	return l, true, err
}

func (s *pythonStore) layout(at Origin, depth int) (*Layout, error) {
	if depth > MaxDepth {
		return nil, Origin{File: at.File}.Errorf("composites are nested more than %d deep", MaxDepth)
	}
	if s.Version != "" && !strings.HasPrefix(s.Version+".", "0.3.") {
		return nil, at.below("version").Errorf("zarrfs knows where shardedstore 0.3 puts chunks, but not %.20q", s.Version)
	}
	var first pythonStore
	if len(s.Config.Args) == 0 || json.Unmarshal(s.Config.Args[0], &first) != nil {
		return nil, at.below("args").Errorf("this needs the base store")
	}
	base, err := first.part(at.below("args"), depth)
	if err != nil {
		return nil, err
	}
	l, paths := &Layout{Base: &base, ShardedStore: true}, claims{}
	for _, written := range slices.Sorted(maps.Keys(s.Config.Kwargs.Shards)) {
		var mount Mount
		here, config := at.below("shards").below(written), s.Config.Kwargs.Shards[written]
		if mount.Path, err = paths.claimMount(written, here); err != nil {
			return nil, err
		}
		if mount.Part, err = config.part(here, depth); err != nil {
			return nil, err
		}
		l.Mounts = append(l.Mounts, mount)
	}
	for _, written := range slices.Sorted(maps.Keys(s.Config.Kwargs.ArrayShards)) {
		shards := ArrayShards{Origin: at.below("array_shards").below(written)}
		if shards.Path, err = paths.claim(written, shards.Origin); err != nil {
			return nil, err
		}
		if err := shards.list(s.Config.Kwargs.ArrayShards[written], depth); err != nil {
			return nil, err
		}
		// An array that was declared and never created has no stores.
		if len(shards.Listed) > 0 {
			l.ArrayShards = append(l.ArrayShards, shards)
		}
	}
	return l, nil
}

// list fills in Listed, and derives Dims from the stores' names. It ignores
// "array_shard_dims", which is wrong in a configuration saved after from_config() or
// map_shards(), because those guess it from the length of a name.
func (s *ArrayShards) list(stores map[string]pythonStore, depth int) (err error) {
	s.Listed = make(map[string]Part, len(stores))
	for _, name := range slices.Sorted(maps.Keys(stores)) {
		at, config := s.Origin.below(name), stores[name]
		dims := 1 + strings.Count(name, "/") + strings.Count(name, ".")
		if !shardName.MatchString(name) || dims > maxDims || s.Dims != 0 && dims != s.Dims {
			return at.Errorf("the name of a split store must be chunk indices, as many as in the other names")
		}
		s.Dims = dims
		if s.Listed[name], err = config.part(at, depth); err != nil {
			return err
		}
	}
	return nil
}

func (s *pythonStore) part(at Origin, depth int) (Part, error) {
	switch s.Name {
	case shardedStoreClass:
		inline, err := s.layout(at, depth+1)
		return Part{Inline: inline, Origin: at}, err
	case "DirectoryStore", "NestedDirectoryStore", "TempStore", "ZipStore", "FSStore":
		var path string
		if len(s.Config.Args) == 0 || json.Unmarshal(s.Config.Args[0], &path) != nil {
			return Part{}, at.Errorf("the first of a %s's \"args\" must be its path", s.Name)
		}
		return partAt(path, at)
	}
	return Part{}, at.Errorf("cannot read a store of class %.50q; copy it to a DirectoryStore or a ZipStore", s.Name)
}
