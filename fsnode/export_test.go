package fsnode

// PruneAsBeforeLinux618 makes f do without NOTIFY_PRUNE. Call it before f is served.
func (f *FS) PruneAsBeforeLinux618() { f.raw.pruneByNameOnly = true }
