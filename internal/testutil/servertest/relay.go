package servertest

import (
	"io"
	"net"
)

// Relay passes connections on to a backend until the listener is closed.
// However a client goes, the backend sees an orderly end, and never a reset.
func Relay(listener net.Listener, backend string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go relay(client, backend)
	}
}

func relay(client net.Conn, backend string) {
	defer client.Close()
	server, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
	// Closing with something unread would be a reset.
	_, _ = io.Copy(io.Discard, server)
}
