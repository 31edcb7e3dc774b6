package copy

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zarrfs/zarrfs/internal/location"
)

// probes detect a DEST that lies inside a source whose locations are unknown, where
// the copy would go on to copy itself. For the time of the survey, an empty file with
// a random name is put beside each local target. If the survey meets one, that target
// is inside the source. The map's keys are the files' names.
type probes map[string]probe

type probe struct {
	path   string
	target location.Location
}

func (p probes) plant(target location.Location) {
	if target.IsURL() {
		return
	}
	name := "zarrfs-probe-" + rand.Text()
	for dir := filepath.Dir(string(target)); ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, name)
		// Go up only if the folder is missing. Any other failure is ignored here, and is
		// reported when DEST is created.
		if err := os.WriteFile(path, nil, 0o666); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			p[name] = probe{path, target}
			return
		}
	}
}

func (p probes) remove() {
	for _, probe := range p {
		_ = os.Remove(probe.path) // it may never have been made
	}
}
