package fake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// columns reads a list of name[:type[:detail]], where the detail is a reference's table or a string's length.
func columns(list string, more ...Column) []Column {
	for _, spec := range strings.Fields(list) {
		parts := append(strings.Split(spec, ":"), "", "")
		c := Column{Name: parts[0], Type: parts[1]}
		if length, err := strconv.Atoi(parts[2]); err == nil {
			c.MaxLength = length
		} else {
			c.Reference = parts[2]
		}
		more = append(more, c)
	}
	return more
}

// choice reads a comma-separated list of value[=label].
func choice(name, internalType, defaultValue, list string) Column {
	c := Column{Name: name, Type: internalType, Default: defaultValue}
	for spec := range strings.SplitSeq(list, ",") {
		value, text, labelled := strings.Cut(spec, "=")
		if !labelled {
			text = label(value)
		}
		c.Choices = append(c.Choices, Choice{value, text})
	}
	return c
}

var systemTables = []Table{
	{Name: "sys_db_object", Display: "label", Columns: columns("name label super_class::sys_db_object")},
	{Name: "sys_dictionary", Columns: columns(
		"name:table_name element column_label max_length:integer default_value read_only:boolean mandatory:boolean active:boolean attributes",
		Column{Name: "internal_type", Reference: "sys_glide_object", ReferenceKey: "name"},
		Column{Name: "reference", Reference: "sys_db_object", ReferenceKey: "name"})},
	{Name: "sys_dictionary_override", Columns: columns(`name:table_name base_table:table_name element default_value
		default_value_override:boolean read_only:boolean read_only_override:boolean mandatory:boolean mandatory_override:boolean`)},
	{Name: "sys_glide_object", Display: "label", Columns: columns("name label scalar_type")},
	{Name: "sys_table_rotation", Columns: columns("name:table_name type rotations:integer duration:glide_duration")},
	{Name: "sys_user", Columns: columns("user_name name email:email time_zone active:boolean locked_out:boolean manager::sys_user")},
	{Name: "sys_user_group", Columns: columns("name email:email active:boolean manager::sys_user")},
	{Name: "sys_journal_field", NoUpdate: true, Columns: columns("name:table_name element element_id value")},
	{Name: "sys_audit_delete", Columns: columns("tablename documentkey display_value payload")},
}

const levels = "1=1 - High,2=2 - Medium,3=3 - Low"

var domainColumn = Column{Name: "sys_domain", Type: "domain_id", Reference: "sys_user_group", Default: "global"}

var businessTables = []Table{
	{Name: "syslog", NoUpdate: true, Shards: 8, NoAuditDelete: true, Columns: columns("level source message")},
	{Name: "task", Columns: columns(`number::40 short_description::160 description::4000 sys_class_name:sys_class_name
		activity_due:due_date additional_assignee_list:glide_list:sys_user approval approval_history:journal approval_set:glide_date_time
		assigned_to::sys_user assignment_group::sys_user_group business_duration:glide_duration business_service::cmdb_ci
		calendar_duration:glide_duration close_notes::4000 closed_at:glide_date_time closed_by::sys_user cmdb_ci::cmdb_ci
		comments:journal_input comments_and_work_notes:journal_list company contact_type contract correlation_display::100
		correlation_id::100 delivery_plan delivery_task due_date:glide_date_time escalation:integer expected_start:glide_date_time
		follow_up:glide_date_time group_list:glide_list:sys_user_group knowledge:boolean location made_sla:boolean opened_at:glide_date_time
		opened_by::sys_user order:integer parent::task reassignment_count:integer route_reason:integer service_offering::cmdb_ci
		sla_due:due_date sys_domain_path:domain_path sys_tags task_effective_number time_worked:timer universal_request::task
		upon_approval upon_reject user_input watch_list:glide_list:sys_user work_end:glide_date_time work_notes:journal_input
		work_notes_list:glide_list:sys_user work_start:glide_date_time`,
		domainColumn, Column{Name: "active", Type: "boolean", Default: "true"}, Column{Name: "state", Type: "integer", Default: "1"},
		choice("impact", "integer", "3", levels), choice("urgency", "integer", "3", levels),
		choice("priority", "integer", "5", "1=1 - Critical,2=2 - High,3=3 - Moderate,4=4 - Low,5=5 - Planning"))},
	{Name: "incident", Parent: "task", NumberPrefix: "INC", Columns: columns(`business_impact business_stc:integer
		calendar_stc:integer caller_id::sys_user cause caused_by::change_request child_incidents:integer close_code
		hold_reason:integer incident_state:integer notify:integer origin_id:document_id origin_table:table_name
		parent_incident::incident problem_id::task reopen_count:integer reopened_by::sys_user reopened_time:glide_date_time
		resolved_at:glide_date_time resolved_by::sys_user rfc::change_request subcategory`,
		choice("state", "integer", "1", "1=New,2=In Progress,3=On Hold,6=Resolved,7=Closed,8=Canceled"),
		choice("category", "string", "inquiry", "inquiry=Inquiry / Help,software,hardware,network,database"),
		choice("severity", "integer", "3", levels))},
	{Name: "change_request", Parent: "task", NumberPrefix: "CHG", Columns: columns(`backout_plan cab_date:glide_date
		cab_required:boolean category change_plan close_code conflict_status end_date:glide_date_time implementation_plan
		justification on_hold:boolean phase production_system:boolean reason requested_by::sys_user review_date:glide_date
		risk_impact_analysis scope:integer start_date:glide_date_time test_plan unauthorized:boolean`,
		choice("state", "integer", "-5", "-5=New,-4=Assess,-3=Authorize,-2=Scheduled,-1=Implement,0=Review,3=Closed,4=Canceled"),
		choice("type", "string", "normal", "standard,normal,emergency"), choice("risk", "integer", "3", "2=High,3=Moderate,4=Low"))},
	{Name: "cmdb_ci", Columns: columns(`name::255 sys_class_name:sys_class_name asset_tag assigned_to::sys_user category comments
		correlation_id cost:float discovery_source dns_domain environment fault_count:integer first_discovered:glide_date_time
		fqdn install_date:glide_date_time install_status:integer ip_address:ip_addr last_discovered:glide_date_time location
		mac_address managed_by::sys_user manufacturer model_number monitor:boolean owned_by::sys_user purchase_date:glide_date
		serial_number short_description subcategory support_group::sys_user_group warranty_expiration:glide_date`,
		domainColumn, choice("operational_status", "integer", "1", "1=Operational,2=Non-Operational,6=Retired"))},
	{Name: "cmdb_ci_computer", Parent: "cmdb_ci", Columns: columns("os os_version cpu_count:integer ram:integer disk_space:decimal")},
	{Name: "cmdb_ci_server", Parent: "cmdb_ci_computer", Columns: columns("host_name classification")},
	{Name: "cmdb_ci_linux_server", Parent: "cmdb_ci_server", Columns: columns("kernel_release")},
	{Name: "service_offering", Parent: "cmdb_ci", Columns: columns("price:price")},
}

var (
	standardTables = slices.Concat(systemTables, businessTables, estateTables, identificationTables, attachmentTables, importTables, eventTables)
	largeCMDB      = slices.Concat(standardTables, cmdbClasses(710))
)

// cmdbClasses makes a tree of classes. Every tenth has a name that does not give its ancestry away.
func cmdbClasses(n int) []Table {
	classes := make([]Table, n)
	for i := range classes {
		classes[i] = Table{Name: fmt.Sprintf("cmdb_ci_class_%03d", i), Parent: "cmdb_ci"}
		if i%10 == 9 {
			classes[i].Name = fmt.Sprintf("u_device_%03d", i)
		}
		if i >= 8 {
			classes[i].Parent = classes[i/8-1].Name
		}
	}
	return classes
}

func (in *Instance) builtIn() []Table {
	switch {
	case in.options.LargeCMDB:
		return largeCMDB
	case in.options.Bare:
		return systemTables
	}
	return standardTables
}

func (in *Instance) defineAllBuiltIn() {
	for _, def := range in.builtIn() {
		if in.tables[def.Name] == nil {
			in.defineBuiltIn(def.Name)
		}
	}
}

// The built-in users and groups, which seeded rows refer to.
const (
	agents = 20
	groups = 5
)

func agentID(n int) string { return stableID("sys_user", "agent"+strconv.Itoa(n)) }
func groupID(n int) string { return stableID("sys_user_group", strconv.Itoa(n)) }

var apiUserID = stableID("sys_user", "api")

func (in *Instance) defineBuiltIn(name string) *table {
	i := slices.IndexFunc(in.builtIn(), func(def Table) bool { return def.Name == name })
	if i < 0 {
		return nil
	}
	def := in.builtIn()[i]
	if name == "sys_dictionary" && in.options.PlainInternalType {
		def.Columns = append([]Column{{Name: "internal_type"}}, def.Columns[1:]...)
	}
	t := in.define(def)
	switch name {
	case "sys_user":
		in.describeAPIUser()
		for n := 1; n <= agents && !in.options.Bare; n++ {
			login := "agent" + strconv.Itoa(n)
			in.addFixture(t, login, Row{
				"user_name": login, "name": "Service Desk Agent " + strconv.Itoa(n), "email": login + "@example.com", "active": "true",
			})
		}
	case "sys_user_group":
		for n, group := range [groups]string{"Service Desk", "Network", "Database", "Hardware", "Software"} {
			in.addFixture(t, strconv.Itoa(n+1), Row{"name": group, "active": "true"})
		}
	case "sys_glide_object":
		for _, scalar := range scalarTypes {
			for _, internalType := range strings.Fields(scalar.of) {
				in.addFixture(t, internalType, Row{"name": internalType, "label": label(internalType), "scalar_type": scalar.name})
			}
		}
	}
	return t
}

// describeAPIUser makes the user's row in sys_user agree with the settings.
func (in *Instance) describeAPIUser() {
	user := Row{"user_name": in.settings.Username, "name": "Integration User", "active": "true"}
	if zone := in.settings.UserZone; zone != nil {
		user["time_zone"] = zone.String()
	}
	in.addFixture(in.tables["sys_user"], "api", user)
}

var scalarTypes = []struct{ name, of string }{
	{"string", `string html url choice collection journal journal_input journal_list glide_list sys_class_name domain_path table_name
		field_name translated_text translated_field email ph_number phone_number_e164 ip_addr script conditions json xml user_image
		currency2 password password2`},
	{"GUID", "GUID reference domain_id document_id"},
	{"integer", "integer"},
	{"longint", "longint"},
	{"decimal", "decimal currency price percent_complete"},
	{"float", "float"},
	{"boolean", "boolean"},
	{"datetime", "glide_date_time due_date glide_duration timer"},
	{"date", "glide_date"},
	{"time", "glide_time"},
}
