package filemap

import "context"

// Failing is a part that stands for values which could not be read when the map
// was built. Reading it gives err, and the rest of the file is served.
func Failing(size int64, err error) Part {
	return Part{size: size, read: func(context.Context, []byte, int64) error { return err }}
}
