// Package hermesdemo copies one topic both ways between a fake Hermes and an embedded Kafka broker, through a failover,
// with a replication file, and checks the result.
package hermesdemo

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/command/demo/shipped"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/topics"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

const (
	topic       = "events"
	hermesTopic = fakehermes.Prefix + topic
	partitions  = 4
	// perRound is how many records each side writes before the failover, and again after it.
	perRound  = 5000
	timeLimit = 25 * time.Second
)

type demo struct {
	out    io.Writer
	hermes *fakehermes.Hermes
	kafka  *kfake.Cluster

	onKafka  []*kgo.Record
	onHermes [2][]*kgo.Record
	repeats  int
}

// Run tells its story on out, and returns an error unless every record arrived unchanged.
func Run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	dir, err := os.MkdirTemp("", "snconnect-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	d := &demo{out: out}
	if d.hermes, err = fakehermes.Start(fakehermes.Options{}); err != nil {
		return err
	}
	defer d.hermes.Close()
	if d.kafka, err = kfake.NewCluster(kfake.NumBrokers(1)); err != nil {
		return err
	}
	defer d.kafka.Close()
	if err := d.hermes.CreateTopic(topic, partitions); err != nil {
		return err
	}
	if err := d.kafka.CreateTopic(topic, partitions, map[string]string{"max.message.bytes": "2200000"}); err != nil {
		return err
	}
	env, err := d.hermes.Env(dir)
	if err != nil {
		return err
	}
	env["KAFKA_BROKERS"] = d.kafka.ListenAddrs()[0]
	d.say("Started a fake Hermes (two clusters behind mutual TLS) and an embedded Kafka broker.")

	file, err := loadReplications(env)
	if err != nil {
		return err
	}
	set, err := startReplications(file)
	if err != nil {
		return err
	}
	defer set.Stop()
	d.say("Running two replications from one file, as `snconnect replicate` does:")
	for _, r := range file.Replications() {
		d.say("  %s", r.Name())
	}
	return d.play(ctx)
}

func (d *demo) play(ctx context.Context) error {
	d.say("Both copy the same topic: %s on Hermes, %s on Kafka.\n", hermesTopic, topic)
	if err := d.round(ctx, 1); err != nil {
		return err
	}
	d.hermes.FailOver()
	d.say("\nHermes fails over: its producer ports now lead to cluster 2.\n")
	if err := d.round(ctx, 2); err != nil {
		return err
	}
	if refusals := d.hermes.Refusals(); len(refusals) > 0 {
		return fmt.Errorf("the fake Hermes had to refuse a request: %s", refusals[0])
	}
	d.say("\nOK: %d records each way arrived byte for byte and in order; %d were repeated and none looped.", len(d.onKafka), d.repeats)
	d.say("They include null and binary keys, repeated headers, empty values, tombstones and a 1.9 MB message.")
	d.say("To try a file of your own: snconnect fake --kafka 127.0.0.1:9092 --hermes DIR")
	return nil
}

// round writes on both sides, with near as the cluster that takes Hermes' writes, and waits for the copies.
func (d *demo) round(ctx context.Context, near int) error {
	written := len(d.onKafka)
	// The series starts anew at each million, so both sides get its large record.
	fromHermes := fakehermes.Samples(written, written+perRound, partitions)
	fromKafka := fakehermes.Samples(1_000_000+written, 1_000_000+written+perRound, partitions)
	d.onHermes[near-1], d.onKafka = fromHermes, append(d.onKafka, fromKafka...)
	if err := fakehermes.Write(ctx, d.hermes.Cluster(near).ListenAddrs(), hermesTopic, fromHermes); err != nil {
		return err
	}
	if err := fakehermes.Write(ctx, d.kafka.ListenAddrs(), topic, fromKafka); err != nil {
		return err
	}
	d.say("The instance wrote %d records to Hermes cluster %d, and an application wrote %d to Kafka.", perRound, near, perRound)

	if err := shipped.Await(ctx, func() error { return d.check(ctx) }); err != nil {
		return fmt.Errorf("the copy did not complete: %w", err)
	}
	d.say("  Hermes cluster %d -> Kafka: all there", near)
	d.say("  Kafka -> Hermes cluster %d: all there", near)
	return nil
}

func (d *demo) check(ctx context.Context) error {
	kafkaLog, err := topics.ReadAll(ctx, topic, kgo.SeedBrokers(d.kafka.ListenAddrs()...))
	if err != nil {
		return err
	}
	var hermesLog []*kgo.Record
	for n := 1; n <= 2; n++ {
		records, err := topics.ReadAll(ctx, hermesTopic, kgo.SeedBrokers(d.hermes.Cluster(n).ListenAddrs()...))
		if err != nil {
			return err
		}
		hermesLog = append(hermesLog, records...)
	}
	inbound, err := fakehermes.Compare(d.onHermes[:], kafkaLog, kafkaio.LoopHeader)
	if err != nil {
		return fmt.Errorf("from Hermes to Kafka: %w", err)
	}
	outbound, err := fakehermes.Compare([][]*kgo.Record{d.onKafka}, hermesLog, kafkaio.LoopHeader)
	if err != nil {
		return fmt.Errorf("from Kafka to Hermes: %w", err)
	}
	d.repeats = inbound + outbound
	own := len(d.onKafka) + len(slices.Concat(d.onHermes[:]...))
	if looped := len(kafkaLog) + len(hermesLog) - 2*own - d.repeats; looped > 0 {
		return fmt.Errorf("%d records came back to where they were written", looped)
	}
	return nil
}

func (d *demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.out, format+"\n", args...) }
