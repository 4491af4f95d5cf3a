package harness

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
	needsJava        = "this test needs Java 17+ and Maven, to run Apache Kafka"
)

//go:embed apache-kafka.pom.xml
var apachePOM []byte

func apacheVersion() string {
	return string(regexp.MustCompile(`kafka_[\d.]+</artifactId>\s*<version>([^<]+)`).FindSubmatch(apachePOM)[1])
}

// apacheJars returns the directory of the broker's jars in the user's cache, having Maven fill it the first time.
var apacheJars = shared("Apache Kafka's jars", func(t testing.TB) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache = filepath.Join(cache, "snconnect")
	jars := filepath.Join(cache, fmt.Sprintf("kafka-%s-%.4x", apacheVersion(), sha256.Sum256(apachePOM)))
	if _, err := os.Stat(jars); err == nil {
		return jars
	}
	require.NoError(t, os.MkdirAll(cache, 0o750))
	work, err := os.MkdirTemp(cache, "resolving-")
	require.NoError(t, err)
	defer func() { _ = os.RemoveAll(work) }()
	require.NoError(t, os.WriteFile(filepath.Join(work, "pom.xml"), apachePOM, 0o600))
	resolved := filepath.Join(work, "jars")
	maven := exec.Command("mvn", "--batch-mode", "--quiet", copyDependencies, "-DoutputDirectory="+resolved)
	maven.Dir = work
	out, err := maven.CombinedOutput()
	require.NoError(t, err, "%s: resolving its jars with Maven:\n%s", needsJava, out)
	// The rename keeps a half-filled directory out of the cache. It fails when another test process came first.
	if err := os.Rename(resolved, jars); !os.IsExist(err) {
		require.NoError(t, err)
	}
	return jars
})

// java returns a command that runs a Kafka class, tuned for a quick start and a small heap over peak speed.
func java(t testing.TB, class string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true",
		"-cp", filepath.Join(apacheJars(t), "*"), class,
	}, args...)...)
}
