//go:build !amd64 || purego

package strided

func copyRows(_, _ []byte, _, _ int64, _ loop, _ int64) bool { return false }
