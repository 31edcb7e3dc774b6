package dest

import "fmt"

// An Advised error names a way out that takes the command's flags. A caller who
// has none reports the Cause.
type Advised struct {
	Cause  error
	Advice string
}

func (a Advised) Error() string { return a.Cause.Error() + "; " + a.Advice }

func (a Advised) Unwrap() error { return a.Cause }

func advise(advice, format string, args ...any) error {
	return Advised{fmt.Errorf(format, args...), advice}
}
