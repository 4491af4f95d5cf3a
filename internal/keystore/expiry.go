package keystore

import (
	"crypto/x509"
	"fmt"
	"time"
)

const (
	warnAhead = 30 * 24 * time.Hour
	// clockSlack lets a certificate issued a moment ago load on a machine whose clock is behind.
	clockSlack = time.Hour
	dateLayout = "2006-01-02 15:04 UTC"
)

// Expiry returns when the first certificate in either store expires, or the zero time when there are no stores.
func (s Stores) Expiry() time.Time {
	if cert, _ := s.firstToExpire(); cert != nil {
		return cert.NotAfter
	}
	return time.Time{}
}

// Warning returns a line for the log when a certificate has expired by now or will within 30 days, and "" otherwise.
func (s Stores) Warning(now time.Time) string {
	cert, store := s.firstToExpire()
	if cert == nil || cert.NotAfter.Sub(now) > warnAhead {
		return ""
	}
	date := cert.NotAfter.UTC().Format(dateLayout)
	if now.After(cert.NotAfter) {
		return fmt.Sprintf("the %s's certificate %q expired on %s; replace it and restart", store, cert.Subject, date)
	}
	return fmt.Sprintf("the %s's certificate %q expires on %s, in %.0f days; replace it and restart before then",
		store, cert.Subject, date, cert.NotAfter.Sub(now).Hours()/24)
}

// firstToExpire passes over authorities that had expired before loading: bundles keep old ones that nothing uses.
func (s Stores) firstToExpire() (first *x509.Certificate, store string) {
	consider := func(name string, certs []*x509.Certificate) {
		for _, cert := range certs {
			if !s.loadedAt.After(cert.NotAfter) && (first == nil || byExpiry(cert, first) < 0) {
				first, store = cert, name
			}
		}
	}
	consider("keystore", s.chain)
	consider("truststore", s.roots)
	return first, store
}

func checkChainDates(chain []*x509.Certificate, now time.Time) error {
	for i, cert := range chain {
		if i > 0 && selfIssued(cert) {
			continue // the server judges the root by its own copy
		}
		if now.After(cert.NotAfter) {
			return expired(cert)
		}
		if now.Add(clockSlack).Before(cert.NotBefore) {
			return fmt.Errorf("the certificate %q is not valid until %s; check this machine's clock",
				cert.Subject, cert.NotBefore.UTC().Format(dateLayout))
		}
	}
	return nil
}

func expired(cert *x509.Certificate) error {
	return fmt.Errorf("%w: %q was valid until %s; issue a new one (for Hermes, with the Instance PKI Certificate Generator)",
		ErrExpired, cert.Subject, cert.NotAfter.UTC().Format(dateLayout))
}

func byExpiry(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }
