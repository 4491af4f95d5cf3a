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

const needsJava = "this test needs Java 17+ and Maven, to run Apache Kafka"

//go:embed apache-kafka.pom.xml
var apachePOM []byte

func apacheVersion() string {
	return string(regexp.MustCompile(`kafka_[\d.]+</artifactId>\s*<version>([^<]+)`).FindSubmatch(apachePOM)[1])
}

// apacheJars returns the directory of the broker's jars in the user's cache, having Maven fill it the first time.
var apacheJars = shared("Apache Kafka's jars", func(t testing.TB) string {
	name := fmt.Sprintf("kafka-%s-%.4x", apacheVersion(), sha256.Sum256(apachePOM))
	return cachedDir(t, name, func(work, dir string) {
		require.NoError(t, os.WriteFile(filepath.Join(work, "pom.xml"), apachePOM, 0o600))
		runIn(t, work, "mvn", "--batch-mode", "--quiet", dependencyPlugin+":copy-dependencies", "-DoutputDirectory="+dir)
	})
})

// java returns a command that runs a Kafka class, tuned for a quick start and a small heap over peak speed.
func java(t testing.TB, class string, args ...string) *exec.Cmd {
	return exec.Command("java", append([]string{
		"-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true",
		"-cp", filepath.Join(apacheJars(t), "*"), class,
	}, args...)...)
}
