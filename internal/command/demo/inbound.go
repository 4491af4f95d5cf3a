package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/command/demo/shipped"
	"github.com/snconnect/snconnect/internal/fake"
)

const (
	inboundFile     = "kafka-to-servicenow.yaml"
	inboundTopic    = "alerts"
	deadLetterTopic = "servicenow.write_dead_letter"
	successTopic    = "servicenow.write_success"

	alertCount     = 100
	alertPrefix    = "alert-"
	loseEvery      = 10
	misspeltField  = "urgancy"
	misspeltRecord = `{"correlation_id":"` + alertPrefix + `misspelt","` + misspeltField + `":"1"}`
)

// quickLosses leave out the answers that only a timeout ends.
var quickLosses = []fake.FaultKind{fake.Reset, fake.BadGateway, fake.CutJSON, fake.ServerError}

// kafkaToTable turns records into incidents, through lost answers and past a bad record.
func (s *stage) kafkaToTable(ctx context.Context) error {
	s.say("\nKafka to ServiceNow, with config/%s", inboundFile)
	topics := map[string]*topic{}
	for _, name := range []string{inboundTopic, successTopic, deadLetterTopic} {
		t, err := s.newTopic(name)
		if err != nil {
			return err
		}
		defer t.close()
		topics[name] = t
	}
	if err := topics[inboundTopic].client.ProduceSync(ctx, alerts()...).FirstErr(); err != nil {
		return err
	}
	s.step("Wrote %d alerts to the topic %s, and among them one record with a misspelt field.", alertCount, inboundTopic)
	lost := s.loseAnswers()
	stop, err := s.start(inboundFile, map[string]string{"KAFKA_TOPIC": inboundTopic})
	if err != nil {
		return err
	}
	defer stop() //nolint:errcheck // The result has been checked by then.
	s.step("Creating incidents. The instance commits one write in %d and then loses its answer.", loseEvery)

	err = shipped.Await(ctx, func() error {
		if reports := len(topics[successTopic].records()) + len(topics[deadLetterTopic].records()); reports <= alertCount {
			return fmt.Errorf("%d of %d records have been reported on", reports, alertCount+1)
		}
		return nil
	})
	if err != nil {
		return err
	}
	reason, err := checkDeadLetters(topics[deadLetterTopic].records())
	if err != nil {
		return err
	}
	s.step("All reported on; %d answers were lost. In %s:", lost.Load(), deadLetterTopic)
	s.detail("%s", reason)
	if err := checkCreatedOnce(s.instance.Rows(table), alertCount); err != nil {
		return err
	}
	s.say("OK: each of the %d alerts became exactly one incident, and only the bad record was dead-lettered.", alertCount)
	return nil
}

func alerts() (records []*kgo.Record) {
	for i := range alertCount {
		if i == alertCount/2 {
			records = append(records, kgo.StringRecord(misspeltRecord))
		}
		host := fmt.Sprintf("host-%d", i)
		records = append(records, kgo.KeyStringRecord(host,
			fmt.Sprintf(`{"correlation_id":"%s%d","short_description":"Disk is nearly full on %s","urgency":"2"}`, alertPrefix, i, host)))
	}
	return records
}

func (s *stage) loseAnswers() (lost *atomic.Int64) {
	var writes atomic.Int64
	lost = new(atomic.Int64)
	s.instance.SetFaults(fake.When(fake.Request.IsWrite, func(fake.Request) fake.Fault {
		if writes.Add(1)%loseEvery != 0 {
			return fake.Fault{}
		}
		return fake.Fault{Kind: quickLosses[int(lost.Add(1))%len(quickLosses)], AfterCommit: true}
	}))
	return lost
}

// checkDeadLetters returns the reason given for the one record that should be there.
func checkDeadLetters(letters []*kgo.Record) (reason string, err error) {
	if len(letters) != 1 {
		return "", fmt.Errorf("%d records were dead-lettered instead of 1", len(letters))
	}
	var report struct {
		Error    string
		Original struct{ Body string }
	}
	if json.Unmarshal(letters[0].Value, &report) != nil || report.Original.Body != misspeltRecord {
		return "", fmt.Errorf("the dead letter does not hold the bad record: %s", letters[0].Value)
	}
	return report.Error, nil
}
