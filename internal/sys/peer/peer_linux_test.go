package peer

import (
	"net"
	"net/netip"
	"os"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestSocketOwnerIsKnownOnlyWhileTheSocketIsOpen(t *testing.T) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	for name, find := range map[string]func(from, to netip.AddrPort) (uint32, error){"either way": socketOwner, "tables": searchTables} {
		client := testenv.Must(net.Dial("tcp", listener.Addr().String()))
		from, to := netip.MustParseAddrPort(client.LocalAddr().String()), netip.MustParseAddrPort(listener.Addr().String())
		if user, err := find(from, to); err != nil || int(user) != os.Geteuid() {
			t.Errorf("%s: user %d, %v", name, user, err)
		}
		testenv.Check(t, client.Close())
		if user, err := find(from, to); err == nil {
			t.Errorf("%s: a closed socket belongs to user %d", name, user)
		}
	}
}
