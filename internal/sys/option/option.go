// Package option words the errors that name a setting. The command's users know a
// setting as a flag, and the library's as the field of an options struct.
//
// Such an error is made with [Errorf]. Its Error method names fields, and the
// command prints [FlagText] of it instead.
package option

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// fields has the library's name for each flag that an error may mention.
var fields = map[string]string{
	"--absent-status": "AbsentStatus", "--allow-other": "AllowOther", "--anonymous": "Anonymous", "--array": "Arrays",
	"--cache-dir": "Cache.Dir", "--cache-dir-size": "Cache.DirSize", "--cache-size": "Cache.Size",
	"--chunk-order": "ChunkOrder", "--chunks": "Chunks", "--codec": "Codec", "--concat": "Concat", "--force": "force", "--format": "Format",
	"--follow": "Follow", "--header": "Headers", "--index-location": "IndexLocation", "--no-shards": "NoShards",
	"--requester-pays": "RequesterPays", "--revision": "Revision",
	"--select": "Select", "--shard-size": "ShardSize", "--shards": "Shards", "--slice": "Slices", "--timeout": "Timeout",
}

var flagSyntax = regexp.MustCompile(`--[a-z]+(-[a-z]+)*`)

func fieldFor(flag string) string { return cmp.Or(fields[flag], flag) }

// A Worded error has another text for the command's users.
type Worded interface {
	error
	FlagText() string
}

type wordedError struct {
	error
	flagText string
}

func (e *wordedError) Unwrap() error { return e.error }

func (e *wordedError) FlagText() string { return e.flagText }

// Errorf is [fmt.Errorf] for a message that names settings. Write them as flags,
// in the format or as whole arguments.
func Errorf(format string, args ...any) error {
	flagText := FlagText(fmt.Errorf(format, args...))
	args = slices.Clone(args)
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = fieldFor(text)
		}
	}
	return &wordedError{fmt.Errorf(flagSyntax.ReplaceAllStringFunc(format, fieldFor), args...), flagText}
}

// FlagText returns the text of err, in which each [Worded] error that it wraps
// names flags.
func FlagText(err error) string {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // this walks the chain itself
	case Worded:
		return err.FlagText()
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	}
	text := err.Error()
	for _, cause := range causes {
		if cause != nil {
			text = strings.Replace(text, cause.Error(), FlagText(cause), 1)
		}
	}
	return text
}
