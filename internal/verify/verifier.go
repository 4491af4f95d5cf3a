package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	build "github.com/snconnect/snconnect/internal/version"
)

// verifier takes one run through its steps, and holds what they pass on to each other.
type verifier struct {
	options *Options
	file    *pipeline.File
	began   time.Time

	rehearsals []*pipeline.Rehearsal
	tables     []*comparedTable
	topics     *topicSet
	remarks    remarks
	repaired   *RepairReport
	unrepaired []string
}

func newVerifier(file *pipeline.File, options *Options) *verifier {
	topics := &topicSet{names: idTexts{}, comparesContent: options.Content, progress: options.Progress}
	return &verifier{options: options, file: file, began: time.Now(), topics: topics}
}

func (v *verifier) run(ctx context.Context) error {
	if err := v.open(); err != nil {
		return err
	}
	tables, readers := selected(v.tables), &readers{options: v.options, file: v.file}
	defer readers.close()
	if v.options.Repair != nil {
		if err := readers.start(ctx, tables); err != nil {
			return err
		}
	}
	if err := v.prepare(ctx); err != nil {
		return err
	}
	scanner := &scanner{options: v.options, topics: v.topics, remarks: &v.remarks}
	for _, t := range tables {
		if err := scanner.scan(ctx, t); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	// Before the topics are read again, since records that arrive from here on may be of rows that the scan was too early for.
	ghosts := ghostFinder{options: v.options, names: v.topics.names, remarks: &v.remarks}
	if err := ghosts.find(ctx, v.topics.all); err != nil {
		return err
	}
	rechecker := &rechecker{options: v.options, topics: v.topics, scanner: scanner}
	rechecker.noReader = v.options.Repair != nil && !slices.ContainsFunc(tables, readers.isRunning)
	if err := rechecker.recheck(ctx, tables); err != nil || v.options.Repair == nil {
		return err
	}
	repairer := repairer{
		options: v.options, topics: v.topics, remarks: &v.remarks, scanner: scanner, rechecker: rechecker, readers: readers,
	}
	err := repairer.repair(ctx, tables, func() *Report { return v.report(nil) })
	v.repaired, v.unrepaired = repairer.sent, repairer.unfinished
	return err
}

// open does everything that needs no network.
func (v *verifier) open() error {
	sources, err := v.file.Sources()
	if err == nil {
		err = pipeline.CheckAliases(sources, v.options.Aliases)
	}
	if err != nil {
		return UsageError{err}
	}
	if v.options.Dump != "" {
		if err := v.topics.loadDump(v.options.Dump); err != nil {
			return UsageError{fmt.Errorf("--dump %s: %w", v.options.Dump, err)}
		}
	}
	for _, source := range sources {
		if err := v.warnOfEffects(source); err != nil {
			return err
		}
		rehearsal, err := source.Rehearse()
		if err != nil {
			return fmt.Errorf("cannot work out what the pipeline writes: %w", err)
		}
		v.rehearsals = append(v.rehearsals, rehearsal)
		switch {
		case v.options.Dump != "":
		case !slices.ContainsFunc(rehearsal.Sinks, func(s *pipeline.Sink) bool { return s.Cluster != nil }):
			return UsageError{errors.New("the pipeline has no kafka_franz or redpanda output to read back; list what arrived in a file, and add --dump FILE")}
		case rehearsal.Scatters:
			return errors.New("a broker output spreads rows over its outputs by chance; list what arrived in a file, and add --dump FILE")
		}
		source.Reader.Log = pipeline.Log{To: v.options.Log}
		inspectors, err := capture.NewInspectors(source.Reader)
		if err != nil {
			return UsageError{err}
		}
		for _, inspector := range inspectors {
			inspector.WaitOutThrottling = true
			isSelected := len(v.options.Aliases) == 0 || slices.Contains(v.options.Aliases, inspector.Table.Alias)
			v.tables = append(v.tables, &comparedTable{Inspector: inspector, source: source, rehearsal: rehearsal, selected: isSelected})
		}
	}
	if v.topics.dump != nil {
		v.tables = selected(v.tables)
		v.topics.dump.tables = v.tables
	}
	return nil
}

func (v *verifier) warnOfEffects(source *pipeline.Source) error {
	callers, err := source.OutsideCallers()
	if len(callers) > 0 {
		pipeline.Log{To: v.options.Log}.Warnf("Warning: every row that is compared passes through the pipeline's processors, so these "+
			"will really run: %s. If they change anything, verify a copy of the pipeline without them.", strings.Join(callers, ", "))
	}
	return err
}

// prepare probes the tables, finds their topics and reads those.
func (v *verifier) prepare(ctx context.Context) error {
	late := map[*comparedTable]error{}
	for _, t := range v.tables {
		if err := t.Touch(ctx); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
		// The probe explains a failure here better, but the start of the run should be fixed first.
		late[t] = t.noteRecentChanges(ctx, v.options.removesExited(t))
	}
	for _, t := range v.tables {
		var err error
		t.seen, err = t.Probe(ctx)
		if err = cmp.Or(err, late[t]); err == nil && v.topics.dump == nil {
			err = v.topics.discover(ctx, t)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	v.topics.dropUnselected()
	return v.topics.catchUp(ctx)
}

func (v *verifier) report(failure error) *Report {
	r := &Report{
		Format: evidenceFormat, Version: build.Version, Verdict: VerdictUnknown,
		Started: v.began.UTC().Truncate(time.Second), Finished: time.Now().UTC().Truncate(time.Second),
		Pipeline: v.file.Path, PipelineSHA256: v.file.SHA256, Dump: v.options.Dump, DumpSHA256: v.topics.dumpSHA256,
		Content: v.options.Content, Ghosts: v.options.Ghosts, Tables: []TableReport{}, Topics: []TopicReport{}, Repair: v.repaired,
		Unrepaired: v.unrepaired,
	}
	// A copy, since what is said of the tables before a repair may not hold after it.
	said := remarks{notes: append([]string{}, v.remarks.notes...), doubts: append([]string{}, v.remarks.doubts...)}
	if failure != nil {
		said.doubts = append(said.doubts, failure.Error()) // No table is reported: differences that were not rechecked may be none.
	} else {
		r.fill(selected(v.tables), v.topics, &said)
	}
	r.Notes, r.Doubts = said.notes, said.doubts
	return r
}

func (v *verifier) close() {
	for _, rehearsal := range v.rehearsals {
		rehearsal.Close()
	}
}
