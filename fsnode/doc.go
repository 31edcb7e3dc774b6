// Package fsnode serves any [store.Dir] to the kernel through FUSE.
//
// It speaks go-fuse's raw protocol rather than its node tree, because a kernel
// inode here is one version of a file: a replaced file gets a new inode, so
// neither the page cache nor an open descriptor can mix two versions.
//
// # One lookup
//
// The rest of this comment is about the inode table, for those who change the package.
//
//  1. The kernel sends the id of a directory and a name. The table gives the directory's
//     node, and the tree is asked for the name, with no lock held.
//  2. Only [store.ErrNotFound] means "no such file". Any other failure is logged and gets
//     an errno that no Zarr reader takes for a fill value (errno.go).
//  3. The table is told what was found at that place, which is the parent and the name. If
//     it has an inode there for the same version, that is reused. Otherwise a new one is
//     made, and the old one is superseded.
//  4. The inode's count of lookups goes up, and the kernel gets its id.
//  5. Reads name the id, and so go to that version. If the store no longer has it, they fail
//     with ESTALE and the kernel is told to drop the name.
//  6. The kernel forgets its lookups at some time, and the inode goes with the last. Since
//     it does so only when memory is short, a crowded table asks it to (prune.go).
//
// # States
//
//	current ──> superseded ──> forgotten
//	   └──────────────────────────^
//
// A current inode is in byID and byPlace. A superseded one is in byID and superseded, and
// serves only those who had it open.
//
// In a writable tree an inode is one node instead, whatever its bytes and names. It is in
// byID and byNode, and in byPlace under each name that it has now. It is never superseded:
// the tree returns another node where it needs another inode, and is told of each lookup
// that is forgotten.
//
// # Invariants
//
//   - An id is never used again, and is in the table until the kernel has forgotten it.
//   - In a read-only tree, the number that stat shows is a hash of the path, so it is the
//     same on every mount. Two versions that are known at once have different numbers.
//   - An inode counts its children, and only one that has none is pruned.
//
// # Locks
//
// inodeTable.mu guards the table and the changing fields of all inodes. Under it a node is
// asked for nothing but its Info, and the kernel is never notified. Each open directory has
// a lock of its own, which is held while it is listed, and is taken before the table's.
// The lock of readAhead is never held while a file is read or the kernel is notified.
package fsnode
