package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"github.com/snconnect/snconnect/internal/control"
)

// guard decides who may change things.
type guard struct {
	token      string
	onLoopback bool
	origins    http.CrossOriginProtection
}

func newGuard(conf Config) *guard {
	// A header cannot carry the line break that often ends a mounted secret.
	return &guard{token: strings.TrimSpace(conf.Token), onLoopback: isLoopback(conf.Address)}
}

func (g *guard) check(r *http.Request) *refusal {
	const setToken = "set " + control.TokenVariable + " for the process, restart it, and send that token"
	switch {
	case g.origins.Check(r) != nil:
		return refuse(http.StatusForbidden, "a page of another origin may not change anything; open the console at its own address")
	case g.token != "":
		return g.checkToken(r)
	case !g.onLoopback:
		return refuse(http.StatusForbidden, "http.address is open to other machines, so a change needs a token; "+setToken)
	case !isLoopback(r.Host):
		return refuse(http.StatusForbidden, "without a token, a change must be addressed to localhost or 127.0.0.1; use that address, or else "+setToken)
	case r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For") != "":
		return refuse(http.StatusForbidden, "the request came through a proxy, so a change needs a token; "+setToken)
	}
	return nil
}

func (g *guard) checkToken(r *http.Request) *refusal {
	given := r.Header.Get(control.TokenHeader)
	if scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = bearer
	}
	// Hashes have one length, so the time does not tell the token's.
	want, got := sha256.Sum256([]byte(g.token)), sha256.Sum256([]byte(strings.TrimSpace(given)))
	if subtle.ConstantTimeCompare(want[:], got[:]) == 1 {
		return nil
	}
	refused := refuse(http.StatusUnauthorized, "the token is missing or wrong; send the value that "+control.TokenVariable+" has for the process")
	refused.NeedsToken = true
	if _, _, hasLogin := r.BasicAuth(); hasLogin {
		refused.code = http.StatusForbidden // A browser forgets a login that draws a 401.
	}
	return refused
}

// isLoopback takes a host with or without a port. It resolves no name, since anyone can point one at 127.0.0.1.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}
