package dest

import (
	"fmt"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
)

// A MovedError says that an unfinished run began with another snapshot of a repository than
// the one that is open. The run can go on if the source is opened again with its Pins.
type MovedError struct {
	Pins source.Pins
	at   location.Location
	now  source.Pin
}

func (e *MovedError) Error() string {
	text := fmt.Sprintf("the run in %s was not started from snapshot %s, and must not mix commits; ", e.at, e.now.Snapshot)
	if len(e.Pins) == 1 {
		return text + fmt.Sprintf("it needs the revision %s, or start again with --overwrite", e.Pins[0].Snapshot)
	}
	return text + "give the revisions that it had, or start again with --overwrite"
}

// pins returns those of the source. It may have more of them once more of it has been read.
func (o Options) pins() source.Pins {
	if o.Source == nil {
		return nil
	}
	return o.Source.Source.Pins()
}

func (m marker) checkPins(now source.Pins, at location.Location) error {
	if pin, found := m.Pins.Contradiction(now); found {
		return &MovedError{m.Pins, at, pin}
	}
	return nil
}

// CheckPins returns a [MovedError] if a joined run was started from other commits than those
// of the repositories that have been opened so far.
func (d *Dest) CheckPins() error { return d.marker.checkPins(d.options.pins(), d.Location) }
