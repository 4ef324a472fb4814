// Package outbound holds what the clients of all backends share: their transport, and ways to report a failure without its secrets.
package outbound

import (
	"crypto/tls"
	"net/http"
)

// Transport is the default transport with other TLS settings. Nil means the defaults.
func Transport(secure *tls.Config) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// A copy, because the transport writes its protocols into it.
	transport.TLSClientConfig = secure.Clone()
	return transport
}
