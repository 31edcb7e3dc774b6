package local

// LocalPath returns where the directory is, for zarrfs's own files in it, which
// Lookup and List do not show.
func (d *dir) LocalPath() string { return d.path }
