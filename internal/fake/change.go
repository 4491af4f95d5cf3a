package fake

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"time"
)

// ChangeOption alters how Insert, Update, Delete or Restore behaves.
type ChangeOption func(*change)

type change struct {
	stamp     string
	unstamped bool
	unaudited bool
	racing    bool
	delay     time.Duration
}

// At stamps the change, and its audit row, with t instead of the instance's clock.
func At(t time.Time) ChangeOption { return func(c *change) { c.stamp = Stamp(t) } }

// Unstamped leaves sys_updated_on and sys_mod_count alone. An inserted row gets an empty stamp.
func Unstamped() ChangeOption { return func(c *change) { c.unstamped = true } }

// Racing makes an update that of a writer which loaded the row before its last change, and so stores the same
// sys_mod_count. In that change's second, the two versions then differ only in their content.
func Racing() ChangeOption { return func(c *change) { c.racing = true } }

// Unaudited makes a delete leave no row in sys_audit_delete.
func Unaudited() ChangeOption { return func(c *change) { c.unaudited = true } }

// Late stamps the change now but commits it after d, or just before the next write to the same row if that is sooner.
func Late(d time.Duration) ChangeOption { return func(c *change) { c.delay = d } }

func (in *Instance) newChange(options []ChangeOption) change {
	c := change{stamp: Stamp(in.now())}
	for _, option := range options {
		option(&c)
	}
	return c
}

// Insert adds a row and returns its id. values may set any column, sys_id and the stamps included.
// It panics if the id is taken.
func (in *Instance) Insert(table string, values Row, options ...ChangeOption) string {
	defer in.lock()()
	return in.insert(in.mustTable(table), values, in.newChange(options))
}

func (in *Instance) insert(t *table, values Row, c change) string {
	r := in.newRecord(t, values, c)
	if in.lockRow(t.root(), r.id) != nil {
		panic(fmt.Sprintf("fake: table %q already has a row %q", t.Name, r.id))
	}
	in.commit(transaction{after: r, extra: in.journalEntries(r, values, c)}, c.delay)
	return r.id
}

// Update changes a row and moves its stamp, even if values is empty. It reports whether the row exists.
func (in *Instance) Update(table, id string, values Row, options ...ChangeOption) bool {
	defer in.lock()()
	return in.update(in.mustTable(table), id, values, in.newChange(options))
}

func (in *Instance) update(t *table, id string, values Row, c change) bool {
	before := in.lockRow(t, id)
	if before == nil {
		return false
	}
	after := nextVersion(before, values, c)
	in.commit(transaction{before, after, in.journalEntries(after, values, c)}, c.delay)
	return true
}

// Delete removes a row and files it in sys_audit_delete. It reports whether the row existed.
func (in *Instance) Delete(table, id string, options ...ChangeOption) bool {
	defer in.lock()()
	r := in.lockRow(in.mustTable(table), id)
	if r != nil {
		in.delete(r, in.newChange(options))
	}
	return r != nil
}

func (in *Instance) delete(r *Record, c change) {
	in.commit(transaction{before: r, extra: in.deleteAudit(r, c)}, c.delay)
	in.deleteAttachments(r, c)
}

// deleteAudit returns the row, if any, that a delete leaves in sys_audit_delete.
func (in *Instance) deleteAudit(r *Record, c change) []*Record {
	if c.unaudited || !r.class.auditsDeletes() {
		return nil
	}
	return []*Record{in.newRecord(in.mustTable("sys_audit_delete"), Row{
		"tablename": r.class.Name, "documentkey": r.id, "display_value": r.displayValue(), "payload": payload(r),
	}, change{stamp: c.stamp})}
}

// Restore brings a deleted row back, with a new stamp unless Unstamped is given. It reports whether there was one.
func (in *Instance) Restore(table, id string, options ...ChangeOption) bool {
	defer in.lock()()
	t, c := in.mustTable(table), in.newChange(options)
	if in.lockRow(t.root(), id) != nil {
		return false
	}
	old := t.store.deleted[in.collation.fold(id)]
	if old != nil {
		in.commit(transaction{after: nextVersion(old, nil, c)}, c.delay)
	}
	return old != nil
}

// PruneAudit removes the rows of sys_audit_delete that were created before the given time, and returns their number.
func (in *Instance) PruneAudit(before time.Time) int {
	defer in.lock()()
	limit := Stamp(before)
	audit := slices.Collect(in.mustTable("sys_audit_delete").rows)
	old := slices.DeleteFunc(audit, func(r *Record) bool { return r.created >= limit })
	for _, r := range old {
		replace(r, nil)
	}
	return len(old)
}

// Hide makes a read ACL deny these rows. They still count towards limits, offsets and totals.
func (in *Instance) Hide(table string, ids ...string) { in.setHidden(table, ids, true) }

// Unhide undoes Hide. It does not move the rows' stamps.
func (in *Instance) Unhide(table string, ids ...string) { in.setHidden(table, ids, false) }

func (in *Instance) setHidden(table string, ids []string, hidden bool) {
	defer in.lock()()
	in.version++
	s := in.mustTable(table).store
	for _, id := range ids {
		s.hidden[in.collation.fold(id)] = hidden
	}
}

// HideWhere hides the rows for which hide is true, in place of any earlier predicate; nil hides none.
// hide must not call the instance.
func (in *Instance) HideWhere(table string, hide func(*Record) bool) {
	defer in.lock()()
	in.version++
	in.mustTable(table).hideIf = hide
}

// HideField leaves fields out of every answer for the table and its subclasses.
func (in *Instance) HideField(table string, fields ...string) {
	in.SetAccess(table, func(a *Access) { a.HiddenFields = append(a.HiddenFields, fields...) })
}

func (in *Instance) newRecord(t *table, values Row, c change) *Record {
	r := &Record{class: t, created: cmp.Or(values["sys_updated_on"], c.stamp)}
	if !c.unstamped {
		r.updated = c.stamp
	}
	for _, col := range t.columns {
		if col.Default != "" {
			r.set(col.slot, col.Default)
		}
	}
	if t.NumberPrefix != "" && values["number"] == "" {
		r.set(t.byName["number"].slot, t.nextNumber())
	}
	r.setAll(values)
	if r.id == "" {
		r.id = in.newID()
	}
	return r
}

func nextVersion(before *Record, values Row, c change) *Record {
	after := before.clone()
	if !c.unstamped {
		after.updated = c.stamp
	}
	if !c.unstamped && !c.racing {
		after.modCount++
	}
	after.setAll(values)
	after.id = before.id
	return after
}

func (in *Instance) journalEntries(r *Record, values Row, c change) (entries []*Record) {
	filedUnder := r.class
	if in.settings.JournalUnderBase {
		filedUnder = r.class.root()
	}
	for _, col := range r.class.columns {
		if col.kind == kindJournal && values[col.Name] != "" {
			entries = append(entries, in.newRecord(in.mustTable("sys_journal_field"), Row{
				"name": filedUnder.Name, "element": col.Name, "element_id": r.id, "value": values[col.Name],
				"sys_created_by": in.settings.Username,
			}, change{stamp: c.stamp}))
		}
	}
	return entries
}

func (t *table) nextNumber() string {
	t.numbers++
	return fmt.Sprintf("%s%07d", t.NumberPrefix, 10000+t.numbers)
}

func (t *table) root() *table {
	for t.parent != nil {
		t = t.parent
	}
	return t
}

var auditedSystemTables = []string{
	"sys_user", "sys_user_group", "sys_user_role", "sys_user_has_role", "sys_user_grmember", "sys_group_has_role",
	"sys_security_acl_role",
}

func (t *table) auditsDeletes() bool {
	return !t.NoAuditDelete && (!strings.HasPrefix(t.Name, "sys_") || slices.Contains(auditedSystemTables, t.Name))
}

func payload(r *Record) string {
	var b strings.Builder
	b.WriteString("<" + r.class.Name + ">")
	for _, c := range r.class.columns {
		b.WriteString("<" + c.Name + ">")
		_ = xml.EscapeText(&b, []byte(c.read(r))) // a strings.Builder cannot fail
		b.WriteString("</" + c.Name + ">")
	}
	return b.String() + "</" + r.class.Name + ">"
}
