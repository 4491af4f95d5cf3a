package harness

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ory/dockertest/v3"
	"github.com/ory/dockertest/v3/docker"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	redpandaImage = "redpandadata/redpanda"
	redpandaTag   = "v25.1.9"
	// containerSeconds bounds the life of a container whose test process crashed.
	containerSeconds = 3600
	noBroker         = "no real Kafka broker (set KAFKA_BROKERS, start Docker, or install Java 17+ and Maven)"
)

// RealKafka returns the real broker that the whole test process shares, so name topics and groups with UniqueName.
// It is KAFKA_BROKERS if that is set; else Redpanda in a container if a Docker engine answers; else Apache Kafka.
// TEST_BROKER=apache leaves Docker alone.
var RealKafka = shared("a real Kafka broker", func(t testing.TB) Broker {
	broker, kind := chooseBroker(t)
	require.NoError(t, broker.ping(), "%s: %s", noBroker, kind)
	fmt.Printf("Kafka broker: %s at %s\n", kind, broker.Seeds())
	return broker
})

func chooseBroker(t testing.TB) (broker Broker, kind string) {
	if seeds := os.Getenv("KAFKA_BROKERS"); seeds != "" {
		return Broker{Addrs: strings.Split(seeds, ",")}, "KAFKA_BROKERS"
	}
	if os.Getenv("TEST_BROKER") != "apache" {
		if pool, err := dockertest.NewPool(""); err == nil && answers(pool) {
			return startRedpanda(t, pool), "Redpanda " + redpandaTag + " in Docker"
		}
	}
	apache := launchApache(t, sharedDir(t), ApacheConfig{})
	onExit(apache.Kill)
	return apache.Broker, "Apache Kafka " + apacheVersion()
}

func answers(pool *dockertest.Pool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return pool.Client.PingWithContext(ctx) == nil
}

func startRedpanda(t testing.TB, pool *dockertest.Pool) Broker {
	port := FreePort(t)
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
	require.NoError(t, err, "%s: Redpanda in Docker", noBroker)
	onExit(func() { _ = pool.Purge(container) })
	require.NoError(t, container.Expire(containerSeconds))
	broker := Broker{Addrs: []string{loopback(port)}}
	EventuallyNoError(t, broker.ping)
	return broker
}

func (b Broker) ping() error {
	client, err := kgo.NewClient(b.options()...)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	return client.Ping(ctx)
}
