package fake

import (
	"fmt"
	"maps"
	"slices"
)

// commit writes what identify has found nothing wrong with. A dry run only works out the operations.
func (j *identification) commit() {
	for _, c := range j.cis {
		if c.written() {
			j.commitItem(c)
		}
	}
	for _, r := range j.relations {
		if r.written() {
			j.commitRelation(r)
		}
	}
	for _, reference := range j.payload.References {
		from, to := j.indexOf(reference.ReferencedBy), j.indexOf(reference.Referenced)
		if min(from, to) < 0 || j.dryRun {
			continue
		}
		if c, target := j.byInput[from], j.byInput[to]; c.written() && target.written() && c.class.byName[reference.Field] != nil {
			j.in.update(c.class.root(), c.SysID, Row{reference.Field: target.SysID}, j.in.newChange(nil))
		}
	}
}

func (j *identification) commitItem(c *ci) {
	if c.found != nil {
		c.found = j.in.lockRow(c.class.root(), c.found.id) // It may have changed while Racing.
	}
	if c.found != nil {
		c.SysID, c.Operation = c.found.id, reclassification(c)
	}
	values := j.acceptedValues(c)
	if c.Operation == "UPDATE" && !changes(c.found, values) {
		c.Operation = "NO_CHANGE"
	}
	if j.dryRun {
		return
	}
	stored, now := maps.Clone(values), j.in.newChange(nil)
	if c.class.byName["discovery_source"] != nil {
		stored["discovery_source"], stored["last_discovered"] = j.source, now.stamp
	}
	write := Write{Seq: j.seq, Operation: operationUpdate, Table: c.class.Name, Values: values, Unchanged: c.Operation == "NO_CHANGE"}
	if c.found == nil {
		c.SysID, write.Operation = j.in.insert(c.class, stored, now), operationInsert
	} else {
		j.in.reclassify(c.found, c.class, stored, now)
	}
	write.ID = c.SysID
	j.in.logWrite(write)
	j.commitRows(c, now)
}

// reclassification returns the operation for an item that has matched. If its settings forbid a move, it takes the CI's class.
func reclassification(c *ci) string {
	operation, forbiddenBy := "UPDATE_WITH_SWITCH", "updateWithoutSwitch"
	if c.class.isA(c.found.class) {
		operation, forbiddenBy = "UPDATE_WITH_UPGRADE", "updateWithoutUpgrade"
	} else if c.found.class.isA(c.class) {
		operation, forbiddenBy = "UPDATE_WITH_DOWNGRADE", "updateWithoutDowngrade"
	}
	if c.class == c.found.class || c.input.Settings[forbiddenBy] {
		c.class = c.found.class
		return "UPDATE"
	}
	return operation
}

// acceptedValues drops what the class lacks without a word.
func (j *identification) acceptedValues(c *ci) Row {
	values := j.in.storedRow(c.class, c.values)
	for _, name := range j.settings.MaskedAttributes {
		if _, sent := values[name]; sent {
			delete(values, name)
			c.Masked = append(c.Masked, name)
		}
	}
	return values
}

func (in *Instance) storedRow(t *table, sent Row) Row {
	values := Row{}
	for name, text := range sent {
		if c := t.byName[name]; c != nil && c.slot != slotID && !slices.Contains(platformFields, name) {
			if value, ok := in.storedForm(c, text, false); ok {
				values[name] = value
			}
		}
	}
	return values
}

func changes(r *Record, values Row) bool {
	for name, value := range values {
		if r.Get(name) != value {
			return true
		}
	}
	return false
}

// commitRows writes the item's source, and its lookup and related rows.
func (j *identification) commitRows(c *ci, now change) {
	upsert := func(t *table, id string, values Row) {
		if values["sys_id"] = id; !j.in.update(t, id, values, now) {
			j.in.insert(t, values, now)
		}
	}
	if id, source := j.sourceID(c), c.input.Source; id != "" {
		upsert(j.in.mustTable("sys_object_source"), id, Row{
			"name": source.Name, "source_feed": source.Feed, "id": source.Key, "last_scan": source.Recency,
			"target_table": c.class.Name, "target_sys_id": c.SysID,
		})
	}
	for _, row := range slices.Concat(c.input.Lookup, c.input.Related) {
		if t := j.in.table(row.Class); t != nil {
			values := row.row()
			values["cmdb_ci"] = c.SysID
			upsert(t, stableID(t.Name, fmt.Sprint(values)), j.in.storedRow(t, values))
		}
	}
}

func (j *identification) commitRelation(r *ciRelation) {
	parent, child := j.byInput[r.parent].SysID, j.byInput[r.child].SysID
	if j.in.related(parent, r.kind, child) {
		r.Operation = "NO_CHANGE"
	} else if !j.dryRun {
		j.in.relate(parent, r.kind, child, relationID(parent, r.kind, child))
	}
	if !j.dryRun {
		r.SysID = relationID(parent, r.kind, child)
	}
}

// relationID finds a relationship without a search through all those of one end. It misses those that the API did not make.
func relationID(parent, kind, child string) string { return stableID("cmdb_rel_ci", parent+kind+child) }

func (in *Instance) related(parent, kind, child string) bool {
	return in.mustTable("cmdb_rel_ci").find(relationID(parent, kind, child)) != nil
}
