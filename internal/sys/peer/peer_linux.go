package peer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func tellsUsers() bool { return unix.Access("/proc/net/tcp", unix.R_OK) == nil }

// socketOwner returns the user whose socket is connected from one address to another.
func socketOwner(from, to netip.AddrPort) (uint32, error) {
	if user, err := askKernel(from, to); err == nil {
		return user, nil
	}
	// The tables take long to read, but are there in sandboxes and without the tcp_diag module.
	return searchTables(from, to)
}

// diagnosticID is inet_diag_sockid of sock_diag(7). Ports and addresses are big-endian.
type diagnosticID struct {
	FromPort, ToPort [2]byte
	From, To         [16]byte
	Interface        uint32
	Cookie           [2]uint32
}

type diagnosticRequest struct {
	Header                          unix.NlMsghdr
	Family, Protocol, Extensions, _ uint8
	States                          uint32
	ID                              diagnosticID
}

type diagnosticReply struct {
	Header                              unix.NlMsghdr
	Family, State, Timer, Retransmits   uint8
	ID                                  diagnosticID
	Expires, Unread, Unsent, UID, Inode uint32
}

func askKernel(from, to netip.AddrPort) (uint32, error) {
	const any32 = ^uint32(0)
	request := diagnosticRequest{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: any32, ID: diagnosticID{Cookie: [2]uint32{any32, any32}}}
	if from.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.FromPort[:], from.Port())
	binary.BigEndian.PutUint16(request.ID.ToPort[:], to.Port())
	copy(request.ID.From[:], from.Addr().AsSlice())
	copy(request.ID.To[:], to.Addr().AsSlice())
	message, err := binary.Append(nil, binary.NativeEndian, request)
	if err != nil {
		return 0, err
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing is buffered
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, err
	}
	answer := make([]byte, 4096)
	n, _, err := unix.Recvfrom(fd, answer, unix.MSG_DONTWAIT) // the kernel has answered already
	if err != nil {
		return 0, err
	}
	var reply diagnosticReply
	_, err = binary.Decode(answer[:n], binary.NativeEndian, &reply)
	// A socket that was closed has no inode, and shows as root's. One that only listens has no peer.
	if err != nil || reply.Header.Type != unix.SOCK_DIAG_BY_FAMILY || reply.Inode == 0 || reply.ID.ToPort != request.ID.ToPort {
		return 0, errNoSocket
	}
	return reply.UID, nil
}

func searchTables(from, to netip.AddrPort) (uint32, error) {
	user, err := searchTable("/proc/net/tcp", tableAddress(from), tableAddress(to))
	if !errors.Is(err, errNoSocket) {
		return user, err
	}
	// Java, for one, reaches IPv4 addresses from an IPv6 socket.
	widen := func(a netip.AddrPort) string {
		return tableAddress(netip.AddrPortFrom(netip.AddrFrom16(a.Addr().As16()), a.Port()))
	}
	return searchTable("/proc/net/tcp6", widen(from), widen(to))
}

func tableAddress(a netip.AddrPort) string {
	var text []byte
	for word := range slices.Chunk(a.Addr().AsSlice(), 4) {
		text = fmt.Appendf(text, "%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, a.Port())
}

func searchTable(path, from, to string) (uint32, error) {
	const local, remote, uid, inode = 1, 2, 7, 9 // the columns
	table, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer table.Close()
	lines := bufio.NewScanner(table)
	for lines.Scan() {
		row := strings.Fields(lines.Text())
		if len(row) > inode && row[local] == from && row[remote] == to && row[inode] != "0" {
			user, err := strconv.ParseUint(row[uid], 10, 32)
			return uint32(user), err
		}
	}
	return 0, errors.Join(errNoSocket, lines.Err())
}
