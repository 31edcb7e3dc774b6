// Package writeback makes the store, chunks and v2 views writable.
//
// A [Tree] shows a view with the staged changes on top. Whatever is written goes to a
// journal first, and from there to the store. docs/writing.md says what users can rely on.
//
// # One written chunk
//
//  1. [Dir.Create] asks what the key means (target.go) and returns a [File]. Each
//     WriteAt appends to a content in the journal. If the stage is full, the writer first
//     waits while the oldest shards are packed (schedule.go).
//  2. Closing or renaming the file calls Tree.write (write.go). That makes sure that the
//     store has a notice of the journal (notices.go), and stages an entry: the change is
//     recorded in the journal, and from now on lookups find it (staged.go, dir.go).
//  3. The entries of one shard form an object. The background flusher publishes an object
//     when it is complete, idle or old (schedule.go). [Tree.Publish] does so at once.
//  4. Publishing takes the object's lock and a batch of its entries (publish.go), merges
//     them with the shard's other chunks, and replaces the shard by a conditional put
//     (pack.go). The put makes the view forget the old shard (coherence.go).
//  5. The entries are dropped and marked done in the journal, unless a later write has
//     replaced them meanwhile. Lookups now reach the view again.
//
// Other keys leave that path at step 2, by their [kind]:
//
//   - A plain file, or a zarr.json, is published before its writer gets an answer. The
//     chunks view stores a zarr.json with the sharding that it does not show (metadata.go,
//     consolidated.go, setaside.go), and first packs any chunks that came before it (loose.go).
//   - Metadata that grows an array is held back until its chunks are stored (held.go,
//     cut.go, release.go).
//   - A temporary file is kept in memory and in the journal's data files until it is renamed.
//
// The v2 view only translates names and documents on their way in and out (v2show.go,
// v2keys.go, v2write.go). Its journal is one of the chunks view.
//
// When it is opened, a tree replays the journals of dead processes (replay.go).
//
// # States
//
// A [File] is in one [fileState]. An entry goes through these:
//
//	staged ──> in a batch ──> stored, and dropped
//	  ^  │        │   └─────> in conflict, until the user chooses or writes the key again
//	  │  │        │ failure
//	  └──┼────────┘
//	     └──> replaced by a later write to its key
//
// # Invariants
//
//   - A write succeeds only if the store has it, or else the journal has it and the store
//     has a notice that says so. Temporary files are the exception.
//   - The view knows of a change before its entry is dropped, so no reader of the mount
//     goes back in time.
//   - A shape reaches the store after the chunks that were staged for it.
//   - A replayed change never replaces what its writer has not seen (conflict.go).
//   - A chunk is never stored as a plain file where the store has shards.
//   - "Not found" for a chunk is never answered from a cache (recheck.go).
//
// # Locks
//
// They are taken in this order.
//
//   - File.mu guards a file's bytes.
//   - Tree.backpressure is held by the one writer that makes room in a full stage.
//   - Tree.structure is held for reading by a write, and for writing while an array's
//     metadata or path changes, so that a key keeps its meaning while it is staged.
//   - An object's lock (Tree.lockObject) is held while that file of the store is written.
//   - notices.mu is held while notices are posted or withdrawn.
//   - Tree.mu guards all tables. The store is never called under it, but the journal is.
package writeback
