package codec

import (
	"fmt"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// UnsupportedKey is the attribute of an array that stands for one whose values cannot be
// decoded. It names the feature that they would need.
const UnsupportedKey = "zarrfs_unsupported"

// CheckSupported refuses an array that has [UnsupportedKey], as [NewChain] does an unknown codec.
func CheckSupported(array *meta.Array) error {
	if feature, _ := array.Attributes.Value(UnsupportedKey).(string); feature != "" {
		return fmt.Errorf("%w %q", ErrUnsupported, feature)
	}
	return nil
}
