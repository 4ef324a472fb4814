package app

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/gputoll/gputoll/internal/config"
)

// serveError is a listener that stopped by itself.
type serveError struct{ error }

type listener struct {
	address string
	server  *http.Server
}

func listen(ctx context.Context, address string, certificate *config.Certificate, handler http.Handler, fail func(error)) (*listener, error) {
	var secure *tls.Config
	if certificate != nil {
		var err error
		if secure, err = certificate.ServerConfig(ctx); err != nil {
			return nil, err
		}
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		socket = tls.NewListener(socket, secure)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			fail(serveError{err})
		}
	}()
	return &listener{socket.Addr().String(), server}, nil
}

// shutdown waits little, because the whole stop has 10 s and the exporters may take 6.
func (l *listener) shutdown(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 1500*time.Millisecond)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		_ = l.server.Close() // cuts off the requests that outlasted the deadline
	}
}
