package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// AuditTable records deletes.
	AuditTable       = "sys_audit_delete"
	classKey, rowKey = scan.FirstExtraKey, scan.FirstExtraKey + 1
)

var errAuditHidden = errors.New("it has rows, but ACLs hide them all from the user")

// deletion is a row of the audit. That files it under the deleted row's own class, not the table that is read.
type deletion struct {
	emit.Deletion
	// classes are that class and those that it extends.
	classes []string
}

// AuditReader reads the delete audit from the instance, and reports to the monitor of whoever it reads for.
type AuditReader struct {
	src     *scan.Source
	prober  *scan.Prober
	monitor *health.Monitor
	start   *auditStart
}

// maxClassList is the longest list of classes, in bytes, that goes into a query.
const maxClassList = 2000

// classTerm selects the deletions of some classes. It is "" if they are too many to name.
func classTerm(classes []string) string {
	list := strings.Join(classes, ",")
	if len(list) > maxClassList || slices.ContainsFunc(classes, func(class string) bool { return servicenow.CheckTableName(class) != nil }) {
		return ""
	}
	return "tablenameIN" + list
}

// auditQuery says whose deletions are wanted, with those of their subclasses.
type auditQuery struct {
	tables []string
	// term has the instance leave the others out, unless it is "".
	term string
	// provisional is as in scan.Read.
	provisional bool
}

// scan calls each with every page's deletions.
func (r *AuditReader) scan(ctx context.Context, s scan.Span, q auditQuery, each func([]deletion, checkpoint.Position) error) error {
	read, wanted := scan.Read{Span: s, Provisional: q.provisional}, q.tables
	if q.term != "" {
		read.Terms = []string{q.term}
	}
	return r.src.Scan(ctx, read, func(rows []servicenow.Record, at checkpoint.Position) error {
		var found []deletion
		for _, row := range rows {
			if !row.Has(classKey) || !row.Has(rowKey) {
				return fmt.Errorf("row %s of %s has no tablename or documentkey; let the user read both fields", row.ID, AuditTable)
			}
			classes, err := r.ancestry(ctx, row.Keys[classKey], row.Stamp+r.src.Instance().Window)
			if err != nil {
				return err
			}
			if id := row.Keys[rowKey]; id != "" && slices.ContainsFunc(classes, func(c string) bool { return slices.Contains(wanted, c) }) {
				found = append(found, deletion{emit.Deletion{AuditID: row.ID, ID: id, Stamp: row.Stamp, Class: classes[0]}, classes})
			}
		}
		return each(found, at)
	})
}

func (r *AuditReader) ancestry(ctx context.Context, class string, certainAt servicenow.Stamp) (chain []string, err error) {
	classes := r.src.Instance().Catalog.Classes()
	if classes.WorthLoading(class, certainAt) {
		err = r.loadClasses(ctx, class)
	}
	chain, _ = classes.Ancestry(class)
	return chain, err
}

// knowsClass loads the classes unless this one is known already.
func (r *AuditReader) knowsClass(ctx context.Context, class string) (known bool, err error) {
	classes := r.src.Instance().Catalog.Classes()
	if _, known = classes.Ancestry(class); !known && !classes.WereJustDenied() {
		err = r.loadClasses(ctx, class)
		_, known = classes.Ancestry(class)
	}
	return known, err
}

func (r *AuditReader) loadClasses(ctx context.Context, sought string) error {
	return r.monitor.RetryDictionary(ctx, func() error {
		hidden, err := r.src.Instance().Catalog.Classes().Load(ctx, sought)
		if hidden > 0 {
			r.monitor.WarnOnce("ACLs hide %d rows of sys_db_object; if one is a subclass of a table that is read, its deletes are missed. "+
				"Let the user read every row", hidden)
		}
		return err
	})
}

// auditProof is what a probe of the audit has shown.
type auditProof struct {
	scan.Proof
	// byClass says that a term on the class finds a row of that class. Under some settings a denied one finds nothing.
	byClass bool
}

// probe checks that the audit can be read. A denied one can look empty, so no table moves on until it has shown a row.
func (r *AuditReader) probe(ctx context.Context) (proof auditProof, err error) {
	probed, err := r.prober.Probe(ctx)
	proof.Proof = probed.Proof
	switch {
	case err != nil:
	case probed.HiddenPages > 0:
		err = errAuditHidden
	case probed.Proof == scan.NothingToRead:
		r.monitor.WarnOnce("%s shows no rows: either nothing has been deleted, or the user may not read it. "+
			"The position for deletes stays where it is until a row shows", AuditTable)
	case probed.Proof == scan.StampsProven:
		if term := classTerm([]string{probed.Row.Keys[classKey], AuditTable}); term != "" {
			proof.byClass, err = scan.Finds(ctx, r.src, probed.Row.ID, term)
		}
	}
	return proof, err
}

func withRemedy(err error) error {
	if servicenow.IsRefusal(err) || errors.Is(err, errAuditHidden) {
		return fmt.Errorf("deletes needs to read %s: %w; add a read ACL on it for the user, or set deletes: off", AuditTable, err)
	}
	return err
}

// Check probes the audit, as the reader does at start-up.
func (r *AuditReader) Check(ctx context.Context) error {
	proof, err := r.probe(ctx)
	if err == nil && proof.Proof == scan.StampsProven && !proof.byClass {
		r.monitor.WarnOnce("the user may not query %s by tablename, so every table's deletes are fetched; "+
			"grant it query_match and query_range on that field", AuditTable)
	}
	return withRemedy(err)
}

// warnIfPruned compares how far deletes have been read with the oldest row that the audit still has.
func (r *AuditReader) warnIfPruned(ctx context.Context, reached servicenow.Stamp, hadRows bool) {
	const consequence = "If it was pruned, deletes from that time are lost; `snconnect verify --repair` finds and sends them"
	switch oldest, err := r.start.look(ctx, r.src); {
	case err != nil: // The table is stopping.
	case !oldest.Answered:
		r.monitor.Reportf(health.Warning, "could not check whether %s has been pruned since %v", AuditTable, reached)
	case len(oldest.Records) == 0 && hadRows:
		r.monitor.Reportf(health.Error, "%s has been emptied since deletes were read up to %v. %s", AuditTable, reached, consequence)
	case len(oldest.Records) > 0 && oldest.Records[0].Stamp > reached:
		level := health.Error
		if !hadRows {
			level = health.Warning // More likely this is the first row that it has ever had.
		}
		r.monitor.Reportf(level, "the oldest row of %s is from %v, but deletes have been read only up to %v. %s",
			AuditTable, oldest.Records[0].Stamp, reached, consequence)
	}
}

// DeletedSince returns the latest audited delete of each row, of any table, by lower-case id.
func (r *AuditReader) DeletedSince(ctx context.Context, since servicenow.Stamp) (map[string]servicenow.Stamp, error) {
	return r.latest(ctx, []string{r.src.Table().CursorField + ">=" + since.String()})
}

// DeletedAt is DeletedSince for the given ids. Rows whose delete was not audited, or has been pruned, are left out.
func (r *AuditReader) DeletedAt(ctx context.Context, ids []string) (map[string]servicenow.Stamp, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return len(id) > 32 || strings.Contains(id, ",") || servicenow.CheckValue(id) != nil
	})
	var terms []string
	for part := range slices.Chunk(ids, scan.MaxIDsPerQuery) {
		terms = append(terms, "documentkeyIN"+strings.Join(part, ","))
	}
	deleted, err := r.latest(ctx, terms)
	if servicenow.KindOf(err) == servicenow.KindQueryDenied {
		return r.DeletedSince(ctx, 0) // The reader never queries that field, so the user may lack the right.
	}
	return deleted, err
}

func (r *AuditReader) latest(ctx context.Context, terms []string) (map[string]servicenow.Stamp, error) {
	deleted := map[string]servicenow.Stamp{}
	for _, term := range terms {
		err := r.src.Scan(ctx, scan.Read{Terms: []string{term}}, func(rows []servicenow.Record, _ checkpoint.Position) error {
			for _, row := range rows {
				id := strings.ToLower(row.Keys[rowKey])
				deleted[id] = max(deleted[id], row.Stamp)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return deleted, nil
}
