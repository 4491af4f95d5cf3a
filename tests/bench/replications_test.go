//go:build bench

package bench

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// idleReplications runs 100 replications each way between the real broker and the fake Hermes, whose clusters have four brokers
// each as the real ones do. Each copies one record, so that it has opened all that it needs, and is then left alone.
func idleReplications(t *testing.T, r *report) {
	const eachWay, idleFor = 100, 70 * time.Second // Long enough for a status line, and for unused connections to close.
	h, err := fakehermes.Start(fakehermes.Options{})
	require.NoError(t, err)
	t.Cleanup(h.Close)
	env, err := h.Env(t.TempDir())
	require.NoError(t, err)
	local, near, run := harness.RealKafka(t), harness.Broker{Addrs: h.Cluster(1).ListenAddrs()}, harness.UniqueName(t)
	file := fmt.Sprintf(`hermes:
  instance: acme
  host: 127.0.0.1
  ports: '%s'
  cluster_1: {ports: '%s'}
  cluster_2: {ports: '%s'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
clusters:
  - name: prod
    seed_brokers: ['%s']
    replications:
`, h.Ports(0), h.Ports(1), h.Ports(2), local.Seeds())
	for n := range eachWay {
		for _, direction := range []string{"to", "from"} {
			name := fmt.Sprint(run, "-", direction, "-", n)
			file += fmt.Sprintf("      - {direction: %s_servicenow, topic: %[2]s, servicenow_topic: %[2]s}\n", direction, name)
			require.NoError(t, h.CreateTopic(name, 1, 1, 2))
		}
		local.Produce(t, fmt.Sprint(run, "-to-", n), kgo.StringRecord("one"))
		near.Produce(t, fmt.Sprint(fakehermes.Prefix, run, "-from-", n), kgo.StringRecord("one"))
	}

	began := time.Now()
	p := harness.StartReplications(t, harness.WriteFile(t, "replications.yaml", file), env)
	await(t, p, time.Second, "each replication to copy its record", func() bool {
		code, _ := p.Get("/ready")
		_, status := p.Get("/servicenow/status")
		return code == http.StatusOK && strings.Count(status, `"messages":1,`) == 2*eachWay
	})
	startUp := time.Since(began)
	time.Sleep(idleFor)
	code, body := p.Get("/ready")
	require.Equal(t, http.StatusOK, code, body)
	_, localPort, err := net.SplitHostPort(local.Addrs[0])
	require.NoError(t, err)
	peak, ports := p.PeakRSS(), remotePorts(t, p)
	toHermes := 0
	for n := range 3 {
		for port := range strings.SplitSeq(h.Ports(n), ",") {
			toHermes += ports[port]
		}
	}
	require.Zero(t, p.Terminate())
	r.atMost("200 idle replications: peak memory", 500e6, float64(peak), megabytes,
		fmt.Sprintf("%d connections to Hermes and %d to the local broker; all copying after %.0f s; %.0f s of CPU in %.0f s",
			toHermes, ports[localPort], startUp.Seconds(), p.CPUTime().Seconds(), time.Since(began).Seconds()))
}

// remotePorts counts a process's open TCP connections by the port that they lead to, on Linux.
func remotePorts(t *testing.T, p *harness.Process) map[string]int {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	require.NoError(t, err)
	own := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // It may have been closed since.
		own[target] = true
	}
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", p.PID()))
	require.NoError(t, err)
	counts := map[string]int{}
	for line := range strings.Lines(string(table)) {
		const remote, inode = 2, 9
		if columns := strings.Fields(line); own["socket:["+columns[inode]+"]"] {
			var address, port uint32
			_, err := fmt.Sscanf(columns[remote], "%X:%X", &address, &port)
			require.NoError(t, err)
			counts[fmt.Sprint(port)]++
		}
	}
	return counts
}
