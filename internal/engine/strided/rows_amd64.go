//go:build !purego

package strided

// copyRows copies the runs of the innermost loop, and reports whether it did.
// Short runs of a chunk that has left the CPU's cache mostly wait for memory, so
// it also asks for the rows after them, which a scan reads next.
func copyRows(dst, src []byte, to, from int64, rows loop, run int64) bool {
	const shortest, longest = 32, 1024
	if run < shortest || run > longest {
		return false
	}
	lastTo, lastFrom := to+(rows.count-1)*rows.dstStride, from+(rows.count-1)*rows.srcStride
	_, _ = dst[min(to, lastTo):max(to, lastTo)+run], src[min(from, lastFrom):max(from, lastFrom)+run]
	moveRows(&dst[to], &src[from], run, rows.count, rows.dstStride, rows.srcStride)
	return true
}

//go:noescape
func moveRows(dst, src *byte, run, count, dstStride, srcStride int64)
