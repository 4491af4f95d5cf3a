package importapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	dictionaryLife = 10 * time.Minute
	// dictionaryRecheck is the least time between readings when a message has a field that the table lacks.
	dictionaryRecheck = time.Minute

	// Remedy is for a refusal of every row.
	Remedy = "importing needs the role import_transformer, and a table that is the source of a transform map"
)

// staging makes the reads of the staging table.
type staging struct {
	name    string
	client  *servicenow.Client
	catalog *catalog.Catalog
	// readable is set once a read has worked, after which a denied one is an outage.
	readable atomic.Bool
}

func newStaging(client *servicenow.Client, name string) *staging {
	return &staging{name: name, client: client, catalog: catalog.New(client)}
}

func importPath(table string) string { return "/api/now/import/" + table }

// TryAPI asks for the results of a row that does not exist, which tries the role and the table and writes nothing.
func TryAPI(ctx context.Context, client *servicenow.Client, table string) error {
	resp, err := client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: importPath(table) + "/" + strings.Repeat("0", 32)})
	if servicenow.KindOf(err) == servicenow.KindNotFound {
		return nil
	}
	if err == nil {
		_, err = parseTransforms(client, resp)
	}
	return err
}

// probe reports whether the instance is serving the table. A user who never could read it is served by a denial.
func (s *staging) probe(ctx context.Context) error {
	_, err := s.list(ctx, servicenow.ListRequest{Fields: []string{"sys_id"}, Limit: 1})
	if errors.Is(err, errUnreadable) || errors.Is(err, errHidden) {
		return nil
	}
	return err
}

var errUnreadable = errors.New("the user may not read the staging table")

func (s *staging) list(ctx context.Context, req servicenow.ListRequest) (servicenow.Page, error) {
	req.Table = s.name
	page, err := s.client.ListOnce(ctx, req)
	switch kind := servicenow.KindOf(err); {
	case err == nil:
		s.readable.Store(true)
	case kind == servicenow.KindQueryDenied:
		err = errHidden
	case kind != servicenow.KindUnknownTable && apply.NotOffered(err) && !s.readable.Load():
		err = errUnreadable
	}
	return page, err
}

// dictionary returns a definition without Columns if the user may not read it.
func (s *staging) dictionary(ctx context.Context, maxAge time.Duration) (catalog.Definition, error) {
	withheld := func(err error) bool { return errors.Is(err, servicenow.ErrMissingCount) || apply.NotOffered(err) }
	dict, err := s.catalog.DescribeOrGiveUp(ctx, s.name, maxAge, withheld)
	if err != nil && !errors.Is(err, catalog.ErrNoDictionary) {
		return dict, fmt.Errorf("reading the dictionary: %w", err)
	}
	return dict, nil
}

// transformsOf returns every map's verdict on a row, or nil if the API does not give them.
func (s *staging) transformsOf(ctx context.Context, id string) (Transforms, error) {
	if _, err := servicenow.RecordPath(s.name, id); err != nil {
		return nil, servicenow.Malformed("a staging row has no proper sys_id")
	}
	resp, err := s.client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: importPath(s.name) + "/" + url.PathEscape(id)})
	switch {
	case apply.NotOffered(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return parseTransforms(s.client, resp)
}
