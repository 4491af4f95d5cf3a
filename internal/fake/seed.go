package fake

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Seeding describes rows to make in bulk.
type Seeding struct {
	Rows        int
	From        time.Time       // the first stamp; zero is 30 days ago, and then a zero Span is 29 days
	Span        time.Duration   // stamps are spread evenly over this; zero puts them all in one second
	PrefixShare float64         // the share of ids that start with "a1b2"
	HiddenShare float64         // the share of rows that are hidden
	Values      func(i int) Row // further values of row i, sys_id and stamps included; must not call the instance
}

// templates is how many different sets of shared values seeded rows have.
const templates = 60

// Seed adds rows, with realistic values for the built-in tables, and returns their ids in stamp order.
// The rows count as having always been there, even on a lagging replica.
func (in *Instance) Seed(table string, s Seeding) []string {
	defer in.lock()()
	t := in.mustTable(table)
	if s.From.IsZero() {
		s.From, s.Span = in.now().AddDate(0, 0, -30), cmp.Or(s.Span, 29*24*time.Hour)
	}
	shared := make([]*template, min(s.Rows, templates))
	for i := range shared {
		shared[i] = newTemplate(t, i, s.From)
	}
	ids, records := make([]string, s.Rows), make([]*Record, s.Rows)
	var stamp string
	var second int64
	for i := range records {
		at := s.From.Add(time.Duration(float64(s.Span) * float64(i) / float64(s.Rows)))
		if stamp == "" || at.Unix() != second {
			stamp, second = Stamp(at), at.Unix()
		}
		r := &Record{class: t, id: in.newID(), created: stamp, updated: stamp, shared: shared[i%len(shared)]}
		if in.random.Float64() < s.PrefixShare {
			r.id = "a1b2" + r.id[4:]
		}
		if t.NumberPrefix != "" {
			r.set(t.byName["number"].slot, t.nextNumber())
		} else if name := t.byName["name"]; name != nil {
			r.set(name.slot, "item-"+strconv.Itoa(i+1))
		}
		if s.Values != nil {
			r.setAll(s.Values(i))
		}
		if in.random.Float64() < s.HiddenShare {
			t.store.hidden[in.collation.fold(r.id)] = true
		}
		ids[i], records[i] = r.id, r
	}
	in.version++
	t.load(records)
	return ids
}

// SeedHeavy defines a table whose rows each hold so many bytes of text in the column "text", and seeds it.
// The rows share that text, so they cost the instance no memory until they are served.
func (in *Instance) SeedHeavy(table string, rows, bytes int) []string {
	in.Define(Table{Name: table, Columns: []Column{{Name: "text"}}})
	const sentence = "The service restarted, and the log holds nothing that says why. "
	values := Row{"text": strings.Repeat(sentence, bytes/len(sentence)+1)[:bytes]}
	return in.Seed(table, Seeding{Rows: rows, Values: func(int) Row { return values }})
}

// load adds records to every index, including those that readers are sure to need, so that no request pays for them.
func (t *table) load(records []*Record) {
	if len(records) > smallTable {
		t.index(idColumn)
		t.index(cmp.Or(t.byName["sys_updated_on"], t.byName["sys_created_on"]))
	}
	want := t.store.byID.Len() + len(records)
	sorted := map[int][]*Record{} // by slot; inserting in order is several times faster
	for class := t; class != nil; class = class.parent {
		for _, x := range class.indexes {
			if sorted[x.column.slot] == nil {
				sorted[x.column.slot] = slices.SortedFunc(slices.Values(records), x.compare)
			}
			for _, r := range sorted[x.column.slot] {
				x.ReplaceOrInsert(r)
			}
		}
	}
	if t.store.byID.Len() != want {
		panic("fake: a seeded id is already in table " + t.Name)
	}
}

const sampleDetails = `.
It began this morning and affects several people on the same floor. A restart did not help.

Steps so far:
1. Checked the status page, which shows no outage.
2. Compared the settings with those of a machine that works.
3. Collected the logs from C:\ProgramData\Logs and attached them.

The caller can be reached at the service desk until 17:00.`

func newTemplate(t *table, n int, at time.Time) *template {
	shared := &template{values: make([]string, len(t.store.slots)), quoted: make([]string, len(t.store.slots))}
	sample := sampleValues(t, n, at)
	for _, c := range t.columns {
		if value := cmp.Or(sample[c.Name], c.Default); c.slot >= fixedSlots {
			shared.values[c.slot], shared.quoted[c.slot] = value, string(appendString(nil, c.shown(value)))
		}
	}
	return shared
}

var sampleProblems = []string{
	"VPN drops every few minutes", "Disk almost full on the reporting server", "Cannot open the \"Payroll\" application",
	"Printer on floor 3 jams", "Database replica is falling behind", "Café kiosk shows a blank screen", "Email is delayed",
}

// sampleValues returns the nth set of plausible values for a built-in table. It may name columns that t lacks.
func sampleValues(t *table, n int, at time.Time) Row {
	pick := func(options ...string) string { return options[n%len(options)] }
	agent, group := agentID(1+n%agents), groupID(1+n%groups)
	switch t.root().Name {
	case "task":
		row := Row{
			"short_description": pick(sampleProblems...), "assigned_to": agent, "assignment_group": group,
			"description": pick(sampleProblems...) + sampleDetails, "resolved_by": agent,
			"caller_id": agentID(1 + (n+7)%agents), "opened_by": agent, "opened_at": Stamp(at), "approval": "not requested",
			"priority": pick("1", "2", "3", "4", "5"), "impact": pick("1", "2", "3"), "urgency": pick("2", "3"), "made_sla": "true",
			"category": pick("network", "hardware", "software", "database"), "contact_type": pick("phone", "email", "self-service"),
			"escalation": "0", "reassignment_count": pick("0", "1", "2"), "reopen_count": "0", "child_incidents": "0", "notify": "1",
			"upon_approval": "proceed", "upon_reject": "cancel", "sys_domain_path": "/", "business_duration": "1970-01-01 02:30:00",
			"sys_created_by": "system", "sys_updated_by": "system", "requested_by": agent, "backout_plan": "Restore the last release.",
		}
		if state := t.byName["state"]; state != nil && len(state.Choices) > 0 {
			row["state"] = state.Choices[n%len(state.Choices)].Value
			row["incident_state"], row["active"] = row["state"], strconv.FormatBool(n%len(state.Choices) < len(state.Choices)-2)
		}
		return row
	case "cmdb_ci":
		return Row{
			"ip_address": "192.0.2." + strconv.Itoa(n+1), "environment": pick("Production", "Test", "Development"), "install_status": "1",
			"owned_by": agent, "support_group": group, "cost": pick("1299.5", "420"), "purchase_date": at.Format(time.DateOnly),
			"last_discovered": Stamp(at), "dns_domain": "example.com", "os": "Linux", "cpu_count": pick("4", "8", "16"),
			"sys_created_by": "discovery", "sys_updated_by": "discovery",
		}
	case "syslog":
		return Row{"level": pick("0", "1", "2"), "source": "scheduler", "message": pick(sampleProblems...)}
	}
	return nil
}

// BulkUpdate gives the first n rows in id order the same values and one stamp, and returns how many it changed.
func (in *Instance) BulkUpdate(table string, n int, values Row, options ...ChangeOption) int {
	defer in.lock()()
	t, c := in.mustTable(table), in.newChange(options)
	rows := slices.Collect(t.rows)
	rows = rows[:min(len(rows), max(n, 0))]
	for _, r := range rows {
		in.update(t, r.id, values, c)
	}
	return len(rows)
}
