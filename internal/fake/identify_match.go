package fake

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	runsOn = "Runs on::Runs"
	// tooManyDuplicates is how many matches it takes for none to be chosen.
	tooManyDuplicates = 5
)

var (
	defaultDataSources = []string{"ServiceNow", "ImportSet", "Manual Entry"}
	relationTypes      = []string{
		runsOn, "Hosted on::Hosts", "Contains::Contained by", "Depends on::Used by", "Members::Member of", "Owns::Owned by",
		"Virtualized by::Virtualizes",
	}
)

// ci is an item, with any repeats of it in the payload.
type ci struct {
	ciResult
	input  ciInput
	values Row
	class  *table
	// host is what an application runs on, which is part of its identity.
	host *ci
	// found is the CI that it matches.
	found *Record
}

type ciRelation struct {
	ciResult
	parent, child int // in the payload
	kind          string
}

// identify decides what each item and relation is, and writes nothing.
func (j *identification) identify() {
	j.readRelations()
	j.byInput = make([]*ci, len(j.payload.Items))
	seen := map[string]*ci{}
	for _, applications := range []bool{false, true} { // Hosts come first.
		for i, input := range j.payload.Items {
			if class := j.in.table(input.Class); class.isA(j.in.mustTable("cmdb_ci_appl")) == applications {
				j.add(i, &ci{ciResult: ciResult{Class: input.Class, Operation: "INSERT"}, input: input, values: input.row(), class: class}, seen)
			}
		}
	}
	for _, r := range j.relations {
		if r.written() && (!j.byInput[r.parent].written() || !j.byInput[r.child].written()) {
			r.fail(cmp.Or(j.settings.LooseEndsAs, "ABANDONED"), "Abandoning the relation, since one of its ends failed")
		}
	}
	if j.hasError() && !j.options.partialCommits {
		j.abandonAll()
	}
}

func (j *identification) abandonAll() {
	abandon := func(r *ciResult) {
		if r.ErrorCount == 0 {
			r.fail("ABANDONED", "Too many other errors")
		}
	}
	for _, c := range j.cis {
		abandon(&c.ciResult)
	}
	for _, r := range j.relations {
		abandon(&r.ciResult)
	}
}

func (j *identification) indexOf(internalID string) int {
	return slices.IndexFunc(j.payload.Items, func(item ciInput) bool { return internalID != "" && item.ID == internalID })
}

func (j *identification) readRelations() {
	end := func(index *int, internalID string) int {
		if index == nil {
			return j.indexOf(internalID)
		}
		return *index
	}
	for i, input := range j.payload.Relations {
		r := &ciRelation{ciResult: ciResult{Class: "cmdb_rel_ci", Operation: "INSERT", Inputs: []int{i}}, kind: input.Type}
		r.parent, r.child = end(input.Parent, input.ParentID), end(input.Child, input.ChildID)
		if min(r.parent, r.child) < 0 || max(r.parent, r.child) >= len(j.payload.Items) {
			r.fail("INVALID_INPUT_DATA", "In payload a relation names an item that is not there")
		} else if !slices.Contains(relationTypes, r.kind) {
			r.fail("INVALID_INPUT_DATA", "In payload invalid relation type ["+r.kind+"]")
		}
		j.relations = append(j.relations, r)
	}
}

// add merges the item into an earlier one with the same marks, or else matches it.
func (j *identification) add(index int, c *ci, seen map[string]*ci) {
	c.Inputs, j.byInput[index] = []int{index}, c
	if j.check(index, c); c.written() {
		marks := j.marks(c)
		if at := slices.IndexFunc(marks, func(mark string) bool { return seen[mark] != nil }); at < 0 {
			j.match(c)
		} else if first := seen[marks[at]]; j.options.deduplicate {
			first.Inputs, j.byInput[index] = append(first.Inputs, index), first
			maps.Copy(first.values, c.values)
			return
		} else {
			c.fail("DUPLICATE_PAYLOAD_RECORDS", "Found duplicate items in the payload")
		}
		for _, mark := range marks {
			seen[mark] = cmp.Or(seen[mark], c)
		}
	}
	j.cis = append(j.cis, c)
}

func (j *identification) check(index int, c *ci) {
	sources := j.settings.DataSources
	if len(sources) == 0 {
		sources = defaultDataSources
	}
	known := func(source string) bool {
		return slices.Contains(sources, source) || j.dryRun && j.settings.DryRunAnySource
	}
	badSource := func(source string) {
		c.fail("INVALID_INPUT_DATA", "In payload invalid data source ["+source+"] exist. "+
			"You need to provide a valid choice value from field [discovery_source] in table [cmdb_ci]")
	}
	var refusal string
	if j.settings.Refuse != nil && !j.dryRun {
		refusal = j.settings.Refuse(c.values)
	}
	switch own, field := c.input.Source.Name, c.values["discovery_source"]; {
	case j.source == "", !known(j.source) && j.settings.BadSourceIsFiled:
		c.Operation, c.Warnings = "INSERT_AS_INCOMPLETE", []ciProblem{{"INVALID_INPUT_DATA", "The payload was filed as incomplete"}}
	case !known(j.source):
		badSource(j.source)
	case own != "" && !known(own):
		badSource(own)
	case field != "" && !known(field) && j.settings.ChecksSourceField:
		badSource(field)
	case c.input.ID != "" && j.indexOf(c.input.ID) != index:
		c.fail("INVALID_INPUT_DATA", "In payload the internal_id ["+c.input.ID+"] is not unique")
	case c.class == nil:
		c.fail("INVALID_INPUT_DATA", "In payload invalid class ["+c.Class+"]")
	case c.class.Name == "cmdb_ci" || c.class.byName["name"] == nil:
		c.fail("IDENTIFICATION_RULE_MISSING", "Identity Rule Missing for table ["+c.Class+"]")
	case refusal != "":
		c.fail(refusal, "The item was refused")
	case c.class.isA(j.in.mustTable("cmdb_ci_appl")):
		j.findHost(index, c)
	}
}

func (j *identification) findHost(index int, c *ci) {
	for _, r := range j.relations {
		if r.written() && r.parent == index && r.kind == runsOn {
			c.host = j.byInput[r.child]
		}
	}
	if c.host == nil {
		j.lacks(c, "MISSING_DEPENDENCY", "In payload no relations defined for dependent class ["+c.Class+"]")
	} else if !c.host.written() {
		c.fail("ABANDONED", "Abandoning the item, since it depends on one that failed")
	}
}

// lacks fails an item that a later payload could complete, or with partial payloads files it with only a warning.
func (j *identification) lacks(c *ci, code, message string) {
	if j.options.partialPayloads {
		c.Operation, c.SysID, c.Warnings = "INSERT_AS_PARTIAL", "Unknown", []ciProblem{{code, message}}
	} else {
		c.fail(code, message)
	}
}

// family is the class whose identification rule applies.
func (j *identification) family(c *ci) *table {
	if hardware := j.in.mustTable("cmdb_ci_computer"); c.class.isA(hardware) {
		return hardware
	}
	return c.class
}

// sourceID is that of the item's row in sys_object_source, or "" if it has no native key.
func (j *identification) sourceID(c *ci) string {
	if c.input.Source.Name == "" || c.input.Source.Key == "" {
		return ""
	}
	return stableID("sys_object_source", c.input.Source.Name+"/"+c.input.Source.Key)
}

// marks are what two items of a payload have in common if they are one CI.
func (j *identification) marks(c *ci) (marks []string) {
	scope := j.family(c).Name
	if c.host != nil && (!j.settings.MergesNamesakes || j.sourceID(c) != "") {
		scope += "@" + j.marks(c.host)[0]
	}
	for _, field := range []string{"sys_id", "serial_number", "name"} {
		if c.values[field] != "" {
			marks = append(marks, scope+"."+field+"="+strings.ToLower(c.values[field]))
		}
	}
	if id := j.sourceID(c); id != "" {
		marks = append(marks, id)
	}
	for _, serial := range c.serials() {
		marks = append(marks, "lookup="+serial)
	}
	return marks
}

func (c *ci) serials() (serials []string) {
	for _, row := range c.input.Lookup {
		if serial := row.row()["serial_number"]; row.Class == "cmdb_serial_number" && serial != "" {
			serials = append(serials, serial)
		}
	}
	return serials
}

func (j *identification) match(c *ci) {
	root := c.class.root()
	if id := c.values["sys_id"]; id != "" {
		if c.found = root.find(id); c.found == nil {
			c.fail("INVALID_INPUT_DATA", "In payload invalid sys_id ["+id+"] for class ["+c.Class+"]")
		}
		return
	}
	if source := j.in.mustTable("sys_object_source").find(j.sourceID(c)); source != nil {
		if c.found = root.find(source.Get("target_sys_id")); c.found != nil {
			return
		}
	}
	if c.values["name"] == "" && c.values["serial_number"] == "" && len(c.serials()) == 0 {
		// The instance quotes the item, to which it has added the data source.
		j.lacks(c, "MISSING_MATCHING_ATTRIBUTES", fmt.Sprintf("In payload missing minimum set of input values for criterion (matching) "+
			`attributes. Add these input values in payload item '{"className":%q,"values":{"discovery_source":%q}}'`, c.Class, j.source))
		return
	}
	if matches := j.matchesByRule(c); len(matches) >= tooManyDuplicates {
		c.fail("MULTIPLE_DUPLICATE_RECORDS", "Found multiple duplicate records in table ["+c.Class+"]")
	} else if len(matches) > 0 {
		c.found = slices.MinFunc(matches, func(a, b *Record) int { return strings.Compare(a.created, b.created) })
	} else if j.source == j.settings.MayOnlyUpdate && c.class.isA(j.in.mustTable("cmdb_ci_server")) {
		j.lacks(c, "INSERT_NOT_ALLOWED_FOR_SOURCE", "Insert into ["+c.Class+"] is blocked for data source ["+j.source+"] by IRE data source rule")
	}
}

// matchesByRule tries the serial look-up, the serial number and then the name.
func (j *identification) matchesByRule(c *ci) (matches []*Record) {
	family, lookups := j.family(c), j.in.mustTable("cmdb_serial_number")
	keep := func(r *Record) {
		if r != nil && (c.host == nil || c.host.found != nil && j.in.related(r.id, runsOn, c.host.found.id)) {
			matches = append(matches, r)
		}
	}
	for _, serial := range c.serials() {
		lookups.eachEqual(lookups.byName["serial_number"], serial, func(row *Record) { keep(family.find(row.Get("cmdb_ci"))) })
	}
	for _, field := range []string{"serial_number", "name"} {
		if column := family.byName[field]; len(matches) == 0 && column != nil && c.values[field] != "" {
			family.eachEqual(column, c.values[field], keep)
		}
	}
	return matches
}
