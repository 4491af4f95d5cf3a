package capture

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// openDeletes proves that a table's deletes can be found.
func openDeletes(ctx context.Context, s *session) (*deleteTail, error) {
	a := s.reader.audit
	d := &deleteTail{session: s, audit: a, auditSrc: a.newSource(s.status)}
	knowsClasses := false
	err := a.with(ctx, d.auditSrc, func() error {
		if !a.classes.knows(s.conf.Name) {
			if err := a.classes.load(ctx, a.src); err != nil {
				return err
			}
		}
		knowsClasses = a.classes.knows(s.conf.Name)
		if a.follower != nil {
			return nil
		}
		if err := a.prove(ctx); err != nil || a.follower != nil {
			return err
		}
		s.status.warnOnce("%s shows no rows: either nothing has been deleted, or the user may not read it. "+
			"The position for deletes stays where it is until a row shows", auditTable)
		return nil
	})
	if err == nil && !knowsClasses {
		err = d.checkNoSubclasses(ctx)
	}
	return d, err
}

// checkNoSubclasses lets a user without rights to sys_db_object go on with a table whose rows are all of its own class.
func (d *deleteTail) checkNoSubclasses(ctx context.Context) error {
	const field = "sys_class_name"
	req := d.src.keysRequest(field+"!="+d.conf.Name, min(d.conf.PageSize, sampleRows))
	req.Fields, req.Keys = []string{field}, []string{field}
	var answer servicenow.Page
	err := d.status.persist(ctx, func() (err error) {
		answer, err = d.shared.Client.ListOnce(ctx, req)
		return err
	})
	if err != nil && servicenow.KindOf(err) != servicenow.KindQueryDenied {
		return err
	}
	for _, row := range answer.Rows {
		if class := row.Keys[0]; class != "" && class != d.conf.Name {
			return fmt.Errorf("the table has rows of the subclass %s, whose deletes cannot be found without reading sys_db_object; "+
				"grant the user read access to its name and super_class, or set deletes: off", class)
		}
	}
	d.status.warnOnce("the user cannot read this table's entry in sys_db_object, so deletes from any subclass that it gains will be missed")
	return nil
}

// recover works out which unsettled deletions were acted on before the restart. It sends nothing.
func (d *deleteTail) recover(ctx context.Context, resumed bool) error {
	stored := *d.state.Deletes
	d.handled = newMemory(d.shared.MaxRemembered, sliceWidth(d.window), stored.Settled)
	d.reached = stored.Position.Stamp
	if resumed {
		d.warnIfPruned(ctx)
	}
	if len(stored.Digests) == 0 {
		return nil
	}

	listed := newMemory(d.shared.MaxRemembered, Stamp(stored.Slice), stored.Settled)
	// A stop in the middle of a poll leaves deletions handled beyond the position.
	until := max(d.reached+1, slices.Max(slices.Collect(maps.Keys(stored.Digests)))+Stamp(stored.Slice))
	var deletions []deletion
	err := d.scanAudit(ctx, between(stored.Settled, until), func(found []deletion, _ Position) error {
		return d.lookUp(ctx, found, false, func(part []deletion, rows []*record) error {
			for i, del := range part {
				if len(deletions) < d.shared.MaxRemembered {
					deletions = append(deletions, del)
					listed.put(del.key, outcomeOf(del, rows[i]))
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	// After a crash, a row that is there may have had its delete sent since the checkpoint.
	d.handled.adopt(listed, stored, func(v version) bool { return v.state != present })
	for _, del := range deletions {
		switch outcome, ok := d.handled.versions[del.key]; {
		case !ok:
		case outcome.state == present:
			d.doubt(del, d.now())
			if _, remembered := d.rows.sent.versions[keyOf(del.id)]; !remembered && d.rows.followsExits() {
				d.handled.remove(del.key) // As in note: the tail could take it for a filter exit.
			}
		case outcome.state == absent && d.rows.sent.isNews(keyOf(del.id), deletedAt(del.stamp)):
			d.note(del, outcome, deletedAt(del.stamp))
		}
	}
	return nil
}

// warnIfPruned compares the position with the oldest row that the audit still has.
func (d *deleteTail) warnIfPruned(ctx context.Context) {
	const consequence = "If it was pruned, deletes from that time are lost; `snconnect verify --repair` finds and sends them"
	p := d.auditSrc.peek(ctx, read{span: between(Beginning, d.now()+1)}, 0, false)
	switch {
	case p.limit == 0:
		d.status.warnf("could not check whether %s has been pruned since %v", auditTable, d.reached)
	case len(p.records) == 0 && d.state.AuditSeen:
		d.status.errorf("%s has been emptied since deletes were read up to %v. %s", auditTable, d.reached, consequence)
	case len(p.records) > 0 && p.records[0].stamp > d.reached:
		report := d.status.errorf
		if !d.state.AuditSeen {
			report = d.status.warnf // More likely this is the first row that it has ever had.
		}
		report("the oldest row of %s is from %v, but deletes have been read only up to %v. %s", auditTable, p.records[0].stamp, d.reached, consequence)
	}
}
