package dest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// Locate returns the location of a DEST as users write it.
func Locate(written string) (location.Location, error) {
	if written == "" {
		return "", fmt.Errorf("the destination is empty; give %s", backend.Destinations())
	}
	at, err := location.Parse(written)
	if at.IsURL() {
		at = location.Location(strings.TrimRight(string(at), "/"))
	}
	return at, err
}

// Open checks that the job may be written to the directory or prefix that a user wrote.
func Open(ctx context.Context, written string, options Options) (*Dest, error) {
	at, err := Locate(written)
	if err != nil {
		return nil, err
	}
	opened, err := OpenAll(ctx, []Target{{Location: at}}, options)
	if err != nil {
		return nil, err
	}
	if opened[0].Finished {
		return nil, fmt.Errorf("%s exists and %w; replace it with --overwrite", at, ErrNothingToResume)
	}
	return opened[0], nil
}

// OpenAll is [Open] for a job with several targets, which may not overlap.
func OpenAll(ctx context.Context, targets []Target, options Options) ([]*Dest, error) {
	if err := checkApart(ctx, targets, options); err != nil {
		return nil, err
	}
	survey := sync.OnceValues(func() (string, error) {
		if options.Survey == nil {
			return options.Job.State, nil
		}
		return options.Survey(ctx)
	})
	opened, m := make([]*Dest, len(targets)), newMarker(options)
	for i, target := range targets {
		d, err := newDest(target, m, options)
		if err != nil {
			return nil, err
		}
		if err := d.decide(ctx, survey); err != nil {
			return nil, err
		}
		opened[i] = d
	}
	state, err := survey()
	if err != nil {
		return nil, err
	}
	for _, d := range opened {
		d.marker.Job.State = state
	}
	return opened, nil
}

// Join returns the DEST of a Shared run that has begun, ready for writing and
// for Finish. The caller checks that [Dest.Job] is its own.
func Join(ctx context.Context, written string, options Options) (*Dest, error) {
	options.Shared, options.Overwrite = true, false
	at, err := Locate(written)
	if err != nil {
		return nil, err
	}
	if err := checkApart(ctx, []Target{{Location: at}}, options); err != nil {
		return nil, err
	}
	d, err := newDest(Target{Location: at}, marker{}, options)
	if err != nil {
		return nil, err
	}
	found, err := d.readMarker(ctx)
	if err != nil {
		return nil, err
	}
	if found == nil || found.Clearing || !found.Shared {
		return nil, fmt.Errorf("%s %w that processes can share", d.Location, ErrNothingToResume)
	}
	d.marker, d.Resumed = *found, true
	if local, ok := d.place.(*directory); ok {
		local.joined = local.stagingFor(*found)
	}
	return d, nil
}

func newDest(target Target, m marker, options Options) (d *Dest, err error) {
	d = &Dest{Location: target.Location, target: target, options: options, marker: m}
	if target.Location.IsURL() {
		d.place, err = openPrefix(target.folder(), options.Remote)
	} else {
		d.place, err = openDirectory(target, options)
	}
	d.Dir = d.place
	return d, err
}

// decide chooses between starting, resuming, replacing and refusing.
func (d *Dest) decide(ctx context.Context, survey func() (string, error)) error {
	found, err := d.readMarker(ctx)
	if err != nil && (!d.options.Overwrite || !errors.Is(err, errBadMarker)) {
		return err
	}
	if found != nil || err != nil {
		if found != nil && d.options.Resume {
			if d.marker.Job.State, err = survey(); err != nil {
				return err
			}
			if err = found.checkSame(d.marker, d.Location); err == nil {
				d.Resumed, d.replace, d.marker.Run = !found.Clearing, found.Clearing, found.Run
				return nil
			}
		}
		d.replace = d.options.Overwrite
		if d.replace {
			return checkNotVital(ctx, d)
		}
		return cmp.Or(err, advise("continue it with --resume, or start again with --overwrite",
			"%s holds an unfinished `zarrfs %s`", d.Location, found.Job.Command))
	}
	switch empty, err := d.isEmpty(ctx); {
	case err != nil:
		return fmt.Errorf("cannot tell what is in %s: %w", d.Location, err)
	case empty:
		return nil
	case d.options.Overwrite:
		d.replace = true
		return checkReplaceable(ctx, d)
	case d.options.Resume:
		d.Finished = true
		return nil
	}
	return errExists(d.Location)
}

func errExists(at location.Location) error {
	return advise("replace it with --overwrite, or choose another destination", "%s already exists", at)
}
