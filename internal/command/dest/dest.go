// Package dest opens the DEST of a command that writes a store, and sees to it
// that nothing is lost on the way.
//
//	d, err := dest.Open(ctx, location, options, survey) // checks, and changes nothing
//	defer d.Close()
//	err = d.Begin(ctx)          // not in a dry run
//	...                         // write chunks to d.Dir
//	err = d.Finish(ctx, writeMetadata)
//
// From Begin to Finish a marker says that DEST is unfinished. In that time a
// file that exists in DEST is whole, whatever has crashed, so a resumed run
// may keep it.
package dest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// WorkKey is the directory for a run's plans and temporary stores. It
	// survives an interruption, and Finish removes it.
	WorkKey = store.WorkFolder + "/" + workName

	workName = "run"
)

// ErrNothingToResume is how Open refuses to resume in a DEST that holds
// something other than an unfinished run. That may be a finished one.
var ErrNothingToResume = errors.New("holds no interrupted run")

// Options say what is to be written, and what may become of what is there.
type Options struct {
	// Source is what the run reads, or nil if it reads no store. DEST may overlap no
	// part of it, and it may have no write journal waiting.
	Source *session.Tree
	// Privacy is required with a Source. It observes the source's permissions, so that a
	// local DEST is no more readable. Mapping says which source files each file of DEST
	// comes from, so that one private array does not make all private.
	Privacy *Privacy
	Mapping Mapping
	// Keep lists further locations that DEST must not overlap.
	Keep []location.Location
	// Remote is needed for a URL.
	Remote *remote.Opener
	Job    Job
	// Overwrite replaces a store. Resume continues the same Job, or starts it if
	// DEST is absent. With both, what cannot be continued is replaced.
	Overwrite, Resume bool
	// Shared is for a run of many processes. Every write is then durable at
	// once. One process calls [Open], and the others [Join].
	Shared bool
}

// A Dest is a directory or a prefix in a bucket.
type Dest struct {
	// Dir is a [store.Writer] after Begin. Each write is atomic, but may not be
	// durable before Finish. Its files can be read at any time.
	Dir      store.Dir
	Location location.Location
	// Resumed says that Dir holds files of an earlier attempt at the same job.
	Resumed bool
	// Finished says that Resume was asked for, and that DEST has content but no marker.
	// Only [OpenAll] returns such a Dest, and its caller must check whether the content is
	// the job's result.
	Finished bool

	target  Target
	options Options
	storage storage
	marker  marker
	// replace is set if Begin must delete what is there, and joined if another
	// process has begun the run.
	replace, joined bool
}

// A storage hides the differences between a local directory and a prefix in a bucket.
type storage interface {
	store.Dir
	// claim creates DEST if necessary, and keeps other runs out of it.
	claim(ctx context.Context) error
	// join replaces claim in a process of a shared run. It excludes no other process.
	join(ctx context.Context, m marker) error
	// checkNoParts fails if a process of a shared run could write after DEST is cleared.
	checkNoParts(ctx context.Context) error
	// checkOwned fails if another run has taken DEST over from this one.
	checkOwned(ctx context.Context) error
	// start is called before the first data is written. If resumed, it removes what a
	// crash may have left incomplete.
	start(ctx context.Context, m marker, resumed bool) error
	// sync makes all writes so far durable.
	sync() error
	removeAll(ctx context.Context, entry store.Entry, parent string) error
	// release gives up what claim or join took. It may be called more than once.
	release(unfinished bool)
}

// Begin marks DEST as unfinished, and deletes what is to be replaced. After [Join]
// it only makes this process known to other runs.
func (d *Dest) Begin(ctx context.Context) error {
	if d.joined {
		if err := d.storage.join(ctx, d.marker); err != nil {
			return err
		}
		return d.CheckSameRun(ctx)
	}
	if err := d.storage.claim(ctx); err != nil {
		return err
	}
	// Planning can take long, so what Open found is checked again.
	var err error
	switch {
	case d.Resumed:
		err = d.CheckSameRun(ctx)
	case d.replace:
		err = d.beginReplacing(ctx)
	default:
		err = d.beginAnew(ctx)
	}
	if err != nil {
		return err
	}
	return d.storage.start(ctx, d.marker, d.Resumed)
}

func (d *Dest) beginAnew(ctx context.Context) error {
	empty, err := d.isEmpty(ctx)
	if !empty {
		return cmp.Or(err, errExists(d.Location))
	}
	return d.mark(ctx, store.Condition{Absent: true})
}

func (d *Dest) beginReplacing(ctx context.Context) error {
	if err := d.storage.checkNoParts(ctx); err != nil {
		return err
	}
	d.marker.Clearing = true
	if err := d.mark(ctx, store.Condition{}); err != nil {
		return err
	}
	// A part may have joined just before the marker changed.
	if err := d.storage.checkNoParts(ctx); err != nil {
		return err
	}
	if err := d.clear(ctx); err != nil {
		return fmt.Errorf("cannot empty %s: %w", d.Location, err)
	}
	d.marker.Clearing = false
	return d.mark(ctx, store.Condition{})
}

// Finish makes what was written durable, then calls last, which may be nil, to
// write the metadata that makes DEST a store, and then removes the marker.
func (d *Dest) Finish(ctx context.Context, last func(context.Context) error) error {
	if err := d.storage.sync(); err != nil {
		return err
	}
	if err := d.CheckSameRun(ctx); err != nil {
		return err
	}
	if last != nil {
		if err := last(ctx); err != nil {
			return err
		}
		if err := d.storage.sync(); err != nil {
			return err
		}
	}
	if err := store.Delete(ctx, d.Dir, d.target.runFile(markerName), store.Condition{}); err != nil {
		return err
	}
	d.storage.release(false)
	return d.storage.removeAll(ctx, store.Entry{Name: d.target.runFile(""), IsDir: true}, "")
}

// PutResumable is a [store.Put] for a long file. In a directory, write gets a
// [durable.File] at offset 0, which with keep holds what an earlier attempt wrote.
func (d *Dest) PutResumable(ctx context.Context, key string, keep bool, write func(io.Writer) error) error {
	if local, ok := d.storage.(*directory); ok && store.ValidKey(key) {
		return local.putResumable(key, keep && d.Resumed, write)
	}
	return store.Put(ctx, d.Dir, key, store.Condition{}, write)
}

// Close releases DEST. If that is unfinished, it stays so.
func (d *Dest) Close() { d.storage.release(true) }
