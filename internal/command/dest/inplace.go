package dest

import (
	"context"
	"fmt"
	"os"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/store"
)

// InPlace returns a DEST, which need not exist, for changing some of its keys
// beside other processes. Each write is durable, and its condition binds them all.
func InPlace(ctx context.Context, at location.Location, opener *remote.Opener) (dir store.Dir, err error) {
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

// CheckConditions returns an error if writers of one key in a DEST could undo
// each other's changes. In a bucket it writes and deletes a small object.
func CheckConditions(ctx context.Context, at location.Location, opener *remote.Opener) error {
	if !at.IsURL() {
		return nil
	}
	enforced, err := opener.EnforcesConditions(ctx, string(at))
	if err == nil && !enforced {
		err = fmt.Errorf("the server of %s ignores conditional writes, so changing a part of a shard or chunk could lose another writer's part; write whole ones", at)
	}
	return err
}
