// Package peer tells which user is at the other end of a loopback connection.
package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"
)

// ErrUsersUnknown says that a server cannot be kept to its own user.
var ErrUsersUnknown = errors.New("this system does not tell which user has connected to a server")

// errNoSocket says that the other end of a connection is not open on this machine.
var errNoSocket = errors.New("the client's socket is gone")

type verdictKey struct{}

// KeepToOwnUser makes a server refuse all other users, if listener is on
// loopback. Files have permissions, but every user can connect there.
func KeepToOwnUser(server *http.Server, listener net.Listener) error {
	address, ok := listener.Addr().(*net.TCPAddr)
	if !ok || !address.IP.IsLoopback() {
		return nil
	}
	if !tellsUsers() {
		return ErrUsersUnknown
	}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, verdictKey{}, sync.OnceValue(func() error { return checkOwnUser(conn) }))
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		verdict := r.Context().Value(verdictKey{}).(func() error)
		if err := verdict(); err != nil {
			http.Error(w, "this server answers only the user who started it: "+err.Error(), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
	return nil
}

func checkOwnUser(conn net.Conn) error {
	client, clientErr := netip.ParseAddrPort(conn.RemoteAddr().String())
	server, serverErr := netip.ParseAddrPort(conn.LocalAddr().String())
	if err := errors.Join(clientErr, serverErr); err != nil {
		return err
	}
	user, err := socketOwner(client, server)
	if err == nil && int(user) != os.Geteuid() {
		err = fmt.Errorf("you are user %d", user)
	}
	return err
}
