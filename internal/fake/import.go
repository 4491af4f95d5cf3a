package fake

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ImportSettings are the switches of the Import Set API.
type ImportSettings struct {
	RoleMissing    bool // the user lacks import_transformer
	SuccessAs200   bool // not 201
	IgnoredAsError bool // a row that a script ignores reads as an error, with "Target record not found"
	JoinedWords    bool // with IgnoredAsError, both of its messages are in error_message
	BareErrors     bool // an entry for an error names neither its table nor its map
	ErrorsAs400    bool // a row that a map fails answers 400, although it is staged and the other maps have run
	LastMapInRow   bool // the staging row shows what the last map did, not the first
	ShowsPending   bool // during a Fault.CommitDelay the staging row shows as pending, instead of not at all
	NoRowLookup    bool // the GET of a staging row's results is not offered
	PostOnly       bool // that GET answers 403, as it does without the role
}

const (
	stagingRoot = "sys_import_set_row"
	importSet   = "ISET0010001"
)

var importTables = []Table{
	{Name: stagingRoot, Columns: columns(`sys_import_set sys_import_row:integer sys_import_state sys_import_state_comment
		sys_target_table:table_name sys_target_sys_id:document_id sys_transform_map`)},
}

// DefineStaging adds a staging table. It imports nothing until it has a TransformMap.
func (in *Instance) DefineStaging(name string, columns ...Column) {
	in.Define(Table{Name: name, Parent: stagingRoot, Columns: columns})
}

// HRStaging is the staging table of DefineHRFeed.
const HRStaging = "u_hr_import"

// DefineHRFeed adds HRStaging, and a map from it to sys_user that coalesces on the employee's number. Its script ignores
// contractors, and fails a row whose email has no @.
func (in *Instance) DefineHRFeed() {
	in.AddColumn("sys_user", Column{Name: "employee_number"})
	in.AddColumn("sys_user", Column{Name: "u_starts_at", Type: "glide_date_time"})
	in.DefineStaging(HRStaging, columns("u_employee_number u_name u_email u_active u_worker_type u_starts_at:glide_date_time")...)
	in.AddTransformMap(TransformMap{
		Name: "HR to users", Staging: HRStaging, Target: "sys_user", Coalesce: []string{"u_employee_number"},
		Fields: map[string]string{
			"u_employee_number": "employee_number", "u_name": "name", "u_email": "email", "u_active": "active", "u_starts_at": "u_starts_at",
		},
		OnBefore: func(source Row) Script {
			if email := source["u_email"]; email != "" && !strings.Contains(email, "@") {
				return Script{Error: "Not an email address: " + email}
			}
			return Script{Ignore: source["u_worker_type"] == "contractor"}
		},
	})
}

// IsImport reports whether the request posts a row to the Import Set API, alone or as an item of a batch.
func (r Request) IsImport() bool { return r.api == "import" && r.Method == http.MethodPost }

func (t *table) isStaging() bool { return t != nil && t.parent != nil && t.root().Name == stagingRoot }

func (in *Instance) importAPI(req *Request, fault Fault) *answer {
	defer in.lock()()
	_, rest, _ := strings.Cut(req.Path, "/import/")
	name, id, _ := strings.Cut(rest, "/")
	t, switches := in.table(name), in.settings.Imports
	switch {
	case switches.RoleMissing || in.settings.RoleRevoked || (switches.PostOnly && !req.IsImport()):
		return failure(http.StatusForbidden, "User Not Authorized", "")
	case !t.isStaging():
		return failure(http.StatusBadRequest, "Invalid staging table "+name, "")
	case req.IsImport() && id == "":
		return in.importRow(t, req, fault)
	case req.Method != http.MethodGet || id == "" || switches.NoRowLookup:
		return failure(http.StatusBadRequest, "Requested URI does not represent any resource", "")
	}
	row := t.find(id)
	switch {
	case row == nil || row.hidden():
		return notFound()
	case row.Get("sys_import_state") == "pending":
		return importAnswer(http.StatusOK, t, nil)
	}
	return importAnswer(http.StatusOK, t, in.imports.results[row.id])
}

func (in *Instance) importRow(t *table, req *Request, fault Fault) *answer {
	var fields map[string]jsontext.Value
	if !declaresJSON(req) || json.Unmarshal(req.Body, &fields) != nil || fields == nil {
		return invalidPayload()
	}
	values := Row{}
	for name, raw := range fields {
		c := t.byName[name]
		if c == nil || strings.HasPrefix(name, "sys_") {
			continue
		}
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = javaText.Replace(string(raw))
		}
		if value, ok := in.importedForm(c, text); ok {
			values[name] = value
		}
	}
	row := in.newRecord(t, values, in.newChange(nil))
	in.sign(row, "sys_created_by", "sys_updated_by")
	if refused := t.applyRules(operationInsert, row, values); refused != nil {
		return refused
	}
	entries := in.transform(row, req)
	if fault.CommitDelay > 0 && in.settings.Imports.ShowsPending {
		pending := row.clone()
		pending.setAll(Row{"sys_import_state": "pending", "sys_import_state_comment": "", "sys_target_sys_id": ""})
		in.commit(transaction{after: pending}, 0)
		in.commit(transaction{before: pending, after: row}, fault.CommitDelay)
	} else {
		in.commit(transaction{after: row}, fault.CommitDelay)
	}
	in.logWrite(Write{Seq: req.Seq, Operation: operationInsert, Table: t.Name, ID: row.id, Values: values})

	failed := slices.IndexFunc(entries, func(e importEntry) bool { return e.failed })
	switch switches := in.settings.Imports; {
	case failed >= 0 && switches.ErrorsAs400:
		return failure(http.StatusBadRequest, cmp.Or(entries[failed].ErrorMessage, "Transform failed"), "")
	case switches.SuccessAs200:
		return importAnswer(http.StatusOK, t, entries)
	}
	return importAnswer(http.StatusCreated, t, entries)
}

// javaText mangles nested JSON, as printing a Java map does.
var javaText = strings.NewReplacer(`":`, "=", `"`, "")

// importedForm is storedForm with date-times in the user's zone.
func (in *Instance) importedForm(c *column, text string) (string, bool) {
	if c.kind == kindDateTime && text != "" {
		return toStamp(text, in.settings.zone())
	}
	return in.storedForm(c, text, false)
}

func importAnswer(status int, t *table, entries []importEntry) *answer {
	body, _ := json.Marshal(struct { // Strings always encode, given the option.
		ImportSet string        `json:"import_set"`
		Staging   string        `json:"staging_table"`
		Result    []importEntry `json:"result"`
	}{importSet, t.Name, entries}, jsontext.AllowInvalidUTF8(true))
	return jsonAnswer(status, body)
}
