package capture

import (
	"cmp"
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// common is what the tables of one reader have in common.
type common struct {
	conf     *Config
	instance scan.Instance
	audit    *tail.Audit
	queue    *emit.Queue
	cadences cadences
}

func newCommon(conf Config) (common, error) {
	if err := conf.Normalize(); err != nil {
		return common{}, err
	}
	instance := scan.Instance{
		Client: conf.Client, Catalog: catalog.New(conf.Client), Window: servicenow.Seconds(conf.LateCommitWindow),
		Parallelism: conf.BackfillParallelism,
		Memory:      scan.NewMemory(conf.Client.MaxConcurrent(), conf.BackfillParallelism),
	}
	instance.Catalog.Expect(conf.tablesWithSchemas())
	cadences := newCadences(&conf)
	audit := tail.AuditConfig{Instance: instance, MaxRemembered: conf.MaxRemembered, Slowed: cadences.auditIntervals}
	audit.Monitor = health.NewMonitor(health.Config{Client: conf.Client, Report: logTo(conf.Log, "Table "+tail.AuditTable)}, health.Standby)
	for _, table := range conf.Tables {
		if table.Deletes != DeletesOff {
			audit.Tables = append(audit.Tables, table.Name)
			if table.followsReclassification() {
				audit.WithHierarchy = append(audit.WithHierarchy, table.Name)
			}
			audit.Fastest = min(cmp.Or(audit.Fastest, table.PollInterval), table.PollInterval)
			audit.Slowest = max(audit.Slowest, table.PollInterval)
			audit.PageSize = max(audit.PageSize, table.PageSize)
			audit.NoDomain = audit.NoDomain || table.NoDomain
		}
	}
	if conf.StopWhenCaughtUp {
		audit.Fastest = min(audit.Fastest, time.Second)
		audit.Slowed = func() (_, _ time.Duration) { return 0, 0 }
	}
	audit.PageSize = cmp.Or(audit.PageSize, DefaultPageSize)
	return common{conf: &conf, instance: instance, audit: tail.NewAudit(audit), queue: emit.NewQueue(), cadences: cadences}, nil
}

func (c *Config) tablesWithSchemas() (names []string) {
	for i := range c.Tables {
		if c.Tables[i].SchemaMode != shape.Raw {
			names = append(names, c.Tables[i].Name)
		}
	}
	return names
}

// access is the parts that read one table and need no checkpoint.
type access struct {
	monitor *health.Monitor
	source  *scan.Source
	prober  *scan.Prober
	shaper  *shape.Shaper
	audit   *tail.AuditReader
}

func (c common) newAccess(table *TableConfig, monitor *health.Monitor) access {
	source := scan.NewSource(c.instance, table.scanTable(), monitor)
	shaping := table.shapeConfig()
	shaping.Warn = func(text string) { monitor.WarnOnce("%s", text) }
	return access{
		monitor: monitor, source: source, prober: scan.NewProber(source, 0),
		shaper: shape.New(c.instance.Catalog, shaping), audit: c.audit.NewReader(monitor),
	}
}

func (a access) probe(ctx context.Context) (scan.Probed, error) { return a.probeFrom(ctx, nil) }

func (a access) probeFrom(ctx context.Context, known *checkpoint.Sample) (scan.Probed, error) {
	probed, err := a.prober.ProbeFrom(ctx, known)
	switch {
	case err != nil:
	case probed.HiddenPages > 0:
		a.monitor.Saw(health.SeesOnlyHidden)
	case probed.Proof == scan.NothingToRead:
		a.monitor.Saw(health.SeesNothing)
	default:
		a.monitor.Saw(health.SeesRows)
	}
	return probed, err
}

func (a access) prepareShaper(ctx context.Context) error {
	return a.monitor.RetryDictionary(ctx, func() error { return a.shaper.Prepare(ctx) })
}

func (t *TableConfig) scanTable() scan.Table {
	return scan.Table{
		Name: t.Name, IDField: t.IDField, CursorField: t.CursorField, Filter: t.Filter, Fields: t.Fields,
		NeedsNoStamp: t.FullRefresh > 0, DisplayValues: t.Display != shape.DisplayFalse, ReferenceLinks: t.ReferenceLinks,
		NoDomain: t.NoDomain, Category: t.Category, PageSize: t.PageSize, SkipBadRows: t.SkipBadRows, ByClass: t.SubclassFields,
	}
}

func (t *TableConfig) emitTable() *emit.Table {
	read := t.scanTable()
	return &emit.Table{
		Name: t.Name, Alias: t.Alias, IDField: t.IDField, Tombstones: t.Deletes == DeletesTombstone, ByClass: t.SubclassFields,
		RepeatsIDs: read.RepeatsIDs(), StampInKey: read.StampsAnotherTable(), InsertOnly: read.IsInsertOnly(),
		SendsNoDeletes: t.Deletes == DeletesOff && !t.DeleteOnFilterExit,
	}
}

func (t *TableConfig) shapeConfig() shape.Config {
	return shape.Config{
		Table: t.Name, Mode: t.SchemaMode, Display: t.Display, ReferenceLinks: t.ReferenceLinks,
		Fields: t.scanTable().RequestedFields(), Types: t.FieldTypes, ByClass: t.SubclassFields,
	}
}
