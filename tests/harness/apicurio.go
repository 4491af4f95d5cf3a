package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	apicurioVersion = "2.3.1.Final"
	apicurioName    = "apicurio-registry-app-" + apicurioVersion
)

// apicurioJar fetches only the tarball, which holds every library; the artifact's POM is never resolved.
var apicurioJar = shared("Apicurio Registry", func(t testing.TB) string {
	dir := cachedDir(t, apicurioName, func(work, dir string) {
		runIn(t, work, "mvn", "--batch-mode", "--quiet", dependencyPlugin+":copy", "-DoutputDirectory="+work,
			"-Dartifact=io.apicurio:apicurio-registry-app:"+apicurioVersion+":tar.gz:all")
		require.NoError(t, os.Mkdir(dir, 0o750))
		runIn(t, dir, "tar", "-xzf", filepath.Join(work, apicurioName+"-all.tar.gz"))
	})
	return filepath.Join(dir, apicurioName+"-runner.jar")
})

// RealRegistry starts an empty Apicurio Registry on loopback, and returns the address of its Confluent-compatible API.
func RealRegistry(t testing.TB) string {
	t.Helper()
	port := FreePort(t)
	server := exec.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dquarkus.http.host=127.0.0.1", fmt.Sprintf("-Dquarkus.http.port=%d", port),
		"-Dquarkus.oidc.tenant-enabled=false", "-Dregistry.enable.sentry=false", "-jar", apicurioJar(t))
	server.Dir = t.TempDir()
	started := startChild(t, server)
	t.Cleanup(started.kill)
	address := "http://" + loopback(port) + "/apis/ccompat/v6"
	Eventually(t, "Apicurio answers", func() bool {
		require.True(t, started.running(), "Apicurio ended:\n%s", started.both.tail())
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+"/subjects", nil)
		require.NoError(t, err)
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return false
		}
		_ = answer.Body.Close()
		return answer.StatusCode == http.StatusOK
	})
	return address
}
