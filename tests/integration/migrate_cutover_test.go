//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const cutoverRows = 300

// cutover is a table under churn whose topic passes from an old connector to its migrated pipeline.
type cutover struct {
	*testing.T
	instance *fake.Instance
	broker   harness.Broker
	topic    string
	// quiet is a row from long before the cutover that the churn leaves alone.
	quiet     string
	stopChurn func()
	pipeline  string
	env       harness.Env
	reader    *harness.Process
}

// cutoverRepeat calls step until the returned function, which waits for the last call to end, is called.
func cutoverRepeat(t *testing.T, every time.Duration, step func(n int)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for n, tick := 0, time.Tick(every); ctx.Err() == nil; n++ {
			step(n)
			<-tick
		}
	}()
	stop = func() { cancel(); <-ended }
	t.Cleanup(stop)
	return stop
}

func startCutover(t *testing.T, withholdOne bool) *cutover {
	t.Parallel()
	c := &cutover{T: t, instance: fake.New(fake.Options{}), broker: harness.RealKafka(t)}
	c.topic = c.broker.NewTopic(t, 3)
	server := c.instance.Serve()
	t.Cleanup(server.Close)
	ids := c.instance.Seed("incident", fake.Seeding{Rows: cutoverRows})
	c.quiet, ids = ids[0], ids[1:cutoverRows/2]
	c.stopChurn = cutoverRepeat(t, 50*time.Millisecond, func(n int) {
		if n%5 == 0 {
			c.instance.Insert("incident", nil)
		}
		c.instance.Update("incident", ids[n%len(ids)], fake.Row{"short_description": "change " + strconv.Itoa(n)})
	})

	lastPoll := c.runOldConnector(withholdOne)
	rows := c.instance.Count("incident")
	harness.Eventually(t, "rows that neither reader has seen", func() bool { return c.instance.Count("incident") > rows+2 })

	config := harness.WriteFile(t, "connector.json", fmt.Sprintf(`{"name": "incidents", "config": {
		"connector.class": "io.confluent.connect.servicenow.ServiceNowSourceConnector",
		"servicenow.url": %q, "servicenow.user": %q, "servicenow.password": %q,
		"servicenow.table": "incident", "servicenow.since": "2020-01-01", "kafka.topic": %q, "poll.interval.s": "1",
		"key.converter": "org.apache.kafka.connect.storage.StringConverter",
		"value.converter": "org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable": "false"
	}}`, server.URL, fake.Username, fake.Password, c.topic))
	start := lastPoll.Add(-time.Second).Format(time.RFC3339)
	migrated := harness.MustRun(t, harness.Command{Args: []string{"migrate", config, "--start-from", start}})
	// A repair would ask whatever listens at the default address whether it is the reader.
	c.pipeline = harness.WriteFile(t, "pipeline.yaml", migrated+"\nhttp: {address: '"+harness.FreeAddr(t)+"'}\n")
	c.env = harness.Env{
		"SERVICENOW_PASSWORD": fake.Password, "KAFKA_BROKERS": c.broker.Seeds(), "CHECKPOINT_PATH": filepath.Join(t.TempDir(), "checkpoints.db"),
	}
	c.reader = harness.StartPipelineFile(t, c.pipeline, c.env)
	c.waitForTheReader()
	return c
}

// runOldConnector stands in for a Connect source: flat JSON keyed by sys_id, without headers. It stops once it has
// sent some of the churn, and returns when its last poll began.
func (c *cutover) runOldConnector(withholdOne bool) (lastPoll time.Time) {
	producer := c.broker.Client(c.T, kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	sent, total := map[string]string{}, 0
	harness.Eventually(c.T, "the old connector to follow the churn", func() bool {
		lastPoll = c.instance.Now()
		var records []*kgo.Record
		for _, row := range c.instance.VisibleRows("incident") {
			value, err := json.Marshal(row)
			require.NoError(c, err)
			if id := row["sys_id"]; sent[id] != string(value) && (!withholdOne || id != c.quiet) {
				sent[id], records = string(value), append(records, &kgo.Record{Topic: c.topic, Key: []byte(id), Value: value})
			}
		}
		require.NoError(c, producer.ProduceSync(c.Context(), records...).FirstErr())
		total += len(records)
		return total > cutoverRows+40
	})
	return lastPoll
}

func (c *cutover) waitForTheReader() {
	marker := c.instance.Insert("incident", nil)
	c.reader.WaitUntil("a new row to reach the topic", func() bool { return harness.LatestByKey(c.broker.ReadAll(c.T, c.topic))[marker] != "" })
}

type cutoverEvidence struct {
	Tables []struct {
		Counts         struct{ Rows, Missing, Stale int }
		Missing        []string
		InstanceSHA256 string `json:"instance_sha256"`
	}
}

// verify covers the old connector's rows too, and requires the exit code.
func (c *cutover) verify(code int, flags ...string) (output string, evidence cutoverEvidence) {
	file := filepath.Join(c.TempDir(), "evidence.json")
	args := slices.Concat([]string{"verify", "--since", "beginning", "--evidence", file}, flags, []string{c.pipeline})
	result := harness.Run(c.T, harness.Command{Args: args, Env: c.env})
	require.Equal(c, code, result.Code, result.Output)
	data, err := os.ReadFile(file)
	require.NoError(c, err)
	require.NoError(c, json.Unmarshal(data, &evidence))
	require.Len(c, evidence.Tables, 1)
	return result.Output, evidence
}

func TestACutoverUnderChurnLosesNothing(t *testing.T) {
	c := startCutover(t, false)
	_, evidence := c.verify(0, "--wait", "20s")
	assert.Greater(t, evidence.Tables[0].Counts.Rows, cutoverRows)
	assert.Len(t, evidence.Tables[0].InstanceSHA256, 64)

	// The same again without verify's word for it.
	c.stopChurn()
	harness.EventuallyNoError(t, func() error {
		latest := harness.LatestByKey(c.broker.ReadAll(t, c.topic))
		for _, row := range c.instance.VisibleRows("incident") {
			var copied fake.Row
			if err := json.Unmarshal([]byte(latest[row["sys_id"]]), &copied); err != nil || copied["sys_mod_count"] != row["sys_mod_count"] {
				return fmt.Errorf("row %s is at version %s on the instance and %q on the topic", row["sys_id"], row["sys_mod_count"], copied["sys_mod_count"])
			}
		}
		return nil
	})
	partitions, quietCopies := map[string]int32{}, 0
	for _, record := range c.broker.ReadAll(t, c.topic) {
		if earlier, seen := partitions[string(record.Key)]; seen {
			require.Equal(t, earlier, record.Partition, "a key changed its partition")
		}
		if partitions[string(record.Key)] = record.Partition; string(record.Key) == c.quiet {
			quietCopies++
		}
	}
	assert.Equal(t, 1, quietCopies, "a row from before the cutover was sent again")
}

func TestARecordWithheldBeforeTheCutoverIsNamedAndRepaired(t *testing.T) {
	c := startCutover(t, true)
	c.stopChurn()
	c.waitForTheReader()
	output, evidence := c.verify(1)
	assert.Contains(t, output, c.quiet)
	assert.Equal(t, []string{c.quiet}, evidence.Tables[0].Missing)

	require.Zero(t, c.reader.Terminate())
	c.verify(0, "--repair", "--yes")
	_, evidence = c.verify(0)
	assert.Zero(t, evidence.Tables[0].Counts.Missing+evidence.Tables[0].Counts.Stale)
	assert.Contains(t, harness.LatestByKey(c.broker.ReadAll(t, c.topic)), c.quiet)
}
