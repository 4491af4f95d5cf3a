package control

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/userfile"
)

const maxCertBytes = 1 << 20

// trusting accepts the certificate in a pipeline's cert_file, which seldom names the loopback address that we call. Since the
// file may have been renewed after the process read it, it also accepts a valid one for the same names.
func trusting(certFile string) (*tls.Config, error) {
	data, err := userfile.Read(certFile, maxCertBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", certFile, err)
	}
	block, rest := pem.Decode(data)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("%s holds no PEM certificate", certFile)
	}
	own, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", certFile, err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(rest)

	verify := func(state tls.ConnectionState) error {
		shown := state.PeerCertificates[0]
		if shown.Equal(own) {
			return nil
		}
		intermediates := x509.NewCertPool()
		for _, cert := range state.PeerCertificates[1:] {
			intermediates.AddCert(cert)
		}
		_, err := shown.Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
		if err == nil && len(own.DNSNames) > 0 && slices.Equal(shown.DNSNames, own.DNSNames) {
			return nil
		}
		return fmt.Errorf("its certificate is not the one in %s; restart it if that file has changed", certFile)
	}
	// VerifyConnection takes the place of the check that is skipped.
	return &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true, VerifyConnection: verify}, nil
}
