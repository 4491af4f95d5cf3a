package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/command/demo/shipped"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

const (
	outboundFile  = "servicenow-to-kafka.yaml"
	outboundTopic = "servicenow." + table

	seededRows       = 2000
	changesPerSecond = 50
	changesWhileDown = 100
)

var (
	outboundSettings = map[string]string{"SERVICENOW_DELETES": "tombstone", "SERVICENOW_POLL_INTERVAL": "1s"}
	churn            = fake.Churn{Table: table, PerSecond: changesPerSecond, InsertShare: 0.25, DeleteShare: 0.15}
	operations       = []string{"read", "insert", "update", "delete"}
)

// tableToKafka copies a changing table into a topic, across a restart.
func (s *stage) tableToKafka(ctx context.Context) error {
	s.say("\nServiceNow to Kafka, with config/%s", outboundFile)
	s.instance.Seed(table, fake.Seeding{Rows: seededRows})
	copied, err := s.newTopic(outboundTopic)
	if err != nil {
		return err
	}
	defer copied.close()
	if err := s.firstRun(ctx, copied); err != nil {
		return err
	}
	for range changesWhileDown {
		s.instance.ChurnOnce(churn)
	}
	s.step("Stopped the pipeline, and made %d more changes while it was down.", changesWhileDown)

	stop, err := s.start(outboundFile, outboundSettings)
	if err != nil {
		return err
	}
	defer stop() //nolint:errcheck // The result has been checked by then.
	s.step("Started it again. It goes on from its checkpoint.")
	rows := s.instance.VisibleRows(table)
	if err := shipped.Await(ctx, func() error { return compare(rows, copied.records()) }); err != nil {
		return err
	}
	records := copied.records()
	s.step("Caught up: %s; %d repeated.", tally(records), countRepeats(records))
	s.say("OK: the last record of each key equals its row, field by field, for all %d rows, and every deleted row is gone.", len(rows))
	return nil
}

// firstRun lasts until the backfill and a change of every kind have arrived.
func (s *stage) firstRun(ctx context.Context, copied *topic) error {
	stop, err := s.start(outboundFile, outboundSettings)
	if err != nil {
		return err
	}
	defer s.instance.StartChurn(churn)()
	s.step("Copying %d incidents to the topic %s, while %d change each second.", seededRows, outboundTopic, changesPerSecond)
	for _, operation := range operations {
		err := shipped.Await(ctx, func() error {
			records := copied.records()
			at := slices.IndexFunc(records, func(r *kgo.Record) bool { return header(r, meta.Operation) == operation })
			if at < 0 {
				return fmt.Errorf("no record with the operation %s reached the topic", operation)
			}
			s.detail("%-6s  %s  %s", operation, records[at].Key, excerpt(records[at].Value))
			return nil
		})
		if err != nil {
			_ = stop() // the first failure says more
			return err
		}
	}
	s.step("So far: %s.", tally(copied.records()))
	return stop()
}

func tally(records []*kgo.Record) string {
	counts := map[string]int{}
	for _, record := range records {
		counts[header(record, meta.Operation)]++
	}
	return fmt.Sprintf("%d backfilled, %d inserted, %d updated, %d deleted", counts["read"], counts["insert"], counts["update"], counts["delete"])
}

// excerpt shows a few of a row's fields.
func excerpt(value []byte) string {
	if value == nil {
		return "(tombstone)"
	}
	var row map[string]string
	if err := json.Unmarshal(value, &row); err != nil {
		return string(value)
	}
	return fmt.Sprintf(`{"number":%q,"state":%q,"short_description":%q, ...}`, row["number"], row["state"], row["short_description"])
}
