package shape

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/servicenow/catalog"
	"github.com/snconnect/snconnect/internal/wait"
)

// Bounds on reading the dictionary again.
const (
	// A field never seen before is looked up at once if this allows, since calling it text first would change its type later.
	rereadBurst    = 5
	rereadInterval = time.Minute
	// mismatchInterval applies while rows keep showing a field that the dictionary lacked, or a value that contradicts it.
	mismatchInterval = 15 * time.Minute
)

// Shaper shapes the rows of one table. It is safe for concurrent use.
type Shaper struct {
	tables *catalog.Catalog
	conf   Config
	layout atomic.Pointer[layout]

	// learning guards the rest, and is held across requests.
	learning  wait.Lock
	defined   map[string]catalog.Column // nil when the dictionary is out of reach
	seen      sightings
	rereads   *rate.Limiter
	recheckAt time.Time
	warned    map[string]bool
	// Under ByClass, classes holds the subclasses' shapers, and ownColumns what each subclass adds to its parent.
	classes    map[string]*Shaper
	ownColumns map[string]map[string]catalog.Column
}

// Result is a shaped page.
type Result struct {
	// Bodies has one entry for each row.
	Bodies [][]byte
	// Errs is nil, or has one entry for each row, which is set where a value did not fit its type and was left as text.
	Errs []error
	// Schema is nil in raw mode. It is the same pointer until it changes.
	Schema *Schema
}

// New makes no request. The configuration must have passed Validate.
func New(tables *catalog.Catalog, conf Config) *Shaper {
	return &Shaper{
		tables: tables, conf: conf, seen: sightings{}, warned: map[string]bool{},
		rereads: rate.NewLimiter(rate.Every(rereadInterval), rereadBurst),
		classes: map[string]*Shaper{}, ownColumns: map[string]map[string]catalog.Column{},
	}
}

// Prepare reads the dictionary if the mode needs it and no earlier call has succeeded. Shape calls it too.
func (s *Shaper) Prepare(ctx context.Context) error {
	if !s.conf.flat() || s.layout.Load() != nil {
		return nil
	}
	if err := s.learning.Lock(ctx); err != nil {
		return err
	}
	defer s.learning.Unlock()
	if s.layout.Load() != nil {
		return nil
	}
	switch err := s.readDictionary(ctx, catalog.Recent); {
	case err == nil:
	case !isOutOfReach(err):
		return err
	case s.conf.Mode == Typed && len(s.conf.Types) == 0 && !errors.Is(err, catalog.ErrUndescribedView):
		return fmt.Errorf("%w; schema_mode typed needs it: grant the user read access to both, "+
			"or list the types of the fields under types, or use schema_mode strings", err)
	case s.conf.Mode == Typed:
		s.warn("%v; fields that are not listed under types are sent as strings", err)
	case len(s.conf.Fields) == 0:
		s.warn("%v; the schema grows with the rows that are seen and can differ after a restart, unless fields lists them", err)
	}
	s.publish()
	return nil
}

// Shape rewrites one page. After an error it can be called again with the same rows.
func (s *Shaper) Shape(ctx context.Context, rows [][]byte) (Result, error) {
	if !s.conf.flat() && s.conf.Display != DisplayTrue {
		return Result{Bodies: rows}, nil
	}
	if err := s.Prepare(ctx); err != nil {
		return Result{}, err
	}
	for {
		w := rewriter{conf: &s.conf, layout: s.layout.Load()}
		result, err := w.page(rows)
		if err != nil || w.layout == nil {
			return result, err
		}
		if len(w.news) > 0 || w.mismatch {
			if err := s.learn(ctx, w.news); err != nil {
				return Result{}, err
			}
			if s.layout.Load() != w.layout {
				continue
			}
		}
		result.Schema = w.layout.schema
		return result, nil
	}
}

// Schema returns the current schema. It is nil in raw mode, and while no field is known.
func (s *Shaper) Schema() *Schema {
	if l := s.layout.Load(); l != nil {
		return l.schema
	}
	return nil
}

// learn takes in the fields that a page showed for the first time, and reads the dictionary again where that may help.
// Without any, the page had a value that contradicts the dictionary.
func (s *Shaper) learn(ctx context.Context, news sightings) error {
	if err := s.learning.Lock(ctx); err != nil {
		return err
	}
	defer s.learning.Unlock()

	reread := s.defined != nil && !time.Now().Before(s.recheckAt)
	if s.defined != nil && !reread && s.hasUnknownField(news) {
		if reread = s.rereads.Tokens() >= 1; !reread {
			s.recheckAt = time.Now().Add(rereadInterval)
		}
	}
	if !reread && len(news) == 0 {
		return nil
	}
	if reread {
		if err := s.readDictionary(ctx, catalog.Fresh); isOutOfReach(err) {
			s.warn("%v; the definition that was read earlier stays in use, and new fields are sent as strings", err)
		} else if err != nil {
			return err
		}
		s.rereads.Allow() // Only now, so that an outage does not use up the allowance.
	}
	for name, linked := range news {
		s.seen[name] = linked || s.seen[name]
	}
	s.publish()
	return nil
}

// hasUnknownField reports whether news holds a field that neither the dictionary nor an earlier page had.
func (s *Shaper) hasUnknownField(news sightings) bool {
	for name := range news {
		_, defined := s.defined[name]
		if _, seen := s.seen[name]; !defined && !seen {
			return true
		}
	}
	return false
}

func (s *Shaper) readDictionary(ctx context.Context, maxAge time.Duration) error {
	defined, err := s.tables.Columns(ctx, s.conf.Table, s.conf.Fields, maxAge)
	if err == nil || isOutOfReach(err) {
		s.recheckAt = time.Now().Add(mismatchInterval)
	}
	if err != nil {
		return fmt.Errorf("reading the definition of %s: %w", s.conf.Table, err)
	}
	// A column that was dropped or hidden since stays, because rows that have it may still be on their way.
	if s.defined == nil {
		s.defined = defined
	}
	maps.Copy(s.defined, defined)
	return nil
}

func isOutOfReach(err error) bool {
	return errors.Is(err, catalog.ErrNoDictionary) || errors.Is(err, catalog.ErrUndescribedView)
}

func (s *Shaper) publish() {
	next := newLayout(s.conf, s.defined, s.seen)
	if previous := s.Schema(); previous != nil && slices.Equal(previous.Fields, next.schema.Fields) {
		next.schema = previous
	}
	s.layout.Store(next)
	if s.conf.Mode == Typed && s.defined != nil {
		s.warnOfGaps(next)
	}
}

func (s *Shaper) warnOfGaps(l *layout) {
	var guessed []string
	for name, c := range l.columns {
		if c.guessed && !s.warned[name] {
			s.warned[name] = true
			guessed = append(guessed, name)
		}
	}
	if len(guessed) > 0 {
		slices.Sort(guessed)
		s.warn("table %s: the dictionary, as far as the user may read it, lacks these fields, so they are sent as strings "+
			"unless types lists them: %s", s.conf.Table, strings.Join(guessed, ", "))
	}
	for _, name := range slices.Sorted(maps.Keys(s.conf.Types)) {
		if l.columns[name] == nil && !s.conf.ByClass {
			s.warn("table %s: types lists %s, which is not among the fields that are read; check its spelling", s.conf.Table, name)
		}
	}
}

func (s *Shaper) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); s.conf.Warn != nil && !s.warned[text] {
		s.warned[text] = true
		s.conf.Warn(text)
	}
}
