package fake

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"sync"
	"time"
)

const stampLayout = "2006-01-02 15:04:05"

// Stamp formats t as the instance stores date-times.
func Stamp(t time.Time) string { return t.UTC().Format(stampLayout) }

// Instance is a fake ServiceNow instance. Its methods are safe for concurrent use. Those that change or read rows are
// meant for tests and panic on an unknown table or column.
type Instance struct {
	options   Options
	collation *collator

	mu       sync.Mutex
	settings *Settings // replaced, never changed, so a request can keep one
	random   *rand.Rand
	tables   map[string]*table
	defined  []*table // in order of definition, since map order would break determinism
	pending  []pendingCommit
	version  int // counts changes, so that a view knows when it is stale
	hook     Hook
	logins   logins
	rate     rateWindow
	slots    gate
	sessions sessions
	journal  journal
	files    files
	imports  imports
}

// New returns an instance with empty tables. It starts no goroutine.
func New(options Options) *Instance {
	s := options.Settings
	s.Username, s.Password = cmp.Or(s.Username, Username), cmp.Or(s.Password, Password)
	s.ClientID, s.ClientSecret = cmp.Or(s.ClientID, ClientID), cmp.Or(s.ClientSecret, ClientSecret)
	s.APIKey = cmp.Or(s.APIKey, APIKey)
	options.History = max(options.History, s.ReplicaLag)
	return &Instance{
		options:   options,
		collation: collators[options.Collation],
		settings:  &s,
		random:    rand.New(rand.NewPCG(options.Seed, 0)),
		tables:    map[string]*table{},
		logins:    logins{expiries: map[string]time.Time{}, usedJTIs: map[string]bool{}},
		sessions:  sessions{byID: map[string]*session{}},
	}
}

// Set changes the instance's switches. change must not call the instance.
func (in *Instance) Set(change func(*Settings)) {
	defer in.lock()()
	s := *in.settings
	change(&s)
	in.settings = &s
	if users := in.tables["sys_user"]; users != nil && users.find(apiUserID) != nil {
		in.describeAPIUser()
	}
}

// SetAccess changes a table's ACLs and rules. change must not call the instance.
func (in *Instance) SetAccess(table string, change func(*Access)) {
	defer in.lock()()
	change(&in.mustTable(table).access)
}

// Now returns the time on the instance's clock.
func (in *Instance) Now() time.Time {
	defer in.lock()()
	return in.now()
}

func (in *Instance) now() time.Time { return time.Now().Add(in.settings.ClockOffset).UTC() }

// lock takes the mutex and applies the late commits that have fallen due, which spares a background goroutine.
func (in *Instance) lock() (unlock func()) {
	in.mu.Lock()
	in.commitDue()
	return in.mu.Unlock
}

func (in *Instance) newID() string {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], in.random.Uint64())
	binary.BigEndian.PutUint64(raw[8:], in.random.Uint64())
	return hex.EncodeToString(raw[:])
}

func (s *Settings) zone() *time.Location { return cmp.Or(s.UserZone, time.UTC) }
