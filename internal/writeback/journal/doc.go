// Package journal keeps changes safe until they are in a store.
//
// A journal is a directory that one process owns. Bytes are appended to a few data
// files, called segments, and a log says which key they belong to. Nothing is
// overwritten: space comes back when a segment is deleted or the log is replaced.
// docs/stored-formats.md describes the format.
//
// # One write
//
//  1. [Journal.NewContent] makes an empty [Content]. Each WriteAt appends to the last
//     segment, and notes the extent in memory only. A crash now leaves no trace.
//  2. [Content.Seal] completes its checksum.
//  3. [Journal.Set] appends a record with the key, the extents and the checksum. The
//     change now survives the death of the process.
//  4. [Journal.Sync] syncs the segments and then the log, and appends a "synced" mark.
//     The change now survives a loss of power.
//  5. [Journal.Done] records that the store has the change, and lets go of the content.
//  6. [Journal.Reclaim] deletes the segments that no content needs, copies the last
//     few bytes out of nearly empty ones, and replaces a log that is mostly obsolete.
//
// After a crash, [Find] lists the journals in a directory and says whether their owners
// live. [Journal.Adopt] claims one by renaming it, copies its changes into the new
// journal, and deletes it only once those are durable.
//
// # States
//
// A journal is healthy until an fsync fails. The kernel may then have dropped data, and
// will not say so again. From then on every Sync fails, every read is checked against its
// checksum, and nothing more is deleted.
//
// On disk, a journal is named journal-OWNER-TAG while it is in use or waits for a replay.
// One that could not be replayed whole is put aside as damaged-… or obsolete-….
//
// # Invariants
//
//   - The last record of an [ID] counts. If it lies after the last "synced" mark and its
//     checksums fail, it was interrupted, and the one before counts. If it lies before
//     the mark, it is damage, and is reported.
//   - A segment that a durable record may refer to is deleted only after the records
//     that replace that one are durable.
//   - A content is changed only by its sole holder. See [Content.Unshared].
//
// # Locks
//
// They are taken in this order.
//
//   - Journal.syncMu makes syncs and reclaiming take turns. Writers go on during a sync.
//   - Journal.extentsMu is held for reading while extents are used, and for writing by
//     Reclaim, which moves and deletes the bytes behind them.
//   - Journal.mu guards the log and the tables.
package journal
