package dest

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/store"
)

// An InPlace is a DEST in which some keys are changed while other processes may be
// changing others. It need not exist yet. Each write is durable, and conditional
// writes hold across processes.
type InPlace struct {
	dir     store.Dir
	at      location.Location
	session *session.Tree
	// checkConditions asks the server only once.
	checkConditions func() error
}

// OpenInPlace refuses a DEST that a copy or a conversion has left unfinished.
func OpenInPlace(ctx context.Context, at location.Location, t *session.Tree) (*InPlace, error) {
	dir, err := openForChanges(ctx, at, t.Remote)
	if err != nil {
		return nil, err
	}
	return &InPlace{dir, at, t, sync.OnceValue(func() error { return checkConditions(ctx, at, t.Remote) })}, nil
}

// Root returns the directory to write.
func (d *InPlace) Root() store.Dir { return d.dir }

// CheckConditions returns an error if writers of one key could undo each other's
// changes. In a bucket it writes and deletes a small object.
func (d *InPlace) CheckConditions() error { return d.checkConditions() }

// CheckArray returns an error if a write journal has changes for the array at path.
func (d *InPlace) CheckArray(ctx context.Context, path string) error {
	return d.session.CheckNoJournalAt(ctx, d.at.Join(path))
}

func openForChanges(ctx context.Context, at location.Location, opener *remote.Opener) (dir store.Dir, err error) {
	switch info, statErr := os.Stat(string(at)); {
	case statErr == nil && !info.IsDir():
		err = fmt.Errorf("%s is a file; write to %s", at, backend.Destinations())
	case statErr != nil && (at.IsArchive() || at.IsLayout()):
		err = fmt.Errorf("%s is the name of an archive or a layout file; write to a directory, and pack or spread that with `zarrfs copy`", at)
	case at.IsURL():
		dir, err = opener.Create(string(at))
	default:
		dir, err = openLocal(string(at))
	}
	if err != nil {
		return nil, err
	}
	return dir, CheckFinished(ctx, dir, at.String())
}

func checkConditions(ctx context.Context, at location.Location, opener *remote.Opener) error {
	if !at.IsURL() {
		return nil
	}
	enforced, err := opener.EnforcesConditions(ctx, string(at))
	if err == nil && !enforced {
		err = fmt.Errorf("the server of %s ignores conditional writes, so changing a part of a shard or chunk could lose another writer's part; write whole ones", at)
	}
	return err
}
