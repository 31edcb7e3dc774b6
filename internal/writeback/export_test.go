package writeback

// Kill ends the tree as kill -9 would.
func (t *Tree) Kill() {
	t.stop()
	t.journal.Abandon()
}
