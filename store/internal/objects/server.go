package objects

// Server returns the endpoint that holds the directory, without any secret.
// Buckets of one name on two servers differ in it.
func (d *Dir) Server() string { return d.bucket.scope }
