package fake

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/urfave/cli/v2"
)

func run(ctx context.Context, out io.Writer, args string) error {
	app := &cli.App{Commands: []*cli.Command{Command()}, Writer: out}
	return app.RunContext(ctx, strings.Fields("snconnect fake "+args))
}

// start runs the command until the test ends, and returns the variables that it printed.
func start(t *testing.T, args string) map[string]string {
	output, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- run(t.Context(), out, args)
		out.Close()
	}()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	printed := map[string]string{}
	for lines := bufio.NewScanner(output); lines.Scan() && !strings.HasPrefix(lines.Text(), "# Ready"); {
		name, value, _ := strings.Cut(lines.Text(), "=")
		printed[name] = value
	}
	return printed
}

func TestThePrintedLoginReadsTheSeededTables(t *testing.T) {
	printed := start(t, "--listen :0 --rows 250 --churn 0 --password other --heavy-tables 2")
	require.Contains(t, printed["SERVICENOW_URL"], "http://127.0.0.1:")
	assert.Equal(t, "other", printed["SERVICENOW_PASSWORD"])
	for table, rows := range map[string]string{"incident": "250", "change_request": "25", "cmdb_ci": "25", "cmdb_rel_ci": "12", "u_heavy_2": "25"} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, printed["SERVICENOW_URL"]+"/api/now/table/"+table, nil)
		require.NoError(t, err)
		req.SetBasicAuth(printed["SERVICENOW_USERNAME"], printed["SERVICENOW_PASSWORD"])
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		resp.Body.Close()
		assert.Equal(t, rows, resp.Header.Get("X-Total-Count"), table)
	}
}

func TestChurnLeavesAHistoryOfFields(t *testing.T) {
	printed := start(t, "--listen :0 --rows 10 --churn 100")
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, printed["SERVICENOW_URL"]+"/api/now/table/sys_audit", nil)
	require.NoError(t, err)
	req.SetBasicAuth(printed["SERVICENOW_USERNAME"], printed["SERVICENOW_PASSWORD"])
	assert.Eventually(t, func() bool {
		resp, err := http.DefaultClient.Do(req)
		return err == nil && resp.Body.Close() == nil && resp.Header.Get("X-Total-Count") != "0"
	}, time.Minute, 20*time.Millisecond)
}

func TestTheBrokerCreatesTopicsAndTakesLargeRecords(t *testing.T) {
	printed := start(t, "--listen 127.0.0.1:0 --kafka 127.0.0.1:0 --rows 0")
	require.NotEmpty(t, printed["KAFKA_BROKERS"])
	client, err := kgo.NewClient(kgo.SeedBrokers(printed["KAFKA_BROKERS"]), kgo.AllowAutoTopicCreation(),
		kgo.ProducerBatchMaxBytes(8<<20), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "new", Value: make([]byte, 3<<20)}).FirstErr())
}

func TestEachBrokerHasAClusterIDOfItsOwn(t *testing.T) {
	var ids []string
	for range 2 {
		client, err := kgo.NewClient(kgo.SeedBrokers(start(t, "--listen 127.0.0.1:0 --kafka 127.0.0.1:0 --rows 0")["KAFKA_BROKERS"]))
		require.NoError(t, err)
		t.Cleanup(client.Close)
		metadata, err := kadm.NewClient(client).BrokerMetadata(t.Context())
		require.NoError(t, err)
		ids = append(ids, metadata.Cluster)
	}
	assert.NotEqual(t, ids[0], ids[1], "the loop guard would take two local clusters for one")
}

func TestBadFlagsAreNamed(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer busy.Close()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for args, want := range map[string]string{
		"--rows -1":                        "--rows must be from 0 to 10000000",
		"--hidden-share 90":                "--hidden-share must be from 0 to 1",
		"--heavy-tables -1":                "--heavy-tables must be from 0 to 100",
		"--churn NaN":                      "--churn must be",
		"--latency-value -1s":              "cannot be negative",
		"--password=":                      "cannot be empty",
		"--hermes " + t.TempDir():          "add --kafka",
		"--kafka :0 --hermes=":             "--hermes is empty",
		"8080":                             "unexpected argument",
		"--listen 8080":                    "write HOST:PORT",
		"--listen http://localhost":        "write HOST:PORT",
		"--listen " + busy.Addr().String(): "give --listen another address",
		"--kafka " + busy.Addr().String():  "give --kafka another address",
		"--kafka 0.0.0.0:no-such-port":     "give one that they can reach",
	} {
		assert.ErrorContains(t, run(stopped, io.Discard, "--listen 127.0.0.1:0 "+args), want)
	}
}
