package copies

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/verify"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// clockSlack is how far before the window reading starts, for a destination that stamps copies by a slower clock.
	clockSlack = 5 * time.Minute
	// usualWait is renewed while a replication catches up, until longestWait.
	usualWait, longestWait = 5 * time.Second, time.Minute
	askEvery               = 250 * time.Millisecond
	// logAppendTime is the timestamp type of a record that a broker has stamped.
	logAppendTime = 1
)

// comparison is the work on one replication.
type comparison struct {
	route   replicate.Route
	options *Options
	// began is when the whole run did.
	began  time.Time
	step   verify.Step
	result *result

	sources      []*source
	destinations []*log
	// rehearsal is nil when records are copied as they are.
	rehearsal *pipeline.CopyRehearsal
	digester  *digester
	sorter    *sorter
	// loopMark is that of the destination.
	loopMark []byte

	// oldestCopy is the earliest timestamp that a copy should have.
	oldestCopy time.Time
	// dropsStamps means that the replication writes records without their timestamps. sawRestamped means that some copy has
	// the time of writing, for that reason or because the destination gave it that.
	dropsStamps, sawRestamped bool
	// blocked is a destination with an open transaction, behind which copies cannot be read.
	blocked *log
}

func (c *comparison) run(ctx context.Context, clusters clusters) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	if c.rehearsal, err = c.route.Rehearse(); err != nil {
		c.result.doubt("it cannot be compared: %v", err)
		return
	}
	defer c.rehearsal.Close()
	if c.find(ctx, clusters) {
		c.compare(ctx)
	}
	c.remarkOnLogs()
}

// find reports whether there is a source to read and a destination to look in.
func (c *comparison) find(ctx context.Context, clusters clusters) bool {
	from, to := c.route.Topics()
	var mark []byte
	for i, endpoint := range c.route.Sources {
		s := &source{log: log{endpoint: endpoint, cluster: clusters[endpoint], name: from}, side: uint8(i), group: c.route.Groups[i]}
		if s.describe(ctx); s.isOpen() {
			mark = s.mark()
		}
		c.sources = append(c.sources, s)
	}
	compacted := false
	for _, endpoint := range c.route.Destinations {
		d := &log{endpoint: endpoint, cluster: clusters[endpoint], name: to}
		if d.describe(ctx); d.isKnown() {
			c.loopMark, compacted = d.mark(), compacted || d.topic.Compacted
		}
		c.destinations = append(c.destinations, d)
	}
	c.digester = newDigester(mark, compacted)
	return mark != nil && c.loopMark != nil
}

func (c *comparison) compare(ctx context.Context) {
	c.sorter, c.oldestCopy = newSorter(ctx), c.options.Since
	for _, s := range c.sources {
		c.readWindow(ctx, s)
	}
	c.awaitCommits(ctx)
	if c.result.Counts.Records > 0 {
		c.readCopies(ctx)
	}
	judge := c.newJudge()
	if err := c.sorter.families(!c.sawRestamped, judge.family); err != nil {
		c.result.abandon(err)
	}
}

func (c *comparison) readWindow(ctx context.Context, s *source) {
	s.seek(ctx, c.options.Since.Add(-clockSlack))
	s.from, s.awaited = maps.Clone(s.next), inspect.Commits{}
	written := s.ask(ctx, (*inspect.Cluster).WrittenEnds)
	if s.measure(ctx); s.endsBefore(written) {
		c.result.note("%v has an open transaction, and what follows it is neither copied nor compared until it ends", s)
	}
	s.read(ctx, func(record *kgo.Record) error {
		if !c.options.contains(record.Timestamp) {
			return c.addSource(ctx, s, record, neighbour)
		}
		return c.addSource(ctx, s, record, wanted)
	}, c.step.Add)
}

func (c *comparison) addSource(ctx context.Context, s *source, record *kgo.Record, as role) error {
	counts := &c.result.Counts
	if as == neighbour {
		counts = new(Counts)
	}
	if c.route.LoopGuard && kafkaio.HasLooped(record, c.digester.mark, c.loopMark) {
		counts.Looped++
		return nil
	}
	expected, err := c.expect(ctx, s, record)
	if err == nil && len(expected) == 0 {
		counts.Dropped++
	}
	for _, e := range expected {
		e.role, e.side, e.partition, e.offset, e.sourceStamp = as, s.side, record.Partition, record.Offset, record.Timestamp.UnixMilli()
		if counts.Records++; as == wanted {
			e.keyed, e.key = record.Key != nil, string(record.Key[:min(len(record.Key), maxKeyBytes+1)])
			s.awaited[record.Partition] = record.Offset + 1
		}
		err = c.sorter.add(e)
	}
	return err
}

// expect returns an entry for each record that the replication should write for this one.
func (c *comparison) expect(ctx context.Context, s *source, record *kgo.Record) (expected []entry, err error) {
	if c.rehearsal == nil {
		return []entry{c.digester.entryOf(record)}, nil
	}
	deliveries, err := c.rehearsal.Run(ctx, record, pipeline.Origin{Mark: c.digester.mark, Side: int(s.side)})
	for _, d := range deliveries {
		if d.Err != nil {
			c.result.noteOnce("refused", "offset %d of partition %d of %v cannot be written: %v", record.Offset, record.Partition, s, d.Err)
			expected = append(expected, entry{}) // No copy has this content.
			continue
		}
		if d.Record.Timestamp.IsZero() {
			c.dropsStamps = true
		} else if c.options.contains(record.Timestamp) && d.Record.Timestamp.Before(c.oldestCopy) {
			c.oldestCopy = d.Record.Timestamp
		}
		expected = append(expected, c.digester.entryOf(d.Record))
	}
	return expected, err
}

// awaitCommits gives the replication time to pass the window's last record. One that is not running gets only what is left of
// that time since the run began, in case it is just starting.
func (c *comparison) awaitCommits(ctx context.Context) {
	patience := usualWait
	if c.options.Wait != nil {
		patience = *c.options.Wait
	}
	started, before := time.Now(), int64(0)
	for advanced := started; ; {
		var behind int64
		for _, s := range c.sources {
			behind += s.askGroup(ctx)
		}
		if behind < before && c.options.Wait == nil && time.Since(started) < longestWait {
			advanced = time.Now()
		}
		since := c.began
		if slices.ContainsFunc(c.sources, func(s *source) bool { return s.running }) {
			since = advanced
		}
		if before = behind; behind == 0 || time.Since(since) >= patience {
			return
		}
		if err := wait.Sleep(ctx, askEvery); err != nil {
			return
		}
	}
}

func (c *comparison) readCopies(ctx context.Context) {
	for _, d := range c.destinations {
		d.seek(ctx, c.oldestCopy.Add(-clockSlack))
		c.measurePastTransactions(ctx, d)
	}
	for _, s := range c.sources {
		s.measure(ctx)
	}
	for _, d := range c.destinations {
		d.read(ctx, func(record *kgo.Record) error {
			e := c.digester.entryOf(record)
			if e.role = copied; c.dropsStamps || record.Attrs.TimestampType() == logAppendTime {
				e.role, c.sawRestamped = restamped, true
			}
			return c.sorter.add(e)
		}, c.step.Add)
	}
	if !c.sawRestamped && !c.digester.compacted {
		return
	}
	// What the source has gained meanwhile may have replaced a record of the window, or may pass for one.
	for _, s := range c.sources {
		s.read(ctx, func(record *kgo.Record) error { return c.addSource(ctx, s, record, neighbour) }, c.step.Add)
	}
}

var errOpenTransaction = errors.New("a transaction is open")

// measurePastTransactions waits briefly for other writers' transactions, since a copy that follows one is not shown until it ends.
func (c *comparison) measurePastTransactions(ctx context.Context, d *log) {
	written := d.ask(ctx, (*inspect.Cluster).WrittenEnds)
	err := wait.Retry(ctx, wait.Backoff{First: askEvery, Longest: askEvery}, func() error {
		if d.measure(ctx); d.endsBefore(written) {
			return errOpenTransaction
		}
		return nil
	}, func(f wait.Failure) bool { return f.Elapsed < usualWait })
	if err != nil {
		c.blocked = d
	}
}
