// Package convert is `zarrfs convert`: a [transcode.Plan] carried out in a DEST,
// by one process or by many.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/store"
)

// fewRounds is how many times the source may be read before the user is warned.
const fewRounds = 3

// A Step is the part of a conversion that one process does.
type Step int

// The steps. Start, every Part and Finish together do what Whole does.
const (
	Whole Step = iota
	Start
	Part
	Finish
)

// Options are what users can say about a conversion.
type Options struct {
	Step  Step
	Share Share // for Part
	// Layout describes the output. Part and Finish take it from the plan in DEST, and any
	// option that they repeat must agree with that.
	Layout transcode.Options
	Dest   dest.Options
	Verify bool
	// Progress returns a bar, or nil.
	Progress func(label string) *progress.Bar
}

// A Conversion is a step that has been checked, and has changed nothing yet.
type Conversion struct {
	// Arrays are those that the step concerns.
	Arrays []transcode.Estimate

	Options
	source   *session.Tree
	plan     *transcode.Plan
	snapshot *transcode.Snapshot
	dest     *dest.Dest
	run      transcode.Run
}

// Prepare plans the conversion of t to location. Close the result.
func Prepare(ctx context.Context, t *session.Tree, location string, options Options) (*Conversion, error) {
	c := &Conversion{Options: options, source: t}
	c.Dest.Source, c.Dest.Mapping = t, dest.SameArrays
	open := c.create
	if c.Step == Part || c.Step == Finish {
		open = c.join
	}
	err := open(ctx, t, location)
	if err == nil {
		err = c.takeSnapshot(ctx)
	}
	if err == nil {
		c.run = transcode.Run{Dest: c.dest.Dir, Cache: t.Cache, ScratchSize: t.Options.Cache.DirSize, Part: c.Share.Part, Parts: c.Share.Parts}
		c.Arrays, err = c.plan.Estimate(c.run)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	c.warn(ctx, t)
	return c, nil
}

// create plans the conversion and opens DEST, for the steps Whole and Start.
func (c *Conversion) create(ctx context.Context, t *session.Tree, location string) (err error) {
	if c.plan, err = transcode.NewPlan(ctx, t.Source.Root, c.Layout); err != nil {
		return err
	}
	c.Dest.Shared = c.Step == Start
	at, err := dest.Locate(location)
	if err != nil {
		return err
	} else if at.IsArchive() || at.IsLayout() {
		return fmt.Errorf("%s is the name of an archive or a layout file; convert to a directory, and pack or spread that with `zarrfs copy`", at)
	}
	if c.Dest.Resume && c.resumeLiteral(ctx, t, dest.Target{Location: at}) {
		return nil
	}
	if c.dest, err = openFor(ctx, c.plan, dest.Target{Location: at}, c.Dest); err != nil {
		return err
	}
	if c.dest.Finished && c.Step == Start {
		return fmt.Errorf("%s exists and %w; replace it with --overwrite", at, dest.ErrNothingToResume)
	}
	return nil
}

func openFor(ctx context.Context, plan *transcode.Plan, target dest.Target, options dest.Options) (*dest.Dest, error) {
	survey := func(context.Context) (string, error) { return plan.Digest(), nil }
	opened, err := dest.OpenAll(ctx, []dest.Target{target}, options, survey)
	if err != nil {
		return nil, err
	}
	return opened[0], nil
}

// resumeLiteral opens DEST if the run in it follows [transcode.NewLiteralPlan], and reports
// whether it did. Whatever else is wrong with DEST shows when it is opened for the usual plan.
func (c *Conversion) resumeLiteral(ctx context.Context, t *session.Tree, target dest.Target) bool {
	plan, err := transcode.NewLiteralPlan(ctx, t.Source.Root, c.Layout)
	if err != nil || plan.Digest() == c.plan.Digest() {
		return false
	}
	opened, err := openFor(ctx, plan, target, c.Dest)
	if err != nil {
		return false
	}
	if !opened.Resumed {
		opened.Close()
		return false
	}
	c.plan, c.dest = plan, opened
	return true
}

// join opens a DEST that Start has begun, and rebuilds the plan that is saved there.
func (c *Conversion) join(ctx context.Context, t *session.Tree, location string) (err error) {
	if c.dest, err = dest.Join(ctx, location, c.Dest); errors.Is(err, dest.ErrNothingToResume) {
		return fmt.Errorf("%w: `zarrfs convert --start` has not made it, or it is finished already", err)
	} else if err != nil {
		return err
	}
	saved, _, err := c.readPlan(ctx)
	if err == nil {
		err = cmp.Or(saved.checkRepeated(c.Layout), c.dest.CheckSource())
	}
	if err != nil {
		return err
	}
	c.plan, err = transcode.NewPlan(ctx, t.Source.Root, saved.Options)
	// Only the planning has opened all the parts that will be read.
	if err := c.dest.CheckPins(); err != nil {
		return err
	}
	if err == nil && c.plan.Digest() == saved.Digest {
		return nil
	}
	if literal, err := transcode.NewLiteralPlan(ctx, t.Source.Root, saved.Options); err == nil && literal.Digest() == saved.Digest {
		c.plan = literal
		return nil
	}
	return cmp.Or(err, errors.New("the source's metadata or a coordinate has changed since --start, or this is another version of zarrfs; start again with --start --overwrite"))
}

func (c *Conversion) warn(ctx context.Context, t *session.Tree) {
	log := t.Options.Log
	if c.Step == Whole || c.Step == Start {
		notes := c.plan.Notes
		if t.Source.IsVolume || t.Source.IsTIFF { // no plan can see the meshes of one, or the sidecars of the other
			description, _ := store.Describe(ctx, t.Source.Root) // the root has just been read
			notes = append(description.Notes, notes...)
		}
		for _, note := range notes {
			log.Warn(note)
		}
	}
	if c.Step == Start || c.Step == Finish {
		return
	}
	for _, a := range c.Arrays {
		if a.Memory > t.Cache.Size() {
			log.Warn("single chunks or shard indexes need more memory than --cache-size", "array", a.Path, "memory", humanize.IBytes(uint64(a.Memory)))
		}
		if a.Rounds > fewRounds {
			log.Warn("the temporary store is small, so the source is read many times; raise --cache-dir-size",
				"array", a.Path, "times", a.Rounds, "enough", humanize.IBytes(uint64(a.Bytes/3*4+1<<20)))
		}
	}
}

// Close releases DEST, which stays unfinished if it is.
func (c *Conversion) Close() {
	if c.dest != nil {
		c.dest.Close()
	}
}

// Run does the step.
func (c *Conversion) Run(ctx context.Context) error {
	if c.dest.Finished {
		return c.confirm(ctx)
	}
	for _, do := range map[Step][]func(context.Context) error{
		Whole:  {c.begin, c.write, c.verify, c.checkSource, c.finish},
		Start:  {c.begin},
		Part:   {c.dest.Begin, c.write, c.verify, c.checkSource, c.recordPart},
		Finish: {c.checkParts, c.dest.Begin, c.verify, c.checkSource, c.finish},
	}[c.Step] {
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// confirm handles resuming in a DEST that has no marker. The earlier run may have been
// interrupted just after it finished, so confirm succeeds if DEST holds exactly the
// planned result.
func (c *Conversion) confirm(ctx context.Context) error {
	err := c.plan.VerifyMetadata(ctx, c.dest.Dir)
	if err == nil {
		err = c.watch(ctx, "verifying", c.run, c.plan.Verify)
	}
	if err == nil {
		err = c.compareSource(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s holds neither an interrupted run nor this one's result (%w); replace it with --overwrite", c.dest.Location, err)
	}
	return nil
}

func (c *Conversion) begin(ctx context.Context) error {
	if err := c.dest.Begin(ctx); err != nil {
		return err
	}
	if err := c.saveSnapshot(ctx); err != nil {
		return err
	}
	return c.savePlan(ctx)
}

func (c *Conversion) write(ctx context.Context) (err error) {
	run := c.run
	if c.dest.Resumed && c.Dest.Resume {
		if _, run.Begun, err = c.readPlan(ctx); err != nil {
			return err
		}
	}
	return c.watch(ctx, "converting", run, c.plan.Write)
}

func (c *Conversion) verify(ctx context.Context) error {
	if !c.Verify {
		if needed, err := c.dest.NeedsVerification(ctx); !needed {
			return err
		}
	}
	if err := c.watch(ctx, "verifying", c.run, c.plan.Verify); err != nil {
		return c.dest.FailVerification(ctx, err)
	}
	return nil
}

func (c *Conversion) watch(ctx context.Context, label string, run transcode.Run, do func(context.Context, transcode.Run) error) error {
	bar := c.Progress(label)
	defer bar.Close()
	bar.SetTotal(Total(c.Arrays).Bytes)
	run.Progress = bar.Add
	return do(ctx, run)
}

func (c *Conversion) finish(ctx context.Context) error {
	return c.dest.Finish(ctx, func(ctx context.Context) error { return c.plan.Finish(ctx, c.dest.Dir) })
}

// Total sums the objects and bytes of the arrays. For memory and scratch space, which
// one array frees for the next, it takes the maximum.
func Total(arrays []transcode.Estimate) (total transcode.Estimate) {
	for _, a := range arrays {
		total.Objects, total.Bytes = total.Objects+a.Objects, total.Bytes+a.Bytes
		total.Memory, total.Scratch = max(total.Memory, a.Memory), max(total.Scratch, a.Scratch)
	}
	return total
}
