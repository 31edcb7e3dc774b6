//go:build !linux

package mount

import "os"

// openMount returns nil: only Linux can hold a mount without sending it a request.
func openMount(string) (_ *os.File, id string) { return nil, "" }
