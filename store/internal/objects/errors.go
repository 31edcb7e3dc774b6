package objects

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrDirectory is how [Client.Get] says that the key names a directory.
var ErrDirectory = errors.New("is a directory")

// A StatusError is an answer with an unwanted status.
type StatusError struct {
	Status int
	Detail string
	// Missing is set if the answer says for certain that the key is absent.
	Missing bool
	// Unrelated is set if it is certainly not about the key, but for instance
	// about the bucket or the credentials.
	Unrelated bool
	// Denied is set if it is a refusal that certainly does not stand for absence.
	Denied bool
	// Retryable is set if another try may succeed, although the status is not
	// one that says so.
	Retryable bool
	// Throttled is set if the server asks for fewer requests.
	Throttled  bool
	RetryAfter time.Duration
}

// NewStatusError describes response. The detail must hold no secret.
func NewStatusError(response *http.Response, detail string) *StatusError {
	e := &StatusError{Status: response.StatusCode, Detail: detail}
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if when, err := http.ParseTime(after); err == nil {
		e.RetryAfter = time.Until(when)
	}
	e.Throttled = e.Status == http.StatusTooManyRequests || e.Status == http.StatusServiceUnavailable && after != ""
	return e
}

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status)))
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	return text
}

// Is makes a refusal match [fs.ErrPermission].
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrPermission && (e.Denied || e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden)
}

// StatusOf returns the [StatusError] within err, or a zero one.
func StatusOf(err error) StatusError {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return *status
	}
	return StatusError{}
}

// transientError keeps only the text of its cause, so that a socket's errno or
// a deadline of ours cannot pass for a missing file or an interrupted caller.
type transientError struct {
	text    string
	stalled bool
}

func (e *transientError) Error() string { return e.text }

// FlagText implements option.Worded.
func (e *transientError) FlagText() string {
	if e.stalled {
		return e.text + " (see --timeout)"
	}
	return e.text
}

// Transient marks a fault as worth another try.
func Transient(err error) error {
	if known, ok := errors.AsType[*transientError](err); ok {
		return known
	}
	return &transientError{text: err.Error()}
}

// IsTransient reports whether another try may succeed.
func IsTransient(err error) bool {
	if _, ok := errors.AsType[*transientError](err); ok {
		return true
	}
	status := StatusOf(err)
	return status.Retryable || status.Throttled || status.Status == http.StatusRequestTimeout ||
		status.Status == http.StatusTooManyRequests || status.Status >= 500 && status.Status != http.StatusNotImplemented
}
