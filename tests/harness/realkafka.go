package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
	"github.com/stretchr/testify/require"
)

const (
	redpandaImage = "redpandadata/redpanda"
	redpandaTag   = "v25.1.9"
	// containerSeconds bounds the life of a container whose test process crashed.
	containerSeconds = 3600
)

var errNoDocker = errors.New("no Docker engine answers")

// RealKafka returns the real broker that the whole test process shares, so name topics and groups with UniqueName.
// It is KAFKA_BROKERS if that is set; else Redpanda in a container if a Docker engine answers; else Apache Kafka.
// TEST_BROKER=apache leaves Docker alone.
func RealKafka(t testing.TB) Broker {
	t.Helper()
	broker, err := sharedBroker()
	require.NoError(t, err)
	return broker
}

var sharedBroker = sync.OnceValues(func() (Broker, error) {
	broker, kind, err := chooseBroker()
	if err != nil {
		return Broker{}, fmt.Errorf("no real Kafka broker (set KAFKA_BROKERS, start Docker, or install Java 17+ and Maven): %s: %w", kind, err)
	}
	fmt.Printf("Kafka broker: %s at %s\n", kind, broker.Seeds())
	return broker, nil
})

func chooseBroker() (broker Broker, kind string, err error) {
	if seeds := os.Getenv("KAFKA_BROKERS"); seeds != "" {
		broker = Broker{Addrs: strings.Split(seeds, ",")}
		return broker, "KAFKA_BROKERS", broker.ping()
	}
	if os.Getenv("TEST_BROKER") != "apache" {
		if broker, err = startRedpanda(); !errors.Is(err, errNoDocker) {
			return broker, "Redpanda " + redpandaTag + " in Docker", err
		}
	}
	kind = "Apache Kafka " + apacheVersion()
	dir, err := sharedDir()
	if err != nil {
		return Broker{}, kind, err
	}
	apache, err := launchApache(dir, ApacheConfig{})
	if err != nil {
		return Broker{}, kind, err
	}
	onExit(apache.Kill)
	return apache.Broker, kind, nil
}

func startRedpanda() (Broker, error) {
	pool, err := dockertest.NewPool("")
	if err != nil {
		return Broker{}, errNoDocker
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if pool.Client.PingWithContext(ctx) != nil {
		return Broker{}, errNoDocker
	}
	port, err := freePort()
	if err != nil {
		return Broker{}, err
	}
	container, err := pool.RunWithOptions(&dockertest.RunOptions{
		Repository:   redpandaImage,
		Tag:          redpandaTag,
		ExposedPorts: []string{"9092/tcp"},
		PortBindings: map[docker.Port][]docker.PortBinding{"9092/tcp": {{HostIP: "127.0.0.1", HostPort: strconv.Itoa(port)}}},
		Cmd: []string{
			"redpanda", "start", "--mode=dev-container", "--smp=1",
			"--kafka-addr=0.0.0.0:9092", "--advertise-kafka-addr=" + loopback(port),
		},
	}, func(host *docker.HostConfig) { host.AutoRemove, host.PublishAllPorts = true, false })
	if err != nil {
		return Broker{}, err
	}
	onExit(func() { _ = pool.Purge(container) })
	if err := container.Expire(containerSeconds); err != nil {
		return Broker{}, err
	}
	broker := Broker{Addrs: []string{loopback(port)}}
	poll(func() bool { err = broker.ping(); return err == nil })
	return broker, err
}

func (b Broker) ping() error {
	client, err := b.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return client.Ping(ctx)
}
