package codec

import (
	"errors"

	"github.com/zarrfs/zarrfs/internal/sys/shell"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Invalid is the name of a codec that nobody has. It stands in an array of another format whose
// metadata is wrong, and its setting "cause" says how.
const Invalid = "invalid_metadata"

func refuseInvalid(_ *builder, config meta.Object) error {
	cause, _ := config.Value("cause").(string)
	return errors.New(shell.Printable(cause))
}
