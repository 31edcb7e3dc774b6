package objects

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/coarse"
)

// maxKnownDirs bounds the directories that a [Bucket] remembers.
const maxKnownDirs = 4096

// A Bucket is the set of keys behind one [Client].
type Bucket struct {
	session *Session
	client  Client
	// writer is the client again if that can write, and otherwise nil.
	writer WriteClient
	name   string
	scope  string
	// nonce stands in for a missing tag, so that no cache outlives the process.
	nonce string
	// clock guards files whose tag is made of a modification time, since such a tag misses
	// a second change within the same second.
	clock coarse.Clock

	probes *probes
	access access

	mu        sync.Mutex
	knownDirs map[string]time.Time // when each was last seen
}

// NewBucket returns the keys of client. name is its URL in messages, and scope
// tells it from others of that name. Neither may hold a secret.
func (s *Session) NewBucket(client Client, name, scope string) *Bucket {
	writer, _ := client.(WriteClient)
	return &Bucket{session: s, client: client, writer: writer, name: name, scope: scope, nonce: rand.Text(), probes: newProbes()}
}

// Dir returns the directory at key without looking for it.
func (b *Bucket) Dir(key string) *Dir { return &Dir{b, key} }

func (b *Bucket) url(key string) string {
	if key == "" {
		return b.name
	}
	return b.name + "/" + key
}

func (b *Bucket) versionPrefix(key string) string {
	return b.scope + " " + strconv.Quote(b.url(key)) + " "
}

func (b *Bucket) version(key, tag string, size int64) string {
	switch {
	case tag == "" && size < 0:
		tag = rand.Text() // nothing at all tells this version from the next
	case tag == "":
		tag = b.nonce
	}
	return b.versionPrefix(key) + strconv.FormatInt(size, 10) + " " + strong(tag)
}

// tagOf returns the tag within a version of key.
func (b *Bucket) tagOf(key, version string) (tag string, ok bool) {
	rest, ok := strings.CutPrefix(version, b.versionPrefix(key))
	_, tag, _ = strings.Cut(rest, " ")
	return tag, ok && tag != ""
}

func (b *Bucket) sawDir(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.knownDirs == nil || len(b.knownDirs) >= maxKnownDirs {
		b.knownDirs = map[string]time.Time{}
	}
	b.knownDirs[key] = time.Now()
}

func (b *Bucket) knowsDir(key string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	seen, ok := b.knownDirs[key]
	return ok && time.Since(seen) < b.session.TTL
}

func (b *Bucket) forgetDirs() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.knownDirs = nil
}

// Buckets opens URLs of the form scheme://bucket/key. As in the clouds' own
// tools, the key is taken literally and not percent-decoded.
type Buckets struct {
	// New makes a bucket the first time that it is named.
	New func(name string) *Bucket

	known sync.Map // of *Bucket by name
}

// Open returns the file or directory at url. See [Bucket.Find].
func (s *Buckets) Open(ctx context.Context, url string) (store.Node, error) {
	dir, err := s.Dir(url)
	if err != nil {
		return nil, err
	}
	return dir.Find(ctx, strings.HasSuffix(url, "/"))
}

// Dir returns the directory at url without looking for it.
func (s *Buckets) Dir(url string) (*Dir, error) {
	at := location.Location(url)
	name, key := at.Bucket()
	// A colon is allowed, for Ceph's "tenant:bucket".
	if name == "" || strings.ContainsAny(name, "@?#% ") || key != "" && !store.ValidKey(key) {
		return nil, fmt.Errorf(`%s: want %s://BUCKET/KEY, with no credentials in it and no empty, "." or ".." element`, at, at.Scheme())
	}
	bucket, ok := s.known.Load(name)
	if !ok {
		bucket, _ = s.known.LoadOrStore(name, s.New(name))
	}
	return bucket.(*Bucket).Dir(key), nil
}
