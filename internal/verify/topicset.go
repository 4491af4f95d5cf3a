package verify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	sampleRows = 50
	// inventedID stands in events that only show where the pipeline sends a table's rows and deletes.
	inventedID = "5c0ffee05c0ffee05c0ffee05c0ffee0"
)

// topicSet is the topics that the pipeline has turned out to write.
type topicSet struct {
	all []*topic
	// dump, if there is one, stands for every topic.
	dump       *topic
	dumpSHA256 string

	names           idTexts
	comparesContent bool
	progress        Progress
	// onRow is that of each topic.
	onRow func(id string, held *record)
}

func (s *topicSet) loadDump(path string) error {
	from := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	s.dump = newTopic("the dump", s.names)
	s.all = []*topic{s.dump}
	hash := sha256.New()
	err := readDump(io.TeeReader(from, hash), s.dump)
	s.dumpSHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return err
}

// of returns the topic that a record goes to, and adds it if it is new.
func (s *topicSet) of(d pipeline.Delivery) *topic {
	for _, t := range s.all {
		if t.receives(d) {
			return t
		}
	}
	t := newTopic(d.Record.Topic, s.names)
	t.reader, t.comparesContent = &kafkaReader{name: t.name, cluster: d.Sink.Cluster}, s.comparesContent
	t.onRow = s.onRow
	s.all = append(s.all, t)
	return t
}

// holding returns the topics that a table's rows go to.
func (s *topicSet) holding(t *comparedTable) []*topic {
	return slices.DeleteFunc(slices.Clone(s.all), func(to *topic) bool { return !slices.Contains(to.tables, t) })
}

// dropUnselected forgets the topics that no selected table goes to.
func (s *topicSet) dropUnselected() {
	s.all = slices.DeleteFunc(s.all, func(to *topic) bool { return len(selected(to.tables)) == 0 })
}

// catchUp reads every topic on to its present end.
func (s *topicSet) catchUp(ctx context.Context) error {
	return s.read(ctx, func(t *topic) bool { return !t.isDump() })
}

// readNew reads the topics that have not been read yet.
func (s *topicSet) readNew(ctx context.Context) error {
	return s.read(ctx, func(t *topic) bool { return t.reader.next == nil })
}

func (s *topicSet) read(ctx context.Context, wanted func(*topic) bool) error {
	for _, t := range s.all {
		if !wanted(t) {
			continue
		}
		if err := t.reader.readToEnd(ctx, s.progress, t.addRecord); err != nil {
			return fmt.Errorf("cannot read the topic %s at %s: %w", t.name, t.reader.cluster.Seeds, err)
		}
	}
	return nil
}

// discover passes some rows and a delete through the pipeline. The scan may come upon further topics.
func (s *topicSet) discover(ctx context.Context, t *comparedTable) error {
	batch, err := t.Sample(ctx, sampleRows)
	if err != nil {
		return err
	}
	if len(batch.Events) == 0 {
		body := fmt.Appendf(nil, `{%q:%q,%q:%q}`, t.Table.IDField, inventedID, t.Table.CursorField, t.began)
		batch.Events = []emit.Event{{Operation: emit.OpRead, ID: inventedID, Stamp: t.began, Stamped: true, ModCount: -1, Body: body}}
	}
	deliveries, err := t.rehearse(ctx, batch)
	if err != nil {
		return err
	}
	return s.learn(ctx, t, batch, deliveries)
}

// learn takes in the topics that are new for the table.
func (s *topicSet) learn(ctx context.Context, t *comparedTable, batch *emit.Batch, deliveries [][]pipeline.Delivery) error {
	examples := map[*topic][]example{}
	for i := range deliveries {
		for _, d := range deliveries[i] {
			if d.Record == nil {
				continue
			}
			to := s.of(d)
			t.routes.add(&batch.Events[i], to)
			if !slices.Contains(to.tables, t) && len(examples[to]) < sampleRows {
				examples[to] = append(examples[to], example{event: &batch.Events[i], record: &record{Record: d.Record}})
			}
		}
	}
	for to, list := range examples {
		removal := t.BatchOf(t.removalFrom(to, inventedID, t.began))
		removals, err := t.rehearse(ctx, removal)
		if err != nil {
			return err
		}
		for _, d := range removals[0] {
			if to.receives(d) {
				list = append(list, example{event: &removal.Events[0], record: &record{Record: d.Record}})
			}
		}
		to.tables = append(to.tables, t)
		to.layout.learn(t.Table, list)
	}
	return nil
}
