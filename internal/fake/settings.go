package fake

import (
	"crypto"
	"time"
)

// The credentials that an instance accepts unless its Settings name others.
const (
	Username     = "kafka"
	Password     = "fake-password"
	ClientID     = "fake-client"
	ClientSecret = "fake-client-secret"
	APIKey       = "fake-api-key"
)

// Options are fixed for the life of an instance, except for the embedded Settings.
type Options struct {
	Settings
	Seed              uint64        // decides generated ids, tokens and the order of ties
	Bare              bool          // leave out task, incident, change_request and the CMDB
	LargeCMDB         bool          // give cmdb_ci over 700 subclasses
	Collation         Collation     // how text and ids compare
	History           time.Duration // how long old versions are kept: the most that a replica can lag
	CountersOnly      bool          // keep Stats, but no Requests or Writes
	PlainInternalType bool          // sys_dictionary.internal_type is text, not a reference
}

// Settings are the instance-wide switches. The zero value is the likeliest real behaviour; Instance.Set changes them.
type Settings struct {
	ClockOffset   time.Duration  // the instance's clock minus time.Now()
	UserZone      *time.Location // the session's time zone; nil is UTC
	DisplayLayout string         // Go layout of displayed date-times; empty is the stored layout

	LiteralsInUserZone bool          // plain date-time literals are read in UserZone, not UTC
	InvalidQueryNoRows bool          // an invalid term gives no rows, instead of being dropped
	DroppedTermIsTrue  bool          // a dropped term makes its whole ^OR group true
	HiddenFieldTerms   Denial        // what a term on a hidden field does; empty is TermDropped
	CaretEscape        bool          // ^^ is a literal caret
	IgnoreOrderAfterEQ bool          // ORDERBY after ^EQ is ignored, as conditions are
	StableTies         bool          // ties come in id order, not in a new order for each request
	OmitUncountedTotal bool          // sysparm_no_count leaves X-Total-Count out
	OmitTotal          bool          // X-Total-Count is never sent
	SubclassColumns    bool          // rows read through a base table carry their own class's columns
	ReclassifyAudited  bool          // a reclassification also leaves a row in sys_audit_delete, under the old class
	Domain             string        // the user's domain; rows in others than this and "global" are left out
	IgnoreNoDomain     bool          // the user lacks the role for sysparm_query_no_domain
	ReplicaLag         time.Duration // every read sees the data of this long ago, up to Options.History
	CancelAbove        int           // a page of more rows than this is cancelled; 0 is never
	CancelCountAbove   int           // a request that counts more rows than this is cancelled, whatever its limit; 0 is never
	CancelAs           FaultKind     // how either is cancelled; empty is CancelledInResult
	MaxLimit           int           // a higher sysparm_limit is lowered to this without a word; 0 is no cap
	UnescapedControls  bool          // a value's control characters, such as 0x0B, break the JSON of its row
	AuditArchiving     bool          // Archive files the row in sys_audit_delete, as a delete does
	NoGzip             bool
	RateLimit          int           // requests in each RateWindow; 0 is no rule
	RateWindow         time.Duration // 0 is an hour
	Latency            Latency
	RoleRevoked        bool // every table answers 403 User Not Authorized
	ScopeRestricted    bool // OAuth tokens may not use any API: the client lacks the useraccount scope
	APIACLDenied       bool // the user lacks snc_platform_rest_api_access
	OtherWords         bool // errors keep their status and shape, but are worded in German

	Attachments AttachmentSettings

	AuditedClasses []string // their changes leave rows in sys_audit

	LenientHeaders       bool // a write needs neither Accept nor Content-Type
	IgnoreClientIDs      bool // a sys_id in a POST is dropped
	CollisionAs409       bool // collisions answer 409, not 403
	NullValues           NullHandling
	NoBodyAs204          bool          // X-no-response-body turns the status into 204
	StampUnchangedWrites bool          // a write that changes nothing still moves the stamp
	KeepLongStrings      bool          // text is not cut to the column's MaxLength
	DropDanglingRefs     bool          // a reference to a missing record is not stored
	RejectUnknownFields  bool          // an unknown field answers 400, instead of being dropped
	JournalUnderBase     bool          // sys_journal_field.name is the root class, such as task
	KeepUnknownChoices   bool          // a value outside the column's Choices is stored
	ShuffleBatchAnswers  bool          // serviced_requests is not in list order
	ShuffleBatchRuns     bool          // nor do the items run in list order
	BatchItemLimit       int           // items after this many are unserviced; 0 is no limit
	BatchTimeLimit       time.Duration // 0 is 30 s
	BatchCutItemCommits  bool          // the item running at the time limit commits, yet is listed as unserviced

	Imports  ImportSettings
	Events   EventSettings
	Identify IdentifySettings

	SessionIdle       time.Duration // after which an unused session ends; 0 is five minutes
	SessionMaxAge     time.Duration // after which a session ends however busy; 0 is never
	EndedSessionAs401 bool          // the cookie of an ended session draws a 401, instead of a new session

	Username, Password     string
	ClientID, ClientSecret string
	APIKey                 string
	JWTKey                 crypto.PublicKey // verifies JWT bearer assertions; nil refuses the grant
	JWTKeyID               string           // the kid that assertions must carry, if any
	PublicClient           bool             // token requests need no client secret
	NoClientCredentials    bool             // that grant is disabled
	NoBasicAuth            bool             // the user lacks snc_basic_auth_api_access
	RequireMFA             bool             // basic auth answers 401 with X-MFA_TOKEN
	NoLockout              bool             // five bad passwords do not lock the user for 15 minutes
	TokenLifetime          time.Duration    // 0 is 30 minutes
	FreshTokens            bool             // each token request gets a new token, not the unexpired one
	FullExpiresIn          bool             // expires_in is the whole lifetime, not the time left
	SpuriousUnauthorized   int              // every nth authenticated request is refused; 0 is never
}

// Latency models the time that an instance takes. The zero value answers at once.
type Latency struct {
	PerRequest time.Duration
	PerValue   time.Duration // for each field of each row that a read returns
	PerWrite   time.Duration // for each record written, row imported or CI identified
	PerEvent   time.Duration
	Slots      int // requests served at once; 50 more wait and the rest get a bare 429. 0 is no limit

	Unindexed string        // a field that has no index, in any table
	PerScan   time.Duration // for each list or count whose query names that field
}

// Denial is what the instance does with a query that names a field which the user may not query.
type Denial string

// The ways in which a query on a restricted field is treated.
const (
	QueryForbidden Denial = "403"           // 403 Insufficient rights to query records
	TermDropped    Denial = "term-dropped"  // the term and any ORDERBY on the field are dropped
	NoRows         Denial = "no-rows"       // 200 with no rows
	OrderIgnored   Denial = "order-ignored" // terms work, but ORDERBY on the field is dropped
	TermHonoured   Denial = "honoured"      // the query runs as written
)

// NullHandling is what a JSON null in a write does.
type NullHandling string

// The ways in which a JSON null is treated.
const (
	NullClears  NullHandling = ""
	NullIgnored NullHandling = "ignored"
	NullAsText  NullHandling = "text" // stores "null"
)

// Access holds the ACLs and rules of one table. Instance.SetAccess changes them.
// The functions run with the instance locked, so they must not call it.
type Access struct {
	Denied        bool     // every request answers 403 User Not Authorized
	DeniedAsEmpty bool     // reads answer 200 with no rows and a count of 0
	HiddenFields  []string // absent from answers
	NoRangeFields []string // query_range is denied on these
	NoMatchFields []string // query_match is denied on these
	QueryDenial   Denial   // how those two show; empty is QueryForbidden

	WriteDenied     bool                   // every write is refused by an ACL
	WriteACL        func(Attempt) bool     // false refuses that write
	BusinessRule    func(Attempt) string   // returns the name of a rule that aborts the write, or ""
	MandatoryFields []string               // a data policy refuses a write that leaves one of these empty
	ProtectedFields []string               // silently dropped from writes
	WriteOnly       WriteOnlyAnswer        // the user may write but not read
	Unique          []string               // columns that each have a unique index
	BeforeWrite     func(a Attempt, r Row) // a business rule that may change r, the values about to be stored
}

// Attempt is a write as an ACL or a business rule sees it.
type Attempt struct {
	Operation string // insert, update or delete
	Row       Row    // the record as it would be after the write; before it, for a delete
}

// WriteOnlyAnswer is what a user who may write a table, but not read it, gets for a write that took effect.
type WriteOnlyAnswer string

// The answers that such a user may get.
const (
	AnswerEmptyBody   WriteOnlyAnswer = "empty-body"
	AnswerEmptyResult WriteOnlyAnswer = "empty-result"
	AnswerNotFound    WriteOnlyAnswer = "404"
)
