//go:build !linux

package dest

import "github.com/zarrfs/zarrfs/internal/sys/durable"

func syncFilesystem(string) (complete bool, err error) { return false, nil }

func checkWriteback(path string) error { return durable.Sync(path) }

func startFlush(int) {}
