package fake

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http/httptest"
)

// Server is an instance on a loopback port. Its URL field is the instance's address.
type Server struct{ *httptest.Server }

// Serve serves the instance over HTTP on a free loopback port.
func (in *Instance) Serve() Server { return Server{httptest.NewServer(in)} }

// ServeTLS serves the instance over HTTPS on a free loopback port. Without a certificate it uses its own, which
// Server.Certificate returns. With clientCAs it requires a client certificate from them, which logs the user in.
func (in *Instance) ServeTLS(certificate *tls.Certificate, clientCAs *x509.CertPool) Server {
	server := httptest.NewUnstartedServer(in)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // tests fail handshakes on purpose
	server.TLS = &tls.Config{MinVersion: tls.VersionTLS12, ClientCAs: clientCAs}
	if certificate != nil {
		server.TLS.Certificates = []tls.Certificate{*certificate}
	}
	if clientCAs != nil {
		server.TLS.ClientAuth = tls.RequireAndVerifyClientCert
	}
	server.StartTLS()
	return Server{server}
}

// Close stops the server. It breaks open connections, since a stalled answer never ends by itself.
func (s Server) Close() {
	_ = s.Listener.Close()
	s.CloseClientConnections()
	s.Server.Close()
}
