package dest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/zarrfs/zarrfs/internal/command/record"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const markerName = "unfinished.json"

var markerFormat = record.Format[marker]{Field: "zarrfs_run", Version: 1}

// A Job describes what a run writes. One run can resume another only if their Jobs and
// the locations of their sources are the same.
type Job struct {
	Command string `json:"command"`
	// Options are those that decide what is written, by the names of their flags.
	Options map[string]string `json:"options,omitempty"`
	// State is the result of the [Survey].
	State string `json:"state,omitempty"`
}

// A marker says that DEST is unfinished, and which run may continue it.
type marker struct {
	Job Job `json:"job"`
	// Run tells one start of a job from another.
	Run string `json:"run,omitempty"`
	// Source is a digest of where the source's parts are.
	Source string `json:"source,omitempty"`
	// Pins are the snapshots that the source's repositories were at.
	Pins   source.Pins `json:"pins,omitempty"`
	Shared bool        `json:"shared,omitempty"`
	// Clearing is set while files of the store that is replaced may be left.
	Clearing bool `json:"clearing,omitempty"`
}

func newMarker(options Options) marker {
	m := marker{Job: options.Job, Run: rand.Text(), Shared: options.Shared}
	if options.Source == nil {
		return m
	}
	var parts Digest
	for _, at := range options.Source.Source.Locations {
		name := at.String()
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			name = resolved
		}
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			name = fmt.Sprint(name, " ", info.Size(), " ", info.ModTime().UnixNano())
		}
		parts.Add(name)
	}
	m.Source = parts.String()
	return m
}

// readMarker returns the marker in DEST, or nil if there is none.
func (d *Dest) readMarker(ctx context.Context) (*marker, error) {
	m, _, err := markerFormat.Read(ctx, d.Dir, d.target.runFile(markerName))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, record.ErrNewer):
		return nil, advise("continue with that, or start again with --overwrite", "%s holds an unfinished run whose record cannot be read: %w", d.Location, err)
	case errors.Is(err, record.ErrDamaged):
		return nil, advise("start again with --overwrite", "%s holds an unfinished run whose record cannot be read: %w", d.Location, err)
	case err != nil:
		return nil, fmt.Errorf("cannot tell what is in %s: %w", d.Location, err)
	}
	return &m, nil
}

func (d *Dest) mark(ctx context.Context, c store.Condition) error {
	if err := d.storage.sync(); err != nil {
		return err
	}
	err := markerFormat.Write(ctx, d.Dir, d.target.runFile(markerName), c, d.marker)
	if errors.Is(err, store.ErrConflict) {
		return errBusy(string(d.Location))
	}
	return err
}

func errBusy(path string) error {
	return fmt.Errorf("another zarrfs is writing to %s; wait for it, or choose another destination", location.Location(path))
}

// checkSame returns an error that says why, if the run described by now cannot resume
// the one that wrote m.
func (m marker) checkSame(now marker, at location.Location) error {
	refuse := func(format string, args ...any) error {
		return fmt.Errorf("cannot resume in %s: %s; start again with --overwrite", at, fmt.Sprintf(format, args...))
	}
	if m.Job.Command != now.Job.Command || m.Shared != now.Shared {
		return refuse("it was started by another kind of run, a `zarrfs %s`", m.Job.Command)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(m.Job.Options)), maps.Keys(now.Job.Options))
	slices.Sort(names)
	for _, name := range names {
		if was, is := redact.Text(m.Job.Options[name]), redact.Text(now.Job.Options[name]); was != is {
			return refuse("--%s was %q and is now %q", name, was, is)
		}
	}
	if err := m.checkPins(now.Pins, at); err != nil && m.Source == now.Source {
		return err
	}
	if m.Source != now.Source || m.Job.State != now.Job.State {
		return refuse("it was started from another source, or the source has changed since")
	}
	return nil
}

// CheckFinished returns an error if dir is the DEST of an unfinished run.
func CheckFinished(ctx context.Context, dir store.Dir, name string) error {
	// Any error counts as no marker, since servers refuse dot files in many ways. A real
	// failure shows when dir itself is read.
	if _, text, err := store.ReadFile(ctx, dir, Target{}.runFile(markerName), meta.MaxDocumentSize); err == nil && json.Valid(text) {
		return advise("wait for it, or continue it with --resume", "%s is unfinished: the run that writes it is still going, or was interrupted", name)
	}
	return nil
}

// CheckSource returns an error if a joined run was started from a source in another place.
func (d *Dest) CheckSource() error {
	if d.marker.Source != newMarker(d.options).Source {
		return fmt.Errorf("%s was started from another source, or the source has changed since; every process must find it at the same path", d.Location)
	}
	return nil
}

// CheckSameRun returns an error if what this process has written may have been
// deleted since, or DEST is another run's.
func (d *Dest) CheckSameRun(ctx context.Context) error {
	if err := d.storage.checkOwned(ctx); err != nil {
		return err
	}
	found, err := d.readMarker(ctx)
	if err == nil && (found == nil || found.Run != d.marker.Run) {
		err = errSuperseded(d.Location)
	}
	return err
}

func errSuperseded(at location.Location) error {
	return fmt.Errorf("%s has been finished, or started again, since this process began", at)
}

func errTakenOver(at location.Location) error {
	return fmt.Errorf("another zarrfs has taken over %s, or it was deleted, while this one was writing it", at)
}
