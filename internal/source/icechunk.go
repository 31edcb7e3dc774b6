package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
)

func openIcechunk(ctx context.Context, c candidate, dir store.Dir) (opened, error) {
	repository, err := icechunk.Open(ctx, dir, c.at, c.Cache)
	if errors.Is(err, icechunk.ErrNotRepository) {
		return opened{}, errOtherKind
	}
	var result opened
	if err == nil {
		result, err = c.openSnapshot(ctx, repository)
	}
	if err != nil {
		return opened{}, fmt.Errorf("the Icechunk repository %s: %w", c.at, err)
	}
	return result, nil
}

func (c candidate) openSnapshot(ctx context.Context, repository *icechunk.Repository) (opened, error) {
	revision := c.revision
	if revision == "" {
		revision = icechunk.DefaultRevision
	}
	pinned, err := c.pins.resolve(ctx, c.at, revision, repository)
	if err != nil {
		return opened{}, err
	}
	snapshot, err := repository.Snapshot(ctx, pinned.Snapshot)
	if err != nil {
		return opened{}, err
	}
	dir, err := snapshot.Dir(ctx, c.newTargets)
	if err != nil {
		return opened{}, err
	}
	pinned.commit.Store(&snapshot.Commit)
	c.used[c.at] = true
	return opened{dir: dir, held: snapshot.Cost, isPinned: true}, nil
}

func errNoRevisions(at location.Location, revision icechunk.Revision) error {
	return option.Errorf("%s is no Icechunk repository, so it has no revision %q; leave --revision out, or in a layout file put it on the part that is one", at, revision)
}

// A Repository describes one that is, or is part of, a source.
type Repository struct {
	Location string            `json:"location"`
	Spec     int               `json:"spec_version"`
	Revision icechunk.Revision `json:"revision"`
	icechunk.Commit
	icechunk.Refs
	// Note, unless empty, says why the branches and tags are not known.
	Note string `json:"note,omitempty"`
}

// Repositories describes those that have been opened so far.
func (s *Source) Repositories(ctx context.Context) []Repository {
	var all []Repository
	for _, p := range slices.DeleteFunc(s.opener.pins.all(), func(p *pinned) bool { return p.commit.Load() == nil }) {
		described := Repository{Location: p.at.String(), Spec: p.repository.Spec, Revision: p.Revision, Commit: *p.commit.Load()}
		refs, err := p.repository.Refs(ctx)
		if err == nil {
			described.Refs = refs
		} else {
			described.Note = "its branches and tags are not known: " + option.FlagText(err)
		}
		all = append(all, described)
	}
	return all
}
