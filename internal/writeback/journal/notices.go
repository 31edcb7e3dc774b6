package journal

import (
	"maps"
	"strings"
)

// A NoticeState is what a journal knows about its notice in one directory of
// the store. The journal only keeps the record: package notice has the notices.
type NoticeState string

const (
	// NoticeAbsent is the state of every directory at first.
	NoticeAbsent NoticeState = ""
	// NoticeUncertain is recorded before a notice is posted or removed, so that a
	// replay knows where to clear up.
	NoticeUncertain NoticeState = "uncertain"
	// NoticePosted says that the store has the notice. If a replay does not find
	// it there, the directory has been replaced.
	NoticePosted NoticeState = "posted"
)

// Notices has the states that are not [NoticeAbsent], by the directory's key.
type Notices map[string]NoticeState

func (n Notices) set(dir string, state NoticeState) {
	if state == NoticeAbsent {
		delete(n, dir)
	} else {
		n[dir] = state
	}
}

// NearestPosted returns the closest directory above key that has a notice.
func (n Notices) NearestPosted(key string) (dir string, found bool) {
	for dir = key; dir != ""; {
		dir = dir[:max(strings.LastIndexByte(dir, '/'), 0)]
		if n[dir] == NoticePosted {
			return dir, true
		}
	}
	return "", false
}

// Notices returns a copy of the recorded states.
func (j *Journal) Notices() Notices {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.notices)
}

// SetNotices records a state for some directories. [NoticeUncertain] is made
// durable at once, along with the records of which changes are done.
func (j *Journal) SetNotices(dirs []string, state NoticeState) error {
	j.mu.Lock()
	var err error
	for _, dir := range dirs {
		if err = j.appendRecord(record{Notice: &noticeRecord{Key(dir), state}}); err != nil {
			j.logIncomplete = true
		}
		j.notices.set(dir, state)
	}
	j.mu.Unlock()
	if err != nil || state != NoticeUncertain {
		return err
	}
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	return j.noteSyncResult(j.log.Sync())
}
