package journal

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"slices"
)

const (
	// fewSegments is how many data files may exist before sparse ones are emptied.
	fewSegments = 6
	// spareRecords is how many obsolete records the log may have, beyond three for
	// each that is needed, before it is replaced.
	spareRecords = 4096
)

// Reclaim gives back the space of what nobody holds.
func (j *Journal) Reclaim() error {
	j.syncMu.Lock()
	defer j.syncMu.Unlock()
	j.extentsMu.Lock()
	defer j.extentsMu.Unlock()
	if err := j.syncFailure(); err != nil {
		return err // what replaced a synced change may be lost, so that change must stay
	}
	used := j.usage()
	// Deleting comes first, since on a full disk it makes room for the rest.
	if err := j.deleteUnused(used); err != nil {
		return err
	}
	if j.isWorthCompacting(used) {
		if err := j.compact(used); err != nil {
			return err
		}
		if err := j.deleteUnused(j.usage()); err != nil {
			return err
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.logIncomplete || j.records > 4*(len(j.changes)+len(j.notices))+spareRecords {
		return j.replaceLog()
	}
	return nil
}

// isWorthCompacting reports whether the journal has many segments, or takes half its limit
// for the sake of a few bytes.
func (j *Journal) isWorthCompacting(used map[*segment]int64) bool {
	var total int64
	for _, bytes := range used {
		total += bytes
	}
	return len(j.segments) > fewSegments || j.Size() > segmentsAtLimit/2*j.segmentSize && total < j.Size()/8
}

// usage returns how many bytes of each data file are held.
func (j *Journal) usage() map[*segment]int64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	used := map[*segment]int64{}
	for c := range j.contents {
		if c.holders.Load() == 0 {
			delete(j.contents, c)
			continue
		}
		for _, e := range c.extents {
			used[e.segment] += e.Length
		}
	}
	return used
}

// deleteUnused deletes the segments that no content needs.
func (j *Journal) deleteUnused(used map[*segment]int64) error {
	// What replaces a durable change must be durable before that is deleted.
	if slices.ContainsFunc(j.segments, func(s *segment) bool { return used[s] == 0 && s.referenced }) {
		needed := slices.DeleteFunc(slices.Clone(j.segments), func(s *segment) bool { return used[s] == 0 })
		if err := j.syncDataAndLog(needed); err != nil {
			return err
		}
		j.mu.Lock()
		j.markSynced(j.logSize)
		j.mu.Unlock()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.segments = slices.DeleteFunc(j.segments, func(s *segment) bool {
		if used[s] > 0 {
			return false
		}
		_ = s.file.Close()
		_ = j.disk.Remove(segmentPath(j.dir, s.number)) // at worst it goes with the directory
		j.size.Add(-s.size)
		return true
	})
	return nil
}

// compact empties the segments of which less than an eighth is in use, by copying
// that to the last one and replacing the log.
func (j *Journal) compact(used map[*segment]int64) error {
	last := j.segments[len(j.segments)-1]
	var contents []*Content
	sparse := func(e extent) bool { return e.segment.number < last.number && used[e.segment] < e.segment.size/8 }
	j.mu.Lock()
	for c := range j.contents {
		if slices.ContainsFunc(c.extents, sparse) {
			contents = append(contents, c)
		}
	}
	j.mu.Unlock()
	if len(contents) == 0 {
		return nil
	}
	moved := make([][]extent, len(contents))
	buffer := make([]byte, 1<<20)
	for i, c := range contents {
		for _, e := range c.extents {
			if !sparse(e) {
				moved[i] = append(moved[i], e)
				continue
			}
			for at := e.At; at < e.end(); at += int64(len(buffer)) {
				piece := e.clip(at, at+int64(len(buffer)))
				if _, err := e.segment.file.ReadAt(buffer[:piece.Length], piece.Offset); err != nil {
					return err
				}
				added, err := j.appendData(buffer[:piece.Length], at)
				if err != nil {
					return err
				}
				moved[i] = append(moved[i], added)
			}
		}
	}
	swap := func() {
		for i, c := range contents {
			c.extents, moved[i] = moved[i], c.extents
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	swap()
	err := j.replaceLog()
	if err != nil {
		swap()
	}
	return err
}

// replaceLog puts in place a durable log of the present changes alone. Journal.mu is held.
func (j *Journal) replaceLog() error {
	if j.syncErr == nil {
		j.syncErr = j.syncData(j.segments)
	}
	if j.syncErr != nil {
		return j.syncErr
	}
	path := filepath.Join(j.dir, logName)
	temporary := path + ".new"
	log, err := j.disk.Create(temporary)
	if err != nil {
		return err
	}
	out, size := bufio.NewWriter(io.NewOffsetWriter(log, 0)), int64(0)
	write := func(r record) {
		n, _ := out.Write(r.appendTo(out.AvailableBuffer())) // Flush reports errors
		size += int64(n)
	}
	write(record{Version: Version, Source: Key(j.place.Source), Server: j.place.Server})
	for dir, state := range j.notices {
		write(record{Notice: &noticeRecord{Key(dir), state}})
	}
	for _, change := range j.changes {
		write(setRecord(change))
	}
	write(record{Synced: size})
	err = errors.Join(out.Flush(), log.Sync())
	if err == nil {
		err = j.disk.Rename(temporary, path)
	}
	if err != nil {
		return errors.Join(err, log.Close(), j.disk.Remove(temporary))
	}
	if j.log != nil {
		_ = j.log.Close()
	}
	j.log, j.logSize, j.records = log, size, len(j.changes)
	j.logIncomplete, j.unsynced = false, false
	j.syncErr = j.disk.SyncDir(j.dir)
	return j.syncErr
}
