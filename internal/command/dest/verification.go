package dest

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/store"
)

// unverifiedName is an empty file that says that a verification of the run has failed.
const unverifiedName = workName + "/unverified"

// FailVerification records that verifying DEST has failed, and returns the error to report.
// A wrong file is whole, so a run that resumed without verifying would keep it.
func (d *Dest) FailVerification(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	return errors.Join(fmt.Errorf("verification failed, so %s stays unfinished: %w", d.Location, cause), d.RequireVerification(ctx))
}

// RequireVerification records that DEST may hold wrong files.
func (d *Dest) RequireVerification(ctx context.Context) error {
	return store.PutBytes(ctx, d.Dir, d.target.runFile(unverifiedName), store.Condition{}, nil)
}

// NeedsVerification reports whether an earlier attempt called
// [Dest.RequireVerification]. DEST must then be verified even if the user did not ask
// for it.
func (d *Dest) NeedsVerification(ctx context.Context) (bool, error) {
	if !d.Resumed {
		return false, nil
	}
	_, err := store.Stat(ctx, d.Dir, d.target.runFile(unverifiedName))
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
