//go:build !linux

package rows

import "os"

// WidenPipe does nothing where pipes have a fixed size.
func WidenPipe(*os.File) {}
