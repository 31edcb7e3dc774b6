package dest

import "fmt"

// An Advised error names a way out that only the command has, such as resuming.
// The library reports the Cause.
type Advised struct {
	Cause  error
	Advice string
}

func (a Advised) Error() string { return a.Cause.Error() + "; " + a.Advice }

func (a Advised) Unwrap() error { return a.Cause }

func advise(advice, format string, args ...any) error {
	return Advised{fmt.Errorf(format, args...), advice}
}
