package dest

import "fmt"

// An Advised error adds advice that applies only to the command line, such as to
// resume. The public library reports only the Cause.
type Advised struct {
	Cause  error
	Advice string
}

func (a Advised) Error() string { return a.Cause.Error() + "; " + a.Advice }

func (a Advised) Unwrap() error { return a.Cause }

func advise(advice, format string, args ...any) error {
	return Advised{fmt.Errorf(format, args...), advice}
}
