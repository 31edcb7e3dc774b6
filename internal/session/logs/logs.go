// Package logs is the log of a zarrfs process. It drops repeats, since readers
// retry, and remembers the latest errors for `zarrfs status`.
package logs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

const (
	keptErrors = 20
	// maxKeptLength keeps a status within the size of an extended attribute.
	maxKeptLength = 400
	// Within one period a line is written once, and at most linesPerPeriod are.
	period         = 10 * time.Second
	linesPerPeriod = 1000
)

// An Error is a logged failure.
type Error struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// A Log is a logger that drops repeated lines and keeps the latest errors.
type Log struct {
	*slog.Logger
	// text is the output of a log that is not JSON or a library's, and is otherwise nil, as
	// is serving.
	text    io.Writer
	serving *atomic.Bool

	mu      sync.Mutex
	since   time.Time
	written map[string]bool
	recent  []Error
}

// withFlags rewrites an error attribute to name the command's flags instead of the
// library's options.
func withFlags(_ []string, attr slog.Attr) slog.Attr {
	if err, ok := attr.Value.Any().(error); ok {
		return slog.String(attr.Key, option.FlagText(err))
	}
	return attr
}

// New returns the command's log, in the format "text" or "json". With no format it
// writes plain sentences, and "text" once [Log.BeginService] is called.
func New(w io.Writer, format string) *Log {
	options := &slog.HandlerOptions{ReplaceAttr: withFlags}
	if format == "json" {
		return Over(slog.NewJSONHandler(w, options))
	}
	serving := new(atomic.Bool)
	serving.Store(format == "text")
	l := Over(plainHandler{w: w, service: slog.NewTextHandler(w, options), serving: serving})
	l.text, l.serving = w, serving
	return l
}

// BeginService says that a mount or server is ready. Its lines are read later, and
// so they need their times.
func (l *Log) BeginService() {
	if l.serving != nil {
		l.serving.Store(true)
	}
}

// Over returns a log that writes to output.
func Over(output slog.Handler) *Log {
	l := &Log{}
	l.Logger = slog.New(handler{output, l})
	return l
}

// WarnVerbatim logs a warning that holds a command to be copied, and so must not
// get the backslashes that the text format adds.
func (l *Log) WarnVerbatim(message string) {
	if l.text == nil {
		l.Warn(message)
		return
	}
	fmt.Fprintf(l.text, "zarrfs: warning: %s\n", message)
}

// Recent returns the latest errors, oldest first.
func (l *Log) Recent() []Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]Error{}, l.recent...)
}

// admit reports whether a record is to be written, and whether it is the last
// of its period.
func (l *Log) admit(record slog.Record) (write, last bool) {
	var text strings.Builder
	text.WriteString(record.Message)
	record.Attrs(func(attr slog.Attr) bool {
		fmt.Fprintf(&text, ": %v", withFlags(nil, attr).Value)
		return true
	})
	line := text.String()

	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > period {
		l.since, l.written = time.Now(), map[string]bool{}
	}
	if l.written[line] || len(l.written) == linesPerPeriod {
		return false, false
	}
	l.written[line] = true
	if record.Level >= slog.LevelError {
		l.recent = append(l.recent, Error{record.Time, fmt.Sprintf("%.*s", maxKeptLength, line)})
		l.recent = slices.Delete(l.recent, 0, max(len(l.recent)-keptErrors, 0))
	}
	return true, len(l.written) == linesPerPeriod
}

type handler struct {
	slog.Handler
	log *Log
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	write, last := h.log.admit(record)
	if !write {
		return nil
	}
	if last {
		record.AddAttrs(slog.String("note", "too many lines: further ones are dropped for up to "+period.String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.log}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.log}
}
