// Package engine is the array engine. Everything in zarrfs that needs values goes
// through an [Array], and everything that stores them through a [Writer].
//
// Values are little-endian and in C order, whatever is stored. A chunk that is
// absent reads as the fill value. One that fails is an error, which never matches
// [store.ErrNotFound].
//
// # Terms
//
//   - A chunk is what is decoded as one: for a sharded array, an innermost chunk.
//     Its position is its place in the C order of the grid of chunks. In a rectilinear
//     grid chunks differ in shape, and batches are sized for the largest.
//   - An object is what has one version in the store: a shard, or a chunk of an
//     unsharded array.
//   - A batch is the chunks that are reserved, located and fetched together, up to 4 MiB.
//   - A scan is a series of reads of a [Reader], each near the end of the one before.
//   - A walk is a series of reads at a fixed stride, which skips most of the stream.
//   - A block is a box of chunks, one batch in size, that a scan keeps while it needs it.
//   - A slab is the blocks that a scan needs at one time. In C order that is a whole
//     layer of chunks, because each plane crosses all of them.
//   - A [Generation] is a span of time in which nothing that was read has changed.
//
// # One read
//
// An Array is a window, transposition and flip of a chunkTable, which has the
// chunks for all such arrays. [Array.Read] copies from the chunks that are cached
// and fresh, and cuts the others into batches (read.go). For each batch it
//
//  1. reserves memory from its [cache.Account], the only step that waits for the budget;
//  2. holds the chunks in the table (table.go). It loads those that nobody has,
//     waits for those that others are loading, and checks those that are no longer fresh;
//  3. copies the values, and releases the chunks to the cache.
//
// A loader does the loading. For a stored array, a [Locator] says where each chunk
// is (locator.go and indexed.go). The storedLoader merges neighbouring ranges into requests, decodes
// on all cores, and starts again if an object was replaced meanwhile (stored.go). For
// a computed array, a [Source] makes the values (source.go and computed.go). One that only
// shows a stored array under other metadata has that array's loader fill its chunks.
//
// # The life of a chunk
//
//	loading ──> held <──> cached ──> freed
//	   │          └────────────────────^ released without keep, or outdated
//	   └──> failed
//
// A chunk that is loading or held is in the table's live map, and its memory is
// covered by its holders' reservations. A cached chunk is in the cache and counts
// there. A failed one is in neither, so the next read tries again. Once its ready
// channel is closed, a chunk's version, values and error never change.
//
// A chunk has two counts. Holders keep it in the live map. References keep its
// buffer from being used for another chunk: there is one for all holders together or
// for the cache, which pass it to each other, and one for each read that copies from
// it while it is cached. The last reference returns the buffer to the pool.
//
// Loads run under the cache's context and not the reader's, since others may be
// waiting for them. A reader who gives up leaves a goroutine to release its chunks.
//
// # Scans
//
// A Reader shows an array as a stream of bytes, such as the body of a .npy file.
// Small reads would decode each chunk once for every plane that crosses it, so the
// Reader follows scans (scan.go), and keeps their blocks from first use to last
// (block.go). It also starts the blocks that come next. This is the only read-ahead
// for those reads: the store is told not to add its own.
//
// A block starts as loading, and ends in one of four states: in memory, where it
// holds its chunks; on disk, if the slab is too large for the budget (spill.go); all
// fill; or unusable, in which case reads go to the chunks as if there were no scan.
// So a scan only ever saves work, and a chunk that fails when it is read ahead fails
// no read that does not touch it.
//
// A block counts the scans that have it, and its users: one for those scans
// together, one for its loader and one for each read in progress. The last scan
// returns its reservation, and the last user its chunks or its place on disk. A timer
// takes blocks from idle scans, which is why a Reader needs no closing.
//
// A walk gets no blocks, which would decode far more than it reads. The chunks of its next
// steps are loaded into the cache instead (walk.go).
//
// # Freshness
//
// A chunk is served without a request only if its version was checked in the
// present period of the TTL ([cache.Cache.PeriodStart]) and in the present
// generation. The watch (watch.go) remembers the versions of the objects that were
// read, also after their chunks have left the cache. A changed object ends the
// generation, and with it the version of every file that was made from the array.
//
// # One write
//
// [Writer.Write] begins an [Object] for each shard or chunk, and encodes its chunks
// on all cores. A chunk whose turn in the shard's order has come streams into one
// open [store.Put]. An earlier one waits in the queue, in memory or on disk. Readers
// see nothing before [Object.Commit], and after any failure nothing is stored.
//
// [Writer.Update] and other partial writes use a [Revision]. It notes the object's
// version, merges new values into old chunks, and has [shards.Updater] keep all
// other chunks. Its put is conditional on that version, so if another writer came
// first it fails and is made again. A Writer shares nothing with an Array.
//
// # Locks
//
// Reader.mu is taken before chunkTable.mu, and that before the cache's own lock.
// watch.mu and slotFile.mu are taken last. None of these is held during a request, a
// decode or a wait for memory. Object.mu is held while bytes go to the store, which
// keeps them in order.
//
// Nothing deadlocks on the budget, because a read waits for memory before it takes
// on any load, and a source reads only arrays of other accounts. Nothing deadlocks on
// the limits for fetching and decoding, which are always taken in that order.
package engine
