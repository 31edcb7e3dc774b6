//go:build !linux

package serve

import "net/netip"

func tellsUsers() bool { return false }

func socketOwner(_, _ netip.AddrPort) (uint32, error) { return 0, errNoSocket }
