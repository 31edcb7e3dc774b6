package dest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/command/record"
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
		site, path, query := at.Split()
		at = location.Location(site + strings.TrimRight(path, "/") + query)
	}
	return at, err
}

// A Survey returns a digest of what the source holds, by which a resumed run knows
// that it is unchanged. It may take long, so the checks that do not need it come
// first.
type Survey func(context.Context) (state string, err error)

// Open checks that the job may be written to the directory or prefix that a user wrote.
func Open(ctx context.Context, written string, options Options, survey Survey) (*Dest, error) {
	at, err := Locate(written)
	if err != nil {
		return nil, err
	}
	opened, err := OpenAll(ctx, []Target{{Location: at}}, options, survey)
	if err != nil {
		return nil, err
	}
	if opened[0].Finished {
		return nil, fmt.Errorf("%s exists and %w; replace it with --overwrite", at, ErrNothingToResume)
	}
	return opened[0], nil
}

// OpenAll is [Open] for a job with several targets, which may not overlap.
func OpenAll(ctx context.Context, targets []Target, options Options, surveySource Survey) ([]*Dest, error) {
	if err := checkApart(ctx, targets, options); err != nil {
		return nil, err
	}
	survey := sync.OnceValues(func() (string, error) { return surveySource(ctx) })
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
		d.marker.Job.State, d.marker.Pins = state, options.pins()
	}
	return opened, nil
}

// Join returns the DEST of a Shared run that has begun, to be written
// after Begin. The caller checks that the run is its own.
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
	d.marker, d.Resumed, d.joined = *found, true, true
	return d, nil
}

func newDest(target Target, m marker, options Options) (d *Dest, err error) {
	d = &Dest{Location: target.Location, target: target, options: options, marker: m}
	if target.Location.IsURL() {
		d.storage, err = openPrefix(target, options.Remote)
	} else {
		d.storage, err = openDirectory(target, options)
	}
	d.Dir = d.storage
	return d, err
}

// decide chooses between starting, resuming, replacing and refusing.
func (d *Dest) decide(ctx context.Context, survey func() (string, error)) error {
	found, err := d.readMarker(ctx)
	if err != nil && (!d.options.Overwrite || !record.IsUnreadable(err)) {
		return err
	}
	if found != nil || err != nil {
		return d.decideOnUnfinished(ctx, found, survey)
	}
	empty, err := d.isEmpty(ctx)
	switch {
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

// decideOnUnfinished is decide for a DEST that has a marker. If the marker is
// unreadable, found is nil, which happens only with Overwrite.
func (d *Dest) decideOnUnfinished(ctx context.Context, found *marker, survey func() (string, error)) error {
	var whyNotResumed error
	if found != nil && d.options.Resume {
		state, err := survey()
		if err != nil {
			return err
		}
		d.marker.Job.State, d.marker.Pins = state, d.options.pins()
		whyNotResumed = found.checkSame(d.marker, d.Location)
		if whyNotResumed == nil {
			d.Resumed, d.replace, d.marker.Run = !found.Clearing, found.Clearing, found.Run
			return nil
		}
	}
	if d.options.Overwrite {
		d.replace = true
		return checkNotVital(ctx, d)
	}
	return cmp.Or(whyNotResumed, advise("continue it with --resume, or start again with --overwrite",
		"%s holds an unfinished `zarrfs %s`", d.Location, found.Job.Command))
}

func errExists(at location.Location) error {
	return advise("replace it with --overwrite, or choose another destination", "%s already exists", at)
}
