package demo

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/snconnect/snconnect/internal/command/demo/shipped"
	"github.com/snconnect/snconnect/internal/fake"
)

const (
	table     = "incident"
	timeLimit = 25 * time.Second
)

// stage is the fake instance and the broker that the pipelines run against.
type stage struct {
	out      io.Writer
	started  time.Time
	instance *fake.Instance
	kafka    *kfake.Cluster
	env      map[string]string
}

func runTables(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	return onStage(out, func(s *stage) error {
		if err := s.tableToKafka(ctx); err != nil {
			return err
		}
		if err := s.kafkaToTable(ctx); err != nil {
			return err
		}
		s.say("\nThe demo passed. `snconnect fake --kafka 127.0.0.1:9092` serves the same fakes for a pipeline of your own.")
		return nil
	})
}

// onStage starts the fakes for play, and removes all trace of them afterwards.
func onStage(out io.Writer, play func(*stage) error) error {
	dir, err := os.MkdirTemp("", "snconnect-demo-")
	if err != nil {
		return fmt.Errorf("cannot make a directory for the checkpoint (set TMPDIR to a writable one): %w", err)
	}
	defer os.RemoveAll(dir)

	s := &stage{out: out, started: time.Now(), instance: fake.New(fake.Options{CountersOnly: true})}
	server := s.instance.Serve()
	defer server.Close()
	if s.kafka, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.DefaultNumPartitions(3)); err != nil {
		return err
	}
	defer s.kafka.Close()
	s.env = map[string]string{
		"SERVICENOW_URL":      server.URL,
		"SERVICENOW_USERNAME": fake.Username,
		"SERVICENOW_PASSWORD": fake.Password,
		"KAFKA_BROKERS":       s.kafka.ListenAddrs()[0],
		"CHECKPOINT_PATH":     filepath.Join(dir, "checkpoints.db"),
	}
	s.say("A fake ServiceNow instance is at %s, and an embedded Kafka broker at %s.", server.URL, s.env["KAFKA_BROKERS"])
	return play(s)
}

// start runs a ready-made pipeline with some settings besides the stage's addresses.
func (s *stage) start(file string, settings map[string]string) (stop func() error, err error) {
	env := maps.Clone(s.env)
	maps.Copy(env, settings)
	return shipped.Start(file, env)
}

func (s *stage) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // the exit code tells the result even if nobody reads this
}

func (s *stage) step(format string, args ...any) {
	s.say("%5.1fs  %s", time.Since(s.started).Seconds(), fmt.Sprintf(format, args...))
}

func (s *stage) detail(format string, args ...any) {
	s.say("          %s", fmt.Sprintf(format, args...))
}
