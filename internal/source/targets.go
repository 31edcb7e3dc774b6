package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
)

// A referrers holds what a visit has met that has references, or may turn out to.
type referrers struct {
	targets []*references.Targets
	parts   []*lazyPart
	// remote says that references may lead to a server.
	remote bool
}

func parseFollows(texts []string) ([]references.Follow, error) {
	follows := make([]references.Follow, len(texts))
	for i, text := range texts {
		var err error
		if follows[i], err = references.ParseFollow(text, location.Parse); err != nil {
			return nil, option.Errorf("--follow %q: %w", redact.Text(text), err)
		}
	}
	return follows, nil
}

// FollowsURL reports whether [Options.Follow] lets references lead to a server.
func FollowsURL(texts []string) bool {
	follows, _ := parseFollows(texts) // Load reports a mistake
	return slices.ContainsFunc(follows, references.Follow.IsRemote)
}

// newTargets returns the targets of the candidate's references, and makes them part of the
// source. A kind calls it once, when it has recognised its node.
func (c candidate) newTargets(format references.Format) *references.Targets {
	o, from := c.opener, c.at
	targets := references.New(references.Options{
		Format: format, Source: from, Follow: slices.Concat(o.follows, c.layoutFollows), Cache: o.Cache, TTL: o.TTL,
		IsInMount: o.isInMount,
		Dir: func(at location.Location, mayRedirect func(location.Location) error) (store.Dir, error) {
			return o.targetDir(at, from, mayRedirect)
		},
	})
	c.referrers.targets = append(c.referrers.targets, targets)
	return targets
}

func (o *opener) targetDir(at, from location.Location, mayRedirect func(location.Location) error) (store.Dir, error) {
	if at.IsURL() && o.RemoteTargets != nil {
		return o.RemoteTargets(at, from, mayRedirect)
	} else if at.IsURL() {
		return nil, fmt.Errorf("%s: URLs cannot be read here", at)
	}
	dir, err := o.files.OpenDir(string(at))
	if err != nil || o.WrapLocal == nil {
		return dir, err
	}
	return o.WrapLocal(dir, string(at)).(store.Dir), nil // a wrapped directory is a directory
}

// all yields the targets of each source with references. It opens the parts to learn which those are.
func (r *referrers) all(ctx context.Context, yield func(*references.Targets, error) bool) (more bool) {
	for _, targets := range r.targets {
		if !yield(targets, nil) {
			return false
		}
	}
	for _, part := range r.parts {
		current, err := part.open(ctx)
		switch {
		case errors.Is(err, fs.ErrNotExist): // what is not there refers to nothing
		case err != nil && !yield(nil, err):
			return false
		case err == nil && !current.referrers.all(ctx, yield):
			return false
		}
	}
	return true
}

// Follows returns [Options.Follow], parsed.
func (s *Source) Follows() []references.Follow { return s.opener.follows }

// MountAt says that the source is about to be mounted at a path without links. References may
// then not lead into that, where each read would wait for itself.
func (s *Source) MountAt(dir string) {
	if s.opener != nil {
		s.opener.mountPoint.Store(&dir)
	}
}

func (o *opener) isInMount(at location.Location) bool {
	dir := o.mountPoint.Load()
	return dir != nil && !at.IsURL() && mountpoint.IsOnTheWay(*dir, string(at))
}

func (s *Source) allTargets(ctx context.Context) iter.Seq2[*references.Targets, error] {
	return func(yield func(*references.Targets, error) bool) {
		if s.referrers != nil {
			s.referrers.all(ctx, yield)
		}
	}
}

// Targets yields every location that a reference of the source names or is read from. It reads
// all references, and may repeat a location. It can go on after an error.
func (s *Source) Targets(ctx context.Context) iter.Seq2[location.Location, error] {
	return func(yield func(location.Location, error) bool) {
		for targets, err := range s.allTargets(ctx) {
			if err != nil {
				if !yield("", err) {
					return
				}
				continue
			}
			for at, err := range targets.Locations(ctx) {
				if !yield(at, err) {
					return
				}
			}
		}
	}
}

// Prefixes returns the prefixes that the references of the source lead to. It leaves out a
// part that does not open, which fails wherever it is used.
func (s *Source) Prefixes(ctx context.Context) (all []references.Prefix, failure error) {
	seen := map[references.Prefix]bool{}
	for targets, err := range s.allTargets(ctx) {
		if err != nil {
			continue
		}
		prefixes, err := targets.Prefixes(ctx)
		if failure == nil {
			failure = err
		}
		for _, prefix := range prefixes {
			if !seen[prefix] {
				seen[prefix] = true
				all = append(all, prefix)
			}
		}
	}
	return all, failure
}
