//go:build !linux

package mount

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
)

const readOnlyFlags, writableFlags = 0, 0

var errNotLinux = errors.New("mounting needs Linux; `zarrfs cat` and `zarrfs serve` work here")

func newServer(fuse.RawFileSystem, string, *fuse.MountOptions) (*fuse.Server, error) {
	return nil, errNotLinux
}

func awaitMount(*fuse.Server, string) error { return errNotLinux }

func unmount(string, bool) error { return errNotLinux }

func explainFailure(string, Options, error) error { return errNotLinux }

func keepDeviceFromChildren() {}
