package selection

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/store"
)

// An OptionError is a selection that a caller of the library gave as options, and that
// was refused. Its text names those options, since the caller has no flags.
type OptionError struct {
	// InFlags is the same error for someone who typed the selection as flags.
	InFlags error
}

func (e *OptionError) Error() string {
	options := strings.NewReplacer("--array", "Arrays", "--slice", "Slices", "--chunks", "Chunks")
	return options.Replace(e.InFlags.Error())
}

func (e *OptionError) Unwrap() error { return e.InFlags }

// ResolveOptions is [Resolve] for the options of a view. Its error is an [OptionError].
func ResolveOptions(ctx context.Context, root store.Dir, options Flags) (*Selection, error) {
	chosen, err := Resolve(ctx, root, options)
	if err != nil {
		return nil, &OptionError{err}
	}
	return chosen, nil
}
