//go:build !linux

package peer

import "net/netip"

func tellsUsers() bool { return false }

func socketOwner(_, _ netip.AddrPort) (uint32, error) { return 0, errNoSocket }
