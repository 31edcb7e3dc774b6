package copy

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zarrfs/zarrfs/internal/location"
)

// probes find a DEST inside a tree that does not say where its files are, whose
// copy would go on to copy itself. An empty file lies beside each local target
// during the survey, which must not meet it. They are by the file's name.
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
		// Any other failure comes back when DEST is made, unless that exists.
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
