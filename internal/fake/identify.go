package fake

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// IdentifySettings are the switches of the Identification and Reconciliation API. The functions run with the instance locked.
type IdentifySettings struct {
	DataSources       []string // the choices of discovery_source; empty is ServiceNow, ImportSet and Manual Entry
	BadSourceIsFiled  bool     // another source makes items INSERT_AS_INCOMPLETE, as a missing one does, and is no error
	DryRunAnySource   bool     // the dry runs take any source
	ChecksSourceField bool     // a discovery_source among an item's values must be a choice too
	MayOnlyUpdate     string   // a data source that a rule keeps from inserting servers
	DeniedAs          int      // the status for a user without itil or asset; 0 is a user who has the role
	DeniesOnlyWrites  bool     // the dry runs work, and a write gets a 403 that names no reason

	OldFailures     bool   // a failed item has no operation or inputIndices, and carries ABANDONED too
	FilesFailures   bool   // a failed item or relation is INSERT_AS_INCOMPLETE, beside its errors
	NoIndices       bool   // no result has inputIndices
	BadClassAs      int    // a class that does not exist fails the whole request with this status
	LooseEndsAs     string // the error of a relation with an end that failed; empty is ABANDONED
	Reversed        bool   // results are not in the order of the payload
	NoHasError      bool   // hasError and hasWarning are left out
	NumbersFail     bool   // a JSON number among the values answers 500
	NoDeduplication bool   // the enhanced endpoints refuse repeated items, as the plain ones do
	AllOrNothing    bool   // they also refuse the whole payload for one error
	MergesNamesakes bool   // they take equal applications on two hosts for one
	AlwaysPartial   bool   // partial_payloads:false is ignored
	// Racing identifies a payload on arrival and commits it when its latency has passed, so two in flight can create one CI twice.
	Racing bool

	MaskedAttributes []string                // a reconciliation rule keeps these from being written
	Refuse           func(values Row) string // returns an error for an item, such as LOCK_TIMEOUT, or ""
	Breaks           func(values Row) bool   // true makes the whole request answer 500
	Forgets          func(values Row) bool   // true leaves the item's result out of the answer
	ForgetsRelations bool                    // no relation has a result
}

var identificationTables = []Table{
	{Name: "cmdb_ci_appl", Parent: "cmdb_ci", Columns: columns("version install_directory")},
	{Name: "cmdb_ci_cluster", Parent: "cmdb_ci"},
	{Name: "cmdb_ci_logical_datacenter", Parent: "cmdb_ci", Columns: columns("object_id region")},
	{Name: "cmdb_ci_vm_instance", Parent: "cmdb_ci", Columns: columns("object_id state cpus:integer memory:integer")},
	{Name: "cmdb_serial_number", Columns: columns("serial_number serial_number_type cmdb_ci::cmdb_ci")},
	{Name: "sys_object_source", Columns: columns("name source_feed id target_table target_sys_id last_scan:glide_date_time")},
}

// IsIdentification reports whether the request is for the Identification and Reconciliation API, a dry run included.
func (r Request) IsIdentification() bool { return r.api == "identifyreconcile" }

func (r Request) isDryRun() bool { return r.IsIdentification() && strings.Contains(r.Path, "/query") }

// identifyOptions are those of the enhanced endpoints. The plain ones have none of them.
type identifyOptions struct{ partialPayloads, partialCommits, deduplicate bool }

func readIdentifyOptions(req *Request, s IdentifySettings) (o identifyOptions, known bool) {
	_, endpoint, _ := strings.Cut(req.Path, "/identifyreconcile")
	if endpoint != "/enhanced" && endpoint != "/queryEnhanced" {
		return o, endpoint == "" || endpoint == "/query"
	}
	given := strings.Split(req.Params.Get("options"), ",")
	on := func(name string) bool { return !slices.Contains(given, name+":false") }
	partial := on("partial_payloads")
	return identifyOptions{
		partialPayloads: partial || s.AlwaysPartial,
		partialCommits:  (partial || on("partial_commits")) && !s.AllOrNothing,
		deduplicate:     (partial || on("deduplicate_payloads")) && !s.NoDeduplication,
	}, true
}

func (in *Instance) identifyAPI(req *Request, settings *Settings) *answer {
	s := settings.Identify
	options, known := readIdentifyOptions(req, s)
	var payload ciPayload
	switch {
	case !known:
		return failure(http.StatusBadRequest, "Requested URI does not represent any resource", "")
	case req.Method != http.MethodPost:
		return failure(http.StatusMethodNotAllowed, "Method not Supported", req.Method+" method not supported for API")
	case s.DeniedAs != 0 || settings.RoleRevoked:
		return failure(cmp.Or(s.DeniedAs, http.StatusForbidden), "User Not Authorized", "The user needs the role itil or asset")
	case s.DeniesOnlyWrites && !req.isDryRun():
		return failure(http.StatusForbidden, "Operation Failed", "")
	case !declaresJSON(req) || json.Unmarshal(req.Body, &payload) != nil:
		return invalidPayload()
	case s.NumbersFail && payload.hasNumber():
		return failure(http.StatusInternalServerError, "java.lang.Integer cannot be cast to java.lang.String", "")
	}
	req.Items = len(payload.Items)
	job := &identification{
		in: in, settings: s, options: options, payload: payload, source: req.Params.Get("sysparm_data_source"),
		dryRun: req.isDryRun(), seq: req.Seq,
	}
	unlock := in.lock()
	if s.Breaks != nil && slices.ContainsFunc(payload.Items, func(item ciInput) bool { return s.Breaks(item.row()) }) {
		unlock()
		return wholeFault(Fault{Kind: ServerError}, "")
	}
	for _, item := range payload.Items {
		if s.BadClassAs != 0 && in.table(item.Class) == nil {
			unlock()
			return failure(s.BadClassAs, "Invalid table "+item.Class, "")
		}
	}
	job.identify()
	if s.Racing && !job.dryRun {
		unlock()
		time.Sleep(settings.Latency.PerRequest + settings.Latency.of(req)) // The instance goes on if its client has gone.
		unlock = in.lock()
	}
	defer unlock()
	job.commit()
	return job.answer()
}

// identification is one payload on its way through the API.
type identification struct {
	in       *Instance
	settings IdentifySettings
	options  identifyOptions
	payload  ciPayload
	source   string
	dryRun   bool
	seq      int

	// cis has an entry for each distinct item, and byInput one for each of the payload's.
	cis, byInput []*ci
	relations    []*ciRelation
}
