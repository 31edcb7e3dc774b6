package icechunk

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/store"
)

const (
	maxLocationLength = 16 << 10
	maxDictionarySize = 1 << 20
	maxConfigSize     = 16 << 20
	maxContainers     = 1 << 14

	// dictionaryCompressed is the algorithm of a manifest whose locations are compressed.
	dictionaryCompressed = 1
	// containerScheme starts a location that is relative to a named container.
	containerScheme = "vcc://"
)

// A container is a prefix that a repository's configuration declares for virtual chunks. What it
// says about endpoints and credentials is not read, since the repository may be a stranger's.
type container struct {
	Name   string `yaml:"name"`
	Prefix string `yaml:"url_prefix"`
}

type containersKey struct{ repository *Repository }

func (r *Repository) containers(ctx context.Context) ([]container, error) {
	return cache.Load(ctx, r.cache, cache.Index, containersKey{r}, func(ctx context.Context) (containers []container, cost int64, err error) {
		containers, err = r.entry.containers(ctx)
		for _, c := range containers {
			cost += 32 + int64(len(c.Name)+len(c.Prefix))
		}
		return containers, cost, err
	})
}

func (s *Snapshot) virtualChunk(ctx context.Context, m *manifest, ref *chunkRef) (store.File, error) {
	at, err := s.locationOf(ctx, m, ref.target)
	if err != nil {
		return nil, err
	}
	reference := references.Reference{Location: at, Offset: ref.offset, Length: ref.length, ETag: ref.target.etag}
	if reference.ETag == "" && ref.target.lastModified != 0 {
		reference.NotAfter = time.Unix(int64(ref.target.lastModified), 0)
	}
	file, err := s.targets.File(ctx, reference)
	if relative, isRelative := strings.CutPrefix(at, containerScheme); isRelative && err != nil {
		name, _, _ := strings.Cut(relative, "/")
		return nil, fmt.Errorf("the repository's configuration has no container %.100q: %w", name, err)
	}
	return file, err
}

// locationOf returns the absolute URL of a target.
func (s *Snapshot) locationOf(ctx context.Context, m *manifest, t *target) (at string, err error) {
	at = t.location
	if t.isCompressed {
		if at, err = m.locations.decode(at); err != nil {
			return "", m.explain(fmt.Errorf("it is damaged: a location cannot be decompressed: %w", err))
		}
	}
	relative, isRelative := strings.CutPrefix(at, containerScheme)
	if !isRelative {
		return at, nil
	}
	name, path, _ := strings.Cut(relative, "/")
	containers, err := s.repository.containers(ctx)
	if err != nil {
		return "", err
	}
	for _, c := range containers {
		if c.Name == name && name != "" {
			return c.folder() + path, nil
		}
	}
	// With --follow the user can say where it is, and otherwise the error shows how.
	return at, nil
}

func (c container) folder() string { return strings.TrimSuffix(c.Prefix, "/") + "/" }

// A locationDecoder decompresses the locations of one manifest. It is nil if that has no dictionary.
type locationDecoder struct {
	decoder *zstd.Decoder
	size    int
}

func newLocationDecoder(dictionary []byte) (*locationDecoder, error) {
	const dictionaryMagic = 0xEC30A437
	withDictionary := zstd.WithDecoderDictRaw(0, dictionary)
	if len(dictionary) >= 4 && binary.LittleEndian.Uint32(dictionary) == dictionaryMagic {
		withDictionary = zstd.WithDecoderDicts(dictionary)
	}
	// Without a stream the decoder starts no goroutine, and needs no closing.
	decoder, err := zstd.NewReader(nil, withDictionary, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxLocationLength))
	if err != nil {
		return nil, fmt.Errorf("it is damaged: its dictionary of locations: %w", err)
	}
	return &locationDecoder{decoder, len(dictionary)}, nil
}

func (d *locationDecoder) cost() int64 {
	const tables = 64 << 10
	if d == nil {
		return 0
	}
	return tables + int64(d.size)
}

func (d *locationDecoder) decode(compressed string) (string, error) {
	if d == nil {
		return "", errors.New("there is no dictionary of a known kind")
	}
	decoded, err := d.decoder.DecodeAll([]byte(compressed), nil)
	return string(decoded), err
}

// allLocations is [references.Format.All].
func (s *Snapshot) allLocations(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for a, err := range s.arrays(ctx) {
			if err != nil {
				yield("", err)
				return
			}
			for i := range a.splits {
				if !a.yieldLocations(ctx, &a.splits[i], yield) {
					return
				}
			}
		}
	}
}

// sampleLocations is [references.Format.Sample]. Icechunk reads virtual chunks only in containers, so
// those stand for all. But a writer need not save them, and then a few small manifests must do.
func (s *Snapshot) sampleLocations(ctx context.Context) iter.Seq2[string, error] {
	const mostManifests, mostChunks = 8, 1 << 14
	return func(yield func(string, error) bool) {
		containers, err := s.repository.containers(ctx)
		if err != nil {
			yield("", err)
			return
		}
		declared := false
		for _, c := range containers {
			// Early releases declared each scheme, with no more than its name as the prefix.
			if _, rest, _ := strings.Cut(c.Prefix, "://"); strings.Trim(rest, "/") == "" {
				continue
			}
			declared = true
			if !yield(c.folder(), nil) {
				return
			}
		}
		if declared {
			return
		}
		sampled := 0
		for a, err := range s.arrays(ctx) {
			if err != nil {
				yield("", err)
				return
			}
			if len(a.splits) == 0 || a.splits[0].chunks() > mostChunks {
				continue
			}
			sampled++
			if !a.yieldLocations(ctx, &a.splits[0], yield) || sampled == mostManifests {
				return
			}
		}
	}
}

// yieldLocations passes on those in one manifest, and reports whether more are wanted.
func (a *array) yieldLocations(ctx context.Context, s *split, yield func(string, error) bool) (more bool) {
	fail := func(err error) bool {
		yield("", err)
		return false
	}
	m, err := a.manifest(ctx, s)
	if err != nil {
		return fail(err)
	}
	var last *target
	for number := range m.firsts {
		page, _, err := m.parsePage(ctx, number) // past the cache, which has no use for all of them
		if err != nil {
			return fail(err)
		}
		for _, ref := range page {
			if ref.target == nil || ref.target == last {
				continue
			}
			last = ref.target
			at, err := a.snapshot.locationOf(ctx, m, last)
			if err != nil {
				return fail(err)
			}
			if !yield(at, nil) {
				return false
			}
		}
	}
	return true
}
