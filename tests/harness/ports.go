package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Ports come from below the ephemeral range: there the kernel cannot give one to an outgoing connection between our
// choosing it and a child binding it, or while that child restarts.
const (
	firstPort = 20000
	portCount = 12000
)

// claims keeps a UDP socket open on each port that was given out, which tells the tests of other packages too.
var claims sync.Map

// FreePort returns a loopback port that is free, and that no running test process has been given before.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		claim, err := net.ListenPacket("udp", loopback(port))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	t.Fatal("found no free loopback port")
	return 0
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// FreeAddr returns a FreePort as 127.0.0.1:PORT.
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}
