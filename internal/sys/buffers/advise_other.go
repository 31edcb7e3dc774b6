//go:build !linux

package buffers

func advise([]byte) {}
