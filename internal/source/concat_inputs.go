package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/joined"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
)

// An inputList follows what the sources of a concat match. Its calls must not overlap.
type inputList struct {
	// assembly opens what appears later. Its visit is its own, since the first has ended by then.
	assembly *assembly
	sources  []listedSource
	known    map[inputKey]*input
}

// A listedSource is a location, a pattern, a folder of stores, or an inline composite.
type listedSource struct {
	layout.Piece
	// pattern has no names unless the source is one.
	pattern  location.Pattern
	isFolder bool
}

type inputKey struct {
	at    location.Location
	array string
	// inline tells apart the composites that are made of one store.
	inline   *layout.Layout
	revision icechunk.Revision
}

// An input is one of the stores that a source matches.
type input struct {
	layout.Piece
	top store.Dir
	// identity is the same however its location is spelled.
	identity location.Location
	// whole is top as [joined] takes it.
	whole joined.Input
}

// newInputList opens the list, and notes in the visit what it reads. With folders, a source
// without Zarr metadata stands for the stores in it.
func (a *assembly) newInputList(ctx context.Context, c *layout.Concat, folders bool) (*inputList, error) {
	l := &inputList{assembly: a}
	for _, piece := range c.Pieces {
		if piece.Inline != nil {
			l.sources = append(l.sources, listedSource{Piece: piece, pattern: location.Pattern{Folder: piece.Name()}})
			continue
		}
		source := listedSource{Piece: piece, pattern: a.patternOf(ctx, piece.Location)}
		if len(source.pattern.Names) > 0 {
			a.joins.patterns = append(a.joins.patterns, source.pattern)
		} else if folders {
			var err error
			if source.isFolder, err = a.isFolderOfStores(ctx, piece.Location); err != nil {
				return nil, piece.Origin.Errorf("%w", err)
			}
		}
		if source.isFolder {
			a.used[piece.Location] = true
		}
		l.sources = append(l.sources, source)
	}
	inputs, err := l.current(ctx)
	a.joins.inputs += len(inputs)
	l.assembly = &assembly{a.opener, newVisit(a.chain), a.layout, a.modTime}
	l.assembly.layoutFollows = a.layoutFollows
	return l, err
}

// current returns the inputs as they are now, and the same pointer for one that was there before.
func (l *inputList) current(ctx context.Context) (inputs []*input, _ error) {
	known := make(map[inputKey]*input, len(l.known))
	for _, source := range l.sources {
		locations, err := l.locations(ctx, source)
		if err != nil {
			return nil, source.Origin.Errorf("%w", err)
		}
		for _, at := range locations {
			key := inputKey{at, source.Array, source.Inline, source.Revision}
			known[key] = l.known[key]
			if known[key] == nil {
				if known[key], err = l.open(ctx, source.Piece, at); err != nil {
					return nil, err
				}
			}
			inputs = append(inputs, known[key])
		}
	}
	l.known = known
	return inputs, nil
}

func (l *inputList) locations(ctx context.Context, source listedSource) ([]location.Location, error) {
	if source.isFolder {
		found, passedOver, err := l.assembly.sourcesIn(ctx, source.Location)
		if l.known == nil {
			l.warnOfUnjoined(source.Location, l.assembly.sourcesAmong(ctx, passedOver))
		}
		return found, err
	}
	return l.assembly.match(ctx, source.pattern)
}

func (l *inputList) warnOfUnjoined(folder location.Location, files []location.Location) {
	if len(files) > 0 {
		cmp.Or(l.assembly.Log, slog.Default()).Warn(fmt.Sprintf("%s has stores, so its %d other files, such as %s, are not joined; a pattern can name them",
			folder, len(files), files[0].Base()))
	}
}

func (l *inputList) open(ctx context.Context, piece layout.Piece, at location.Location) (_ *input, err error) {
	piece.Location = at
	in := &input{Piece: piece, identity: backend.Canonical(at)}
	if in.top, err = l.assembly.part(ctx, piece.Part, false); err != nil {
		return nil, err
	}
	in.whole = joined.Input{Location: at, Dir: store.Sub(in.top, piece.Array)}
	if piece.Inline == nil && NamesFile(at) && !at.IsArchive() && !at.IsLayout() {
		in.whole.FileVersion = l.assembly.dataVersion(at)
	}
	if piece.Array != "" {
		in.whole.Location = at.Join(piece.Array)
	}
	return in, nil
}

func (in *input) errorf(format string, args ...any) error {
	return in.Origin.Errorf("%s: %w", in.Location, fmt.Errorf(format, args...))
}

// refuseRepeats refuses a node that is listed twice, by whatever path. keyOf gives its key in an input.
func refuseRepeats(inputs []*input, keyOf func(int) string) error {
	seen := map[inputKey]*input{}
	for i, in := range inputs {
		at := in.identity
		if key := keyOf(i); key != "" {
			at = at.Join(key).Canonical()
		}
		node := inputKey{at: at, inline: in.Inline, revision: in.Revision}
		if earlier := seen[node]; earlier != nil {
			return in.errorf("it is listed twice: %s is the same", earlier.Location)
		}
		seen[node] = in
	}
	return nil
}
