package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	firstAlerts = 25
	// refusedAlerts is the default outage_threshold: that many refusals in a row hold the stream.
	refusedAlerts  = 3
	refusedUrgency = "1"
	alertInterval  = 2 * time.Second
)

// startAlerts starts the ready-made writer, and feeds it.
func (s *stage) startAlerts(ctx context.Context) (stop func() error, err error) {
	s.instance.SetAccess(table, func(access *fake.Access) {
		access.WriteACL = func(write fake.Attempt) bool { return write.Row["urgency"] != refusedUrgency }
	})
	for _, name := range []string{inboundTopic, successTopic, deadLetterTopic} {
		if err := s.kafka.CreateTopic(name, 1, nil); err != nil {
			return nil, err
		}
	}
	// One client writes the alerts, and reads the writer's reports on them.
	client, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.ListenAddrs()...),
		kgo.DefaultProduceTopic(inboundTopic), kgo.ConsumeTopics(successTopic, deadLetterTopic))
	if err != nil {
		return nil, err
	}
	stopWriter, err := s.start(inboundFile, map[string]string{"KAFKA_TOPIC": inboundTopic})
	if err != nil {
		client.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	fed := make(chan error, 1)
	go func() { fed <- feedAlerts(ctx, client) }()
	return func() error {
		cancel()
		defer client.Close()
		if err := <-fed; !errors.Is(err, context.Canceled) {
			return errors.Join(err, stopWriter())
		}
		return stopWriter()
	}, nil
}

// feedAlerts sends some good alerts, then refused ones, and once somebody has rejected those, good ones for ever.
func feedAlerts(ctx context.Context, client *kgo.Client) error {
	err := sendAlerts(ctx, client, firstAlerts, "2")
	if err == nil {
		err = sendAlerts(ctx, client, refusedAlerts, refusedUrgency)
	}
	for err == nil {
		err = errors.Join(sendAlerts(ctx, client, 1, "2"), wait.Sleep(ctx, alertInterval))
	}
	return err
}

// sendAlerts returns when each has been reported on. A good alert written beside refused ones would end their hold.
func sendAlerts(ctx context.Context, client *kgo.Client, n int, urgency string) error {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = kgo.KeyStringRecord(fmt.Sprint("host-", i),
			fmt.Sprintf(`{"short_description":"Disk is nearly full on host-%d","urgency":%q}`, i, urgency))
	}
	if err := client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	for reports := 0; reports < n; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		reports += fetches.NumRecords()
	}
	return nil
}
