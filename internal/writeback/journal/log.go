package journal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
)

// A line is a record, and where in the log it starts.
type line struct {
	record
	offset int64
}

// A parsedLog is what the log of a journal on disk says.
type parsedLog struct {
	source, server string
	notices        Notices
	// histories have, for each ID, the last record that is known to be durable
	// and those after it.
	histories map[ID][]line
	synced    int64
	firstBad  int64 // the offset of the first unreadable line, or 0
}

// readLog reads the log of the journal in dir. A missing log is an empty one.
func readLog(d disk, dir string) (parsedLog, error) {
	log := parsedLog{histories: map[ID][]line{}, notices: Notices{}}
	file, err := d.Open(filepath.Join(dir, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return log, nil
	}
	if err != nil {
		return log, err
	}
	defer file.Close()
	in := bufio.NewReader(io.NewSectionReader(file, 0, math.MaxInt64))
	for offset := int64(0); ; {
		text, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) && offset > 0 {
			return log, nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return log, err
		}
		r, err := parseRecord(text)
		switch {
		case offset == 0 && r.Version > Version:
			return log, fmt.Errorf("it has version %d, and this zarrfs reads up to %d; use a newer one", r.Version, Version)
		case offset == 0 && (err != nil || r.Version < 1):
			return log, errors.New("the first line of its log is damaged")
		case offset == 0:
			log.source, log.server = string(r.Source), r.Server
		case err != nil:
			log.firstBad = cmp.Or(log.firstBad, offset)
		case r.Set != nil:
			log.add(r.Set.ID, line{r, offset})
		case r.Done != nil:
			log.add(*r.Done, line{r, offset})
		case r.Notice != nil:
			log.notices.set(string(r.Notice.Dir), r.Notice.State)
		default:
			log.synced = max(log.synced, r.Synced)
		}
		offset += int64(len(text))
	}
}

// add notes the next record of an ID, and drops those that a replay cannot fall back on.
func (l *parsedLog) add(id ID, next line) {
	history := l.histories[id]
	for len(history) > 1 && history[1].offset < l.synced {
		history = history[1:]
	}
	if next.Done != nil {
		delete(l.histories, id)
	} else {
		l.histories[id] = append(history, next)
	}
}
