package capture

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Defaults for Config and TableConfig.
const (
	DefaultCheckpointKey       = "servicenow"
	DefaultPollInterval        = 5 * time.Second
	DefaultPageSize            = 1000
	DefaultBackfillParallelism = 4
	DefaultLateCommitWindow    = 10 * time.Minute
	DefaultMaxRemembered       = 500_000
	DefaultCursorField         = "sys_updated_on"
	DefaultIDField             = "sys_id"

	// maxFieldListLength keeps URLs under the instance's limit of about 8 KB.
	maxFieldListLength = 5000
)

// Deletes says how a deleted row is sent.
type Deletes string

// The values of Deletes.
const (
	DeletesOff       Deletes = "off"
	DeletesEvent     Deletes = "event"
	DeletesTombstone Deletes = "tombstone"
)

// QueryChange says what to do with a checkpoint that was made under another query.
type QueryChange string

// The values of QueryChange.
const (
	RefuseChange QueryChange = "refuse"
	KeepPosition QueryChange = "keep_position"
	StartAgain   QueryChange = "start_again"
)

// Logger is the part of Benthos' logger that the reader uses.
type Logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Config describes a Reader.
type Config struct {
	Client *servicenow.Client
	Cache  checkpoint.Cache
	Log    Logger
	// Assigner, if set, decides which of the tables this process reads.
	Assigner Assigner

	Tables              []TableConfig
	CheckpointKey       string
	BackfillParallelism int
	LateCommitWindow    time.Duration
	// MaxRemembered bounds, per table, the versions kept to tell late rows from ones already sent.
	MaxRemembered    int
	StopWhenCaughtUp bool
	// MaxPollInterval, when set, is what a quiet table slows down to, unless its priority is high.
	MaxPollInterval time.Duration
}

// TableConfig describes one table or view. Zero values take the defaults.
type TableConfig struct {
	Name, Alias          string
	Filter               servicenow.Filter
	Fields               []string
	Start                Start
	CursorField, IDField string
	Display              shape.Display
	ReferenceLinks       bool
	NoDomain             bool
	Category             string
	PageSize             int
	PollInterval         time.Duration
	Priority             servicenow.Rank
	Deletes              Deletes
	DeleteOnFilterExit   bool
	// SubclassFields sends each row with the columns of its own class.
	SubclassFields bool
	// FullRefresh, when set, replaces following by reading the whole table at this interval.
	FullRefresh   time.Duration
	SkipBadRows   bool
	OnQueryChange QueryChange
	SchemaMode    shape.Mode
	FieldTypes    map[string]string
}

// keyPart is safe in every cache's keys, in file names and in topic names.
var keyPart = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}$`)

// Normalize fills in the defaults and checks the result.
func (c *Config) Normalize() error {
	c.CheckpointKey = cmp.Or(c.CheckpointKey, DefaultCheckpointKey)
	c.BackfillParallelism = cmp.Or(c.BackfillParallelism, DefaultBackfillParallelism)
	c.MaxRemembered = cmp.Or(c.MaxRemembered, DefaultMaxRemembered)
	if !keyPart.MatchString(c.CheckpointKey) {
		return fmt.Errorf("checkpoint_key %q may hold up to 100 letters, digits, underscores, dots and hyphens, and nothing else", c.CheckpointKey)
	}
	if len(c.Tables) == 0 {
		return errors.New("tables is empty: add an entry such as `- name: incident`")
	}
	if c.Assigner != nil && c.StopWhenCaughtUp {
		return errors.New("stop_when_caught_up cannot be combined with coordination; use shard to spread an export over processes")
	}
	c.Tables = slices.Clone(c.Tables)
	aliases := map[string]bool{}
	for i := range c.Tables {
		table := &c.Tables[i]
		table.setDefaults()
		if err := table.check(); err != nil {
			return fmt.Errorf("tables[%d] (%s): %w", i, table.Alias, err)
		}
		if aliases[table.Alias] {
			return fmt.Errorf("tables[%d]: %s is listed twice, and the two would share a checkpoint; give each its own alias", i, table.Alias)
		}
		aliases[table.Alias] = true
	}
	return nil
}

func (t *TableConfig) setDefaults() {
	t.Alias = cmp.Or(t.Alias, t.Name)
	t.CursorField = cmp.Or(t.CursorField, DefaultCursorField)
	t.IDField = cmp.Or(t.IDField, DefaultIDField)
	t.Display = cmp.Or(t.Display, shape.DisplayFalse)
	t.PageSize = cmp.Or(t.PageSize, DefaultPageSize)
	t.PollInterval = cmp.Or(t.PollInterval, DefaultPollInterval)
	t.Priority = cmp.Or(t.Priority, servicenow.RankNormal)
	t.Deletes = cmp.Or(t.Deletes, DeletesOff)
	t.OnQueryChange = cmp.Or(t.OnQueryChange, RefuseChange)
	t.SchemaMode = cmp.Or(t.SchemaMode, shape.Raw)
}

func (t *TableConfig) check() error {
	if err := servicenow.CheckTableName(t.Name); err != nil {
		return err
	}
	for _, field := range append([]string{t.CursorField, t.IDField}, t.Fields...) {
		if err := servicenow.CheckFieldName(field); err != nil {
			return err
		}
	}
	followsRemovals := t.Deletes != DeletesOff || t.DeleteOnFilterExit
	switch {
	case !keyPart.MatchString(t.Alias):
		return errors.New("alias may hold up to 100 letters, digits, underscores, dots and hyphens, and nothing else")
	case t.PageSize > scan.MaxPageSize:
		return fmt.Errorf("page_size %d is above the limit of %d; an instance cancels pages that large", t.PageSize, scan.MaxPageSize)
	case len(strings.Join(t.Fields, ",")) > maxFieldListLength:
		return fmt.Errorf("fields is longer than %d bytes, which does not fit in a URL; leave it empty to read every field", maxFieldListLength)
	case t.FullRefresh > 0 && followsRemovals:
		return errors.New("full_refresh_interval cannot be combined with deletes or on_filter_exit, which need a stamp; `snconnect verify --repair` removes rows that have gone")
	case t.FullRefresh > 0 && t.Start != (Start{}):
		return errors.New("full_refresh_interval reads every row each time, so start_from has no meaning; remove one of them")
	case t.SubclassFields && t.IDField != DefaultIDField:
		return errors.New("subclass_fields needs id_field to be sys_id, and a view has no subclasses; set subclass_fields: false for this entry")
	case t.Deletes != DeletesOff && t.IDField != DefaultIDField:
		return errors.New("deletes needs id_field to be sys_id, since the audit records only that; for a view, read the table under it as well")
	}
	return t.shapeConfig().Validate()
}

// ModField is the field that counts a row's updates.
func (t *TableConfig) ModField() string { return t.scanTable().ModField() }

// followsReclassification needs a stamp that a reclassification moves, and that every class has.
func (t *TableConfig) followsReclassification() bool {
	return t.DeleteOnFilterExit && t.IDField == DefaultIDField && t.CursorField == DefaultCursorField
}

func (t *TableConfig) followsExits() bool { return t.DeleteOnFilterExit && !t.Filter.IsZero() }
