package layout

import "github.com/zarrfs/zarrfs/internal/source/icechunk"

// revisionInto returns a field reader that stores a revision in target.
func revisionInto(target *icechunk.Revision) func(value) error {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if *target, err = icechunk.ParseRevision(text); err != nil {
			return v.origin.Errorf("%w", err)
		}
		return nil
	}
}

// applyRevision gives a layout's revision to its base, or to each source that it joins and
// that has none of its own.
func (l *Layout) applyRevision(revision icechunk.Revision, at Origin) error {
	switch {
	case l.Base != nil:
		return l.Base.applyRevision(revision, at)
	case l.Concat == nil:
		return at.Errorf("a revision goes with \"base:\" or \"concat:\"; write a mount as {base: SOURCE, revision: %s}", revision)
	}
	for i := range l.Concat.Pieces {
		if err := l.Concat.Pieces[i].applyRevision(revision, at); err != nil {
			return err
		}
	}
	return nil
}

func (p *Part) applyRevision(revision icechunk.Revision, at Origin) error {
	if p.Inline != nil {
		return p.Inline.applyRevision(revision, at)
	}
	if p.Revision == "" {
		p.Revision = revision
	}
	return nil
}
