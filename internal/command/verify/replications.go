package verify

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/verify"
	"github.com/snconnect/snconnect/internal/verify/copies"
)

const recordTime = "2006-01-02 15:04:05.000"

func (o *options) runReplications(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	options, err := o.parseForReplications()
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	file, err := in.LoadReplications()
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	chosen, err := copies.Choose(file, o.clusters, o.replications)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	out, evidence, closeEvidence, err := o.outputs(in)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	defer closeEvidence()
	report := copies.Run(ctx, file, chosen, options)
	return o.finish(evidence, report, report.Verdict, nil, func() { printCopies(out, report) })
}

func (o *options) parseForReplications() (copies.Options, error) {
	const noRepair = "to copy records again, stop the replication and move its consumer group back"
	for _, flag := range []struct {
		given        bool
		name, advice string
	}{
		{len(o.aliases) > 0, "--table", "choose with --replication or --cluster"},
		{len(o.ids) > 0, "--id", "narrow the window with --since and --until"},
		{o.Dump != "", "--dump", "both ends are read from their brokers"},
		{o.Content, "--content", "keys, values and headers are always compared"},
		{o.ghosts != string(verify.AutoGhosts), "--ghosts", "other records in a destination are never a finding"},
		{o.repair, "--repair", noRepair},
		{o.OnlyLive, "--live", noRepair},
		{o.yes, "--yes", "nothing is changed, so nothing is asked"},
	} {
		if flag.given {
			return copies.Options{}, fmt.Errorf("%s is for a pipeline, and this is a replication file: %s", flag.name, flag.advice)
		}
	}
	if err := o.parse(); err != nil {
		return copies.Options{}, err
	}
	options, end := copies.Options{Wait: o.Wait, Progress: newProgress()}, time.Now()
	if o.Before != nil {
		if options.Before = new(o.Before.Time()); options.Before.Before(end) {
			end = *options.Before
		}
	}
	options.Since = end.Add(-copies.DefaultWindow).Truncate(time.Second)
	if o.Since != nil {
		options.Since = o.Since.Time()
	}
	return options, nil
}

var stateWords = map[copies.State]string{
	copies.Missing: "missing", copies.Uncopied: "not copied", copies.Pending: "pending", copies.Expired: "expired", copies.Unknown: "unknown",
}

// stateAdvice follows the result, for each state that was found.
var stateAdvice = map[copies.State]string{
	copies.Missing:  "Missing records are behind their group's offset. To copy them again, stop the replication and move the group back.",
	copies.Uncopied: "Records that are not copied still await their replication, which is not running. Start it before they expire.",
	copies.Pending:  "Pending records await a running replication. Give a longer --wait, or ask `snconnect status` what holds it up.",
	copies.Expired:  "Expired records are older than what their destination keeps. Give a later --since.",
}

func printCopies(out io.Writer, r *copies.Report) {
	until := "now"
	if r.Until != nil {
		until = r.Until.Format(time.DateTime)
	}
	_, _ = fmt.Fprintf(out, "Records from %s to %s, in UTC:\n", r.Since.Format(time.DateTime), until)
	found := map[copies.State]int{}
	for _, one := range r.Replications {
		printReplication(out, one)
		for _, state := range copies.States {
			found[state] += *one.Counts.Of(state)
		}
	}
	for _, name := range r.Inactive {
		_, _ = fmt.Fprintf(out, "%s: inactive, so not compared\n", name)
	}
	printRemarks(out, r.Notes, r.Doubts)
	_, _ = fmt.Fprintf(out, "Result: %s.\n", strings.ReplaceAll(r.Verdict, "_", " "))
	for _, state := range copies.States {
		if found[state] > 0 && stateAdvice[state] != "" {
			_, _ = fmt.Fprintln(out, stateAdvice[state])
		}
	}
}

func printReplication(out io.Writer, r copies.ReplicationReport) {
	c := r.Counts
	parts := []string{verify.Plural(c.Records, "record"), number(c.Copied) + " copied"}
	add := func(n int, words string) {
		if n > 0 {
			parts = append(parts, number(n)+" "+words)
		}
	}
	add(c.Compacted, "replaced by compaction")
	for _, state := range copies.States {
		add(*c.Of(state), stateWords[state])
	}
	add(c.Looped, "more skipped by the loop guard")
	add(c.Dropped, "more dropped by the processors")
	line := strings.Join(parts, ", ")
	if c == (copies.Counts{}) && r.Verdict == verify.VerdictUnknown {
		line = "not compared"
	}
	if len(r.Unreached) > 0 {
		line += "; " + english.WordSeries(r.Unreached, "and") + " could not be reached"
	}
	_, _ = fmt.Fprintf(out, "%s: %s\n", r.Name, line)
	for _, a := range r.Absent[:min(len(r.Absent), maxPrinted)] {
		_, _ = fmt.Fprintf(out, "  %-10s %s, %s, partition %d, offset %d, %s, %s\n",
			stateWords[a.State], a.Cluster, a.Topic, a.Partition, a.Offset, a.Timestamp.Format(recordTime), keyWords(a))
	}
	if len(r.Absent) > maxPrinted {
		_, _ = fmt.Fprintf(out, "  and %s more; --evidence FILE lists them\n", number(c.Records-c.Copied-c.Compacted-maxPrinted))
	}
	for _, note := range r.Notes {
		_, _ = fmt.Fprintln(out, "  Note:", pipelinecli.Printable(note))
	}
	for _, doubt := range r.Doubts {
		_, _ = fmt.Fprintln(out, "  Could not tell:", pipelinecli.Printable(doubt))
	}
}

func keyWords(a copies.AbsentRecord) string {
	words := "key "
	if a.KeyCut {
		words = "key beginning "
	}
	switch {
	case a.Key != nil:
		return fmt.Sprintf("%s%q", words, *a.Key)
	case a.BinaryKey != nil:
		return fmt.Sprintf("%s%q", words, a.BinaryKey)
	}
	return "no key"
}
