package fake

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// EventSettings are the switches of Event Management. To deny reading, set the Access of em_event.
type EventSettings struct {
	PluginMissing bool
	RoleMissing   RoleAnswer // what a user without evt_mgmt_integration gets; empty is a user who has it
	// Refuse returns why an event cannot be stored, or "". It runs with the instance locked, so it must not call it.
	Refuse       func(event Row) string
	OnBadEvent   BadEventHandling
	LongIsBad    bool // an event with a value that is too long is not stored, instead of being cut
	EmptyRefused bool // a call without events counts as malformed
	MaxEvents    int  // a call with more answers 413; 0 is no limit
}

// RoleAnswer is how the lack of a role shows.
type RoleAnswer string

// The ways in which it may.
const (
	RoleAs400     RoleAnswer = "400"
	RoleAs403     RoleAnswer = "403"
	RoleAsNothing RoleAnswer = "nothing-stored" // 200, with a count of 0
	RoleAsLate400 RoleAnswer = "late-400"       // 400 that names the role, but only for a call with events
)

// BadEventHandling is what becomes of a call with an event that cannot be stored.
type BadEventHandling string

// The ways in which it may end.
const (
	BadEventSkipped BadEventHandling = ""        // 200; the others are stored and counted
	BadEventStops   BadEventHandling = "stops"   // 200; those before it are stored and counted
	BadEventSpoils  BadEventHandling = "spoils"  // 400 with the reason; none is stored
	BadEventThrows  BadEventHandling = "throws"  // 500 with the reason; those before it are stored
	BadEventGarbles BadEventHandling = "garbles" // 400 in the words for any malformed body; none is stored
	BadEventHides   BadEventHandling = "hides"   // 200 with the reason instead of a count; none is stored
)

const eventsPath = "/api/global/em/jsonv2"

var eventTables = []Table{
	{Name: "em_event", Columns: columns(`source::100 node::100 type::100 resource::100 ci_type::100 metric_name::1024 event_class::100
		message_key::1024 description::4000 severity time_of_event:glide_date_time resolution_state additional_info
		state alert::em_alert`)},
	{Name: "em_alert", NumberPrefix: "Alert", Columns: columns("message_key source node description severity state event_count:integer")},
}

func countEvents(r *Request) int {
	if r.Path != eventsPath {
		return 0
	}
	var body struct {
		Records []struct{} `json:"records"`
	}
	_ = json.Unmarshal(r.Body, &body) // A malformed body holds none.
	return len(body.Records)
}

func (in *Instance) eventAPI(req *Request) *answer {
	var body struct {
		Records []Row `json:"records"`
	}
	malformed := json.Unmarshal(req.Body, &body) != nil || body.Records == nil
	defer in.lock()()
	switch s := in.settings.Events; {
	case s.PluginMissing:
		return failure(http.StatusBadRequest, "Requested URI does not represent any resource", "")
	case req.Method != http.MethodPost:
		return failure(http.StatusMethodNotAllowed, "Method not Supported", req.Method+" method not supported for API")
	case s.RoleMissing == RoleAs400:
		return failure(http.StatusBadRequest, "Bad Request", "")
	case s.RoleMissing == RoleAs403 || in.settings.RoleRevoked:
		return failure(http.StatusForbidden, "User Not Authorized", "")
	case malformed || !declaresJSON(req) || s.EmptyRefused && len(body.Records) == 0:
		return invalidPayload()
	case s.MaxEvents > 0 && len(body.Records) > s.MaxEvents:
		return htmlAnswer(http.StatusRequestEntityTooLarge, "413 Request Entity Too Large", "")
	case s.RoleMissing == RoleAsLate400 && len(body.Records) > 0:
		return failure(http.StatusBadRequest, "The user lacks evt_mgmt_integration", "")
	case s.RoleMissing == RoleAsNothing:
		return eventCount(0)
	}
	return in.storeEvents(body.Records, req)
}

func (in *Instance) storeEvents(sent []Row, req *Request) *answer {
	handling := in.settings.Events.OnBadEvent
	var events []Row
	var refused *answer
	for _, record := range sent {
		event, why := in.acceptEvent(record)
		if why == "" {
			events = append(events, event)
			continue
		}
		switch handling {
		case BadEventSkipped:
			continue
		case BadEventSpoils:
			return failure(http.StatusBadRequest, why, "")
		case BadEventGarbles:
			return invalidPayload()
		case BadEventHides:
			return failure(http.StatusOK, why, "")
		case BadEventThrows:
			refused = failure(http.StatusInternalServerError, why, "")
		case BadEventStops:
		}
		break
	}
	for _, event := range events {
		in.processEvent(event)
		id := in.insert(in.mustTable("em_event"), event, in.newChange(nil))
		in.logWrite(Write{Seq: req.Seq, Operation: operationInsert, Table: "em_event", ID: id, Values: event})
	}
	return cmp.Or(refused, eventCount(len(events)))
}

// acceptEvent returns what is kept of an event, or why nothing is.
func (in *Instance) acceptEvent(record Row) (event Row, why string) {
	event, s := Row{}, in.settings.Events
	for name, text := range record {
		c := in.mustTable("em_event").byName[name]
		if c == nil || strings.HasPrefix(name, "sys_") {
			continue
		}
		if s.LongIsBad && c.MaxLength > 0 && utf8.RuneCountInString(text) > c.MaxLength {
			return nil, "The value of " + name + " is too long"
		}
		event[name], _ = in.storedForm(c, text, false) // A time that is not understood is left empty.
	}
	if s.Refuse != nil {
		why = s.Refuse(event)
	}
	return event, why
}

func eventCount(n int) *answer {
	return jsonAnswer(http.StatusOK, fmt.Appendf(nil, `{"result":{"Default Bulk Endpoint":"%d events were inserted"}}`, n))
}

// processEvent does at once what a real instance's jobs do later: it feeds the event's alert, and sets the event's state.
func (in *Instance) processEvent(event Row) {
	info, severity := []byte(event["additional_info"]), event["severity"]
	badInfo := bytes.HasPrefix(info, []byte("{")) && json.Unmarshal(info, new(Row)) != nil
	if len(severity) != 1 || severity < "0" || severity > "5" || badInfo {
		event["state"] = "Error"
		return
	}
	formed := strings.Join([]string{event["source"], event["node"], event["type"], event["resource"], event["metric_name"]}, "_")
	key, alerts := cmp.Or(event["message_key"], formed), in.mustTable("em_alert")
	var alert *Record
	alerts.eachEqual(alerts.byName["message_key"], key, func(r *Record) {
		if r.Get("state") != "Closed" || r.updated >= Stamp(in.now().Add(-time.Hour)) {
			alert = r
		}
	})
	values := Row{"message_key": key, "source": event["source"], "node": event["node"], "description": event["description"]}
	closing := severity == "0" || event["resolution_state"] == "Closing"
	event["state"] = "Processed"
	switch {
	case alert == nil && closing:
		return
	case alert == nil:
		values["severity"], values["state"], values["event_count"] = severity, "Open", "1"
		event["alert"] = in.insert(alerts, values, in.newChange(nil))
		return
	case closing:
		values["state"] = "Closed"
	case alert.Get("state") == "Closed":
		values["severity"], values["state"] = severity, "Reopen"
	default:
		values["severity"] = severity
	}
	values["event_count"], event["alert"] = fmt.Sprint(alert.modCount+2), alert.id
	in.update(alerts, alert.id, values, in.newChange(nil))
}
