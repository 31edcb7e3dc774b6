package logs

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/sys/shell"
)

// A plainHandler writes each record as a sentence for someone who waits for a command,
// until it is told to pass records on to the log of a service.
type plainHandler struct {
	w       io.Writer
	attrs   []slog.Attr
	service slog.Handler
	serving *atomic.Bool
}

func (h plainHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.service.Enabled(ctx, level)
}

func (h plainHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.serving.Load() {
		return h.service.Handle(ctx, record)
	}
	var details []string
	cause := ""
	add := func(attr slog.Attr) bool {
		if text := withFlags(nil, attr).Value.String(); attr.Key == "error" {
			cause = ": " + shell.Printable(text)
		} else {
			details = append(details, attr.Key+" "+shell.Printable(text))
		}
		return true
	}
	for _, attr := range h.attrs {
		add(attr)
	}
	record.Attrs(add)
	sentence := shell.Printable(record.Message)
	if len(details) > 0 {
		sentence += " (" + strings.Join(details, ", ") + ")"
	}
	label := map[slog.Level]string{slog.LevelWarn: "warning: ", slog.LevelError: "error: "}[record.Level]
	_, err := fmt.Fprintf(h.w, "zarrfs: %s%s%s\n", label, sentence, cause)
	return err
}

func (h plainHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs, h.service = slices.Concat(h.attrs, attrs), h.service.WithAttrs(attrs)
	return h
}

func (h plainHandler) WithGroup(name string) slog.Handler {
	h.service = h.service.WithGroup(name)
	return h
}
