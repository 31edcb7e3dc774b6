package describe

import (
	"log/slog"
	"sync"
)

// A Log tells the user once of each thing that a view cannot show.
type Log struct {
	logger *slog.Logger
	logged sync.Map // of loggedNote
}

type loggedNote struct{ path, note string }

// NewLog returns a log that writes to logger.
func NewLog(logger *slog.Logger) *Log { return &Log{logger: logger} }

// Note logs a note about the node at path, unless it has done so before.
func (l *Log) Note(path, note string) {
	if _, repeated := l.logged.LoadOrStore(loggedNote{path, note}, true); !repeated {
		l.logger.Warn(note, "path", "/"+path)
	}
}
