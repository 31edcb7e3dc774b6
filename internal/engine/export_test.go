package engine

// Decoded returns how many chunks have been decoded or computed, for this array
// and all windows on it.
func (a *Array) Decoded() int64 { return a.chunks.decoded.Load() }
