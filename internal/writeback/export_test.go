package writeback

// Kill ends the tree as kill -9 would.
func (t *Tree) Kill() {
	t.stopBackground()
	t.journal.Abandon()
}
