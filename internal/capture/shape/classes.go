package shape

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// ForClass returns the shaper for the table's rows of one class. That is s itself, unless classes have schemas of their own.
func (s *Shaper) ForClass(ctx context.Context, class string) (*Shaper, error) {
	if !s.conf.ByClass || !s.conf.flat() || class == "" || class == s.conf.Table {
		return s, nil
	}
	if err := s.Prepare(ctx); err != nil {
		return nil, err
	}
	if err := s.learning.Lock(ctx); err != nil {
		return nil, err
	}
	defer s.learning.Unlock()
	if known := s.classes[class]; known != nil {
		return known, nil
	}

	conf := s.conf
	conf.Table = class
	shaper := New(s.tables, conf)
	var err error
	if shaper.defined, err = s.columnsOf(ctx, class); err != nil {
		return nil, err
	}
	if shaper.hasUnresolvedDotWalk() {
		if err := shaper.readDictionary(ctx, catalog.Recent); err != nil && !isOutOfReach(err) {
			return nil, err
		}
	}
	shaper.publish()
	s.classes[class] = shaper
	return shaper, nil
}

// columnsOf returns the table's columns with those that a class inherits from below it. What it cannot find, the class's
// shaper looks up when a row shows it, like any new column.
func (s *Shaper) columnsOf(ctx context.Context, class string) (map[string]catalog.Column, error) {
	if s.defined == nil {
		return nil, nil
	}
	chain, _, err := s.tables.Classes().Lineage(ctx, class, 0)
	if err != nil {
		return nil, err
	}
	below := chain[:max(0, slices.Index(chain, s.conf.Table))]
	columns := maps.Clone(s.defined)
	for _, ancestor := range slices.Backward(below) {
		if s.ownColumns[ancestor] == nil {
			if err := s.readOwnColumns(ctx, ancestor, below); err != nil {
				return nil, err
			}
		}
		maps.Copy(columns, s.ownColumns[ancestor])
	}
	return columns, nil
}

// readOwnColumns fills the rest of its query with the table's other subclasses, so that a few queries do for hundreds.
func (s *Shaper) readOwnColumns(ctx context.Context, class string, next []string) error {
	family, _ := s.tables.Classes().Family([]string{s.conf.Table})
	unread := []string{class}
	for _, other := range slices.Concat(next, family) {
		if s.ownColumns[other] == nil && other != s.conf.Table && !slices.Contains(unread, other) {
			unread = append(unread, other)
		}
	}
	read, err := s.tables.OwnColumns(ctx, unread)
	if err == nil {
		maps.Copy(s.ownColumns, read)
	}
	return err
}

func (s *Shaper) hasUnresolvedDotWalk() bool {
	return s.defined != nil && slices.ContainsFunc(fieldsOfClass(s.conf, s.defined), func(field string) bool {
		_, resolved := s.defined[field]
		return !resolved
	})
}

// fieldsOfClass leaves out the requested fields that only other classes have.
func fieldsOfClass(conf Config, defined map[string]catalog.Column) []string {
	if !conf.ByClass || defined == nil {
		return conf.Fields
	}
	return slices.DeleteFunc(slices.Clone(conf.Fields), func(field string) bool {
		start, _, _ := strings.Cut(field, ".")
		_, has := defined[start]
		return !has
	})
}
