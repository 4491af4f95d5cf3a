package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	sampleRows = 50
	// inventedID stands in events that only show where the pipeline sends a table's rows and deletes.
	inventedID = "5c0ffee05c0ffee05c0ffee05c0ffee0"
)

// open does everything that needs no network.
func (v *verifier) open() error {
	sources, err := v.file.Sources()
	if err == nil {
		err = pipeline.CheckAliases(sources, v.Aliases)
	}
	if err != nil {
		return UsageError{err}
	}
	if v.Dump != "" {
		if err := v.loadDump(); err != nil {
			return UsageError{fmt.Errorf("--dump %s: %w", v.Dump, err)}
		}
	}
	for _, source := range sources {
		rehearsal, err := source.Rehearse()
		if err != nil {
			return fmt.Errorf("cannot work out what the pipeline writes: %w", err)
		}
		v.closers = append(v.closers, rehearsal.Close)
		switch {
		case v.Dump != "":
		case !slices.ContainsFunc(rehearsal.Sinks, func(s *pipeline.Sink) bool { return s.Cluster != nil }):
			return UsageError{errors.New("the pipeline has no kafka_franz or redpanda output to read back; list what arrived in a file, and add --dump FILE")}
		case rehearsal.Scatters:
			return errors.New("a broker output spreads rows over its outputs by chance; list what arrived in a file, and add --dump FILE")
		}
		source.Reader.Log = pipeline.LogTo(v.Log)
		inspectors, err := capture.NewInspectors(source.Reader)
		if err != nil {
			return UsageError{err}
		}
		for _, inspector := range inspectors {
			inspector.WaitOutThrottling = true
			selected := len(v.Aliases) == 0 || slices.Contains(v.Aliases, inspector.Table.Alias)
			v.tables = append(v.tables, &table{Inspector: inspector, source: source, rehearsal: rehearsal, selected: selected})
		}
	}
	if v.dumped != nil {
		v.tables = v.selected()
		v.dumped.tables = v.tables
	}
	return nil
}

func (v *verifier) loadDump() error {
	from := os.Stdin
	if v.Dump != "-" {
		file, err := os.Open(v.Dump)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	v.dumped = newTopic("the dump", nil)
	v.topics = []*topic{v.dumped}
	hash := sha256.New()
	err := readDump(io.TeeReader(from, hash), v.dumped, v.names)
	v.dumpSHA256 = fmt.Sprintf("%x", hash.Sum(nil))
	return err
}

// prepare probes the tables, finds their topics and reads those.
func (v *verifier) prepare(ctx context.Context) error {
	late := map[*table]error{}
	for _, t := range v.tables {
		if err := t.Touch(ctx); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
		// The probe explains a failure here better, but the start of the run should be fixed first.
		late[t] = v.noteRecentChanges(ctx, t)
	}
	for _, t := range v.tables {
		var err error
		t.seen, err = t.Probe(ctx)
		if err = cmp.Or(err, late[t]); err == nil && v.dumped == nil {
			err = v.findTopics(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	v.topics = slices.DeleteFunc(v.topics, func(t *topic) bool {
		return !slices.ContainsFunc(t.tables, func(table *table) bool { return table.selected })
	})
	return v.catchUpAll(ctx)
}

func (v *verifier) catchUpAll(ctx context.Context) error {
	for _, t := range v.topics {
		if err := v.catchUp(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// noteRecentChanges lists the present second, since a stamp alone cannot tell a change just before the run, which must
// have been delivered, from one just after its start.
func (v *verifier) noteRecentChanges(ctx context.Context, t *table) (err error) {
	t.began, t.recent = t.Now(), map[rowID]version{}
	if t.Table.FullRefresh > 0 || !t.selected {
		t.began += 2 // The instance's clock may be a second further on.
		return nil
	}
	var mu sync.Mutex
	err = t.Scan(ctx, capture.Rows{Since: &t.began, IgnoreQuery: v.removesExited(t)}, func(batch *capture.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for i := range batch.Events {
			t.recent[idOf(batch.Events[i].ID)] = versionOf(&batch.Events[i])
		}
		return nil
	})
	if err == nil && t.Table.Deletes != capture.DeletesOff {
		t.recentDeletes, err = t.DeletedSince(ctx, t.began)
	}
	return err
}

// findTopics passes some rows and a delete through the pipeline. The scan may come upon further topics.
func (v *verifier) findTopics(ctx context.Context, t *table) error {
	batch, err := t.Sample(ctx, sampleRows)
	if err != nil {
		return err
	}
	if len(batch.Events) == 0 {
		body := fmt.Appendf(nil, `{%q:%q,%q:%q}`, t.Table.IDField, inventedID, t.Table.CursorField, t.began)
		batch.Events = []capture.Event{{Operation: capture.OpRead, ID: inventedID, Stamp: t.began, Stamped: true, ModCount: -1, Body: body}}
	}
	deliveries, err := t.rehearse(ctx, batch)
	if err != nil {
		return err
	}
	return v.learnTopics(ctx, t, batch, deliveries)
}

// learnTopics takes in the topics that are new for the table.
func (v *verifier) learnTopics(ctx context.Context, t *table, batch *capture.Batch, deliveries [][]pipeline.Delivery) error {
	examples := map[*topic][]example{}
	for i := range deliveries {
		for _, d := range deliveries[i] {
			if d.Record == nil {
				continue
			}
			if to := v.topicOf(d); !slices.Contains(to.tables, t) && len(examples[to]) < sampleRows {
				examples[to] = append(examples[to], example{event: &batch.Events[i], record: &record{Record: d.Record}})
			}
		}
	}
	if len(examples) == 0 {
		return nil
	}
	removal := &capture.Batch{Table: t.Table, Events: []capture.Event{t.Removal(inventedID, t.began)}}
	removals, err := t.rehearse(ctx, removal)
	if err != nil {
		return err
	}
	for to, list := range examples {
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

func (t *topic) receives(d pipeline.Delivery) bool {
	if t.cluster == nil {
		return d.Err == nil
	}
	return d.Record != nil && t.name == d.Record.Topic && t.cluster.Seeds == d.Sink.Cluster.Seeds
}

func (v *verifier) topicOf(d pipeline.Delivery) *topic {
	for _, t := range v.topics {
		if t.receives(d) {
			return t
		}
	}
	t := newTopic(d.Record.Topic, d.Sink.Cluster)
	v.topics = append(v.topics, t)
	return t
}
