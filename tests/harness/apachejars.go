package harness

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

//go:embed apache-kafka.pom.xml
var apachePOM []byte

func apacheVersion() string {
	return string(regexp.MustCompile(`kafka_[\d.]+</artifactId>\s*<version>([^<]+)`).FindSubmatch(apachePOM)[1])
}

// apacheJars returns the directory of the broker's jars in the user's cache, having Maven fill it the first time.
var apacheJars = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache = filepath.Join(cache, "snconnect")
	jars := filepath.Join(cache, fmt.Sprintf("kafka-%s-%.4x", apacheVersion(), sha256.Sum256(apachePOM)))
	if _, err := os.Stat(jars); err == nil {
		return jars, nil
	}
	if err := os.MkdirAll(cache, 0o750); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, "resolving-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), apachePOM, 0o600); err != nil {
		return "", err
	}
	resolved := filepath.Join(work, "jars")
	maven := exec.Command("mvn", "--batch-mode", "--quiet", copyDependencies, "-DoutputDirectory="+resolved)
	maven.Dir = work
	if out, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("resolving Apache Kafka's jars with Maven: %w\n%s", err, out)
	}
	// The rename keeps a half-filled directory out of the cache. It fails when another test process came first.
	if err := os.Rename(resolved, jars); err != nil && !os.IsExist(err) {
		return "", err
	}
	return jars, nil
})

// java returns a command that runs a Kafka class, tuned for a quick start and a small heap over peak speed.
func java(class string, args ...string) (*exec.Cmd, error) {
	jars, err := apacheJars()
	if err != nil {
		return nil, err
	}
	return exec.Command("java", append([]string{
		"-Xms128m", "-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djava.net.preferIPv4Stack=true",
		"-cp", filepath.Join(jars, "*"), class,
	}, args...)...), nil
}
