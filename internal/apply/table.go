package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	dictionaryLife = 10 * time.Minute
	// dictionaryRecheck is the least time between readings when one was denied, or a message has a field that it lacks.
	dictionaryRecheck = time.Minute
	holdLogInterval   = 30 * time.Second
	maxWarnings       = 200
)

// verb groups methods as ACLs do.
type verb int

const (
	verbCreate verb = iota
	verbUpdate
	verbDelete
	verbs
)

// table is what has been learnt of one table.
type table struct {
	name   string
	client *servicenow.Client
	log    Logger
	gate   *gate

	denials, breakdowns [verbs]*streak
	// readable is set once a read has worked, after which a denied one is an outage.
	readable atomic.Bool
	// firstRowSeen is set once the user could see whichever row comes first, as one who sees only a few would not.
	firstRowSeen atomic.Bool
	// blanks counts successes without a record, while reads are denied, since the last write that was denied too.
	blanks atomic.Int64
	// keepsIDs and ignoresIDs are both unset until a create has shown what becomes of a sys_id that we choose.
	keepsIDs, ignoresIDs atomic.Bool
	// choices holds the names of fields that "" has failed to clear.
	choices sync.Map

	describing  chan struct{} // guards the two below; unlike with a mutex, the wait can be cancelled
	dict        catalog.Definition
	describedAt time.Time

	mu           sync.Mutex
	warned       map[string]bool
	holdLoggedAt time.Time
}

func newTable(name string, w *Writer) *table {
	t := &table{
		name: name, client: w.client, log: w.log, gate: newGate(w.client.Backoff()),
		describing: make(chan struct{}, 1), warned: map[string]bool{},
	}
	newStreak := func() *streak {
		return &streak{threshold: w.conf.OutageThreshold, gate: newGate(w.client.Backoff()), failed: map[string]int64{}}
	}
	for v := range verbs {
		t.denials[v], t.breakdowns[v] = newStreak(), newStreak()
	}
	return t
}

// dictionary returns a definition no older than maxAge, or one without Columns if the user may not read it.
func (t *table) dictionary(ctx context.Context, maxAge time.Duration) (catalog.Definition, error) {
	select {
	case t.describing <- struct{}{}:
		defer func() { <-t.describing }()
	case <-ctx.Done():
		return catalog.Definition{}, ctx.Err()
	}
	if t.dict.Columns == nil {
		maxAge = min(maxAge, dictionaryRecheck)
	}
	if time.Since(t.describedAt) < maxAge {
		return t.dict, nil
	}
	dict, err := catalog.New(t.client).Describe(ctx, t.name, catalog.Fresh)
	switch {
	case err == nil:
		t.dict = dict
		if dict.Partial {
			t.warnOnce("partial", "ACLs hide part of the dictionary of %s, so fields that it does not list are sent unchecked", t.name)
		}
	case !t.lacksDictionary(ctx, err):
		// Not wrapped: this is no failure of the record in hand.
		return dict, fmt.Errorf("reading the dictionary: %v", err)
	case t.dict.Columns == nil:
		t.warnOnce("dictionary", "Fields of %s are sent unchecked and their types are guessed; grant the user read access to "+
			"sys_db_object and sys_dictionary to change that: %v", t.name, err)
	}
	t.describedAt = time.Now()
	return t.dict, nil
}

// lacksDictionary tells a dictionary that is not to be had from an outage.
func (t *table) lacksDictionary(ctx context.Context, err error) bool {
	return errors.Is(err, catalog.ErrNoDictionary) || errors.Is(err, servicenow.ErrMissingCount) ||
		(isAbsent(err) && t.probe(ctx) == nil)
}

// probe reports whether the instance is serving the table. A user who never could read it is served by a denial.
func (t *table) probe(ctx context.Context) error {
	page, err := t.client.ListOnce(ctx, servicenow.ListRequest{Table: t.name, Fields: []string{"sys_id"}, Limit: 1})
	if err == nil {
		t.readable.Store(true)
	}
	if len(page.Rows) > 0 {
		t.firstRowSeen.Store(true)
	}
	if t.unreadable(err) {
		return nil
	}
	return err
}

// unreadable reports whether err denies a read that the user is not known to have been allowed.
func (t *table) unreadable(err error) bool { return isDenial(err) && !t.readable.Load() }

// checkLookupFields guards against a misspelt field: the instance would drop its term, or find nothing, without a word.
func (t *table) checkLookupFields(conf Config, exists func(name string) bool) error {
	for _, path := range slices.Concat([]string{conf.CorrelationField}, conf.CorrelationQuery.Fields()) {
		if name, _, _ := strings.Cut(path, "."); !exists(name) {
			return fmt.Errorf("%s has no field %s that the user may read; correct correlation_field or correlation_query", t.name, name)
		}
	}
	return nil
}

func definedIn(dict catalog.Definition) func(string) bool {
	return func(name string) bool {
		_, defined := dict.Columns[name]
		return defined || dict.Columns == nil || dict.Partial || systemFields[name]
	}
}

func (t *table) warnOnce(topic, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.warned[topic] && len(t.warned) < maxWarnings {
		t.warned[topic] = true
		t.log.Warnf(format, args...)
	}
}

func (t *table) logHold(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.holdLoggedAt) >= holdLogInterval {
		t.holdLoggedAt = time.Now()
		t.log.Warnf("A write to %s is held and will be tried again: %v", t.name, err)
	}
}

func (t *table) resume() {
	if t.gate.open() {
		t.log.Infof("Writes to %s go on", t.name)
	}
}
