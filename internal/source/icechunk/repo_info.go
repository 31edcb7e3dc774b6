package icechunk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zarrfs/zarrfs/store"
)

const (
	repoKey = "repo"
	// maxRepoInfoSize leaves room for about a million commits.
	maxRepoInfoSize = 256 << 20
	// maxRefs bounds the branches, and the tags.
	maxRefs = 1 << 20
)

// The fields of the tables in repo.fbs.
const (
	repoSpecVersion = 0
	repoTags        = 1
	repoBranches    = 2
	repoSnapshots   = 4
	repoConfig      = 9

	refName          = 0
	refSnapshotIndex = 1

	snapshotInfoID = 0
)

// A repoInfo is the entry point of version 2, as it was when it was read.
type repoInfo struct {
	all Refs
	// configErr says why declared is not known. Only some references need it.
	declared  []container
	configErr error
}

func (r *Repository) readRepoInfo(ctx context.Context) (*repoInfo, error) {
	var body []byte
	err := store.RetryRead(ctx, func() error {
		stream, err := r.openBody(ctx, repoKey, repoInfoFile, maxRepoInfoSize)
		if err != nil {
			return err
		}
		defer stream.Close()
		body, err = io.ReadAll(stream)
		return err
	})
	if errors.Is(err, errNoMagic) {
		// A file of that name may be anything, unless the rest of a repository is beside it.
		if _, err := store.Stat(ctx, r.dir, snapshotKey(firstSnapshot)); err != nil {
			return nil, ErrNotRepository
		}
	}
	var info *repoInfo
	if err == nil {
		info, err = parseRepoInfo(bufferOf(body))
	}
	if err != nil {
		return nil, fmt.Errorf("the file %s: %w", repoKey, err)
	}
	return info, nil
}

func parseRepoInfo(b *buffer) (*repoInfo, error) {
	root, info := b.root(), &repoInfo{}
	if version := root.uint8(repoSpecVersion, 0); version > newestSpec {
		return nil, errNewerSpec(version)
	}
	snapshots := root.vector(repoSnapshots, offsetSize)
	readRefs := func(field int) []Ref {
		list := root.vector(field, offsetSize)
		refs := make([]Ref, b.atMost(list.length, maxRefs, "branches or tags"))
		for i := range refs {
			ref := list.table(int64(i))
			refs[i].Name = string(ref.bytes(refName, maxNameLength))
			snapshots.table(int64(ref.uint32(refSnapshotIndex))).require(snapshotInfoID, refs[i].Snapshot[:])
		}
		return refs
	}
	info.all = Refs{Branches: readRefs(repoBranches), Tags: readRefs(repoTags)}
	info.all.sort()
	if config := root.bytes(repoConfig, maxConfigSize); len(config) > 0 {
		info.declared, info.configErr = parseContainers(config)
	}
	return info, b.err
}

func (i *repoInfo) find(_ context.Context, revision Revision) (ID, error) {
	kind, name := revision.split()
	refs := *i.all.ofKind(kind)
	at := slices.IndexFunc(refs, func(ref Ref) bool { return ref.Name == name })
	if at < 0 {
		return ID{}, store.ErrNotFound
	}
	return refs[at].Snapshot, nil
}

func (i *repoInfo) refs(context.Context) (Refs, error) { return i.all, nil }

func (i *repoInfo) containers(context.Context) ([]container, error) { return i.declared, i.configErr }
