package capture

import (
	"context"
	"hash/fnv"
	"math"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// cadence says how long one table leaves between polls: its own interval, or more while it is quiet or the budget is
// short. It outlives the table's runs.
type cadence struct {
	conf  *Config
	table *TableConfig
	// present is the interval in force, for other goroutines. It is 0 between runs.
	present atomic.Int64

	// These belong to the run. wanted is the interval before the budget has its say.
	pace   *servicenow.Pace
	wanted time.Duration
	// short says that the budget made the present interval longer, and spread that it ever has.
	short, spread bool
}

// begin takes a share of the budget for a run. Requests under the returned context have the table's priority.
func (c *cadence) begin(ctx context.Context) (_ context.Context, end func()) {
	c.pace = c.conf.Client.NewPace(c.table.Priority, c.table.PollInterval)
	c.wanted, c.short, c.spread = c.table.PollInterval, false, false
	c.present.Store(int64(c.wanted))
	return c.pace.Attach(ctx), func() {
		c.pace.Close()
		c.present.Store(0)
	}
}

// next ends a poll, and returns the time from its start to the next one's, which is no less than least.
func (c *cadence) next(changed bool, least time.Duration) time.Duration {
	if changed {
		c.wanted = c.table.PollInterval
	} else {
		c.wanted = min(2*c.wanted, c.conf.quietInterval(c.table))
	}
	wanted := max(c.wanted, least)
	interval := c.pace.EndRound(wanted)
	c.short = interval > wanted
	c.present.Store(int64(interval))
	if c.short && !c.spread {
		// Tables that started together would otherwise go on polling together, and wait for each other.
		c.spread = true
		return wanted + time.Duration(shareOf(c.table.Alias)*float64(interval-wanted))
	}
	return interval
}

func (c *cadence) interval() time.Duration {
	return max(time.Duration(c.present.Load()), c.table.PollInterval)
}

// isThrifty reports whether requests matter more than the rows that they carry.
func (c *cadence) isThrifty() bool {
	return !c.conf.StopWhenCaughtUp && (c.wanted > c.table.PollInterval || c.conf.Client.Usage().Budget > 0)
}

// probePatience is how long a probe may be put off. The first time it is scattered, or all tables would probe together.
func (c *cadence) probePatience(again bool) time.Duration {
	const pollsPerProbe, longest = 20, time.Hour
	patience := min(pollsPerProbe*c.interval(), longest)
	if again {
		return patience
	}
	return time.Duration(shareOf(c.table.Alias) * float64(patience))
}

// shareOf scatters names from 0 to 1.
func shareOf(name string) float64 {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name))
	_, share := math.Modf(float64(hash.Sum32()) * math.Phi)
	return share
}

// quietInterval is what a table slows down to while nothing changes.
func (c *Config) quietInterval(table *TableConfig) time.Duration {
	if table.Priority == servicenow.RankHigh {
		return table.PollInterval
	}
	return max(table.PollInterval, c.MaxPollInterval)
}

// cadences has each table's, by alias.
type cadences map[string]*cadence

func newCadences(conf *Config) cadences {
	all := cadences{}
	for i := range conf.Tables {
		all[conf.Tables[i].Alias] = &cadence{conf: conf, table: &conf.Tables[i]}
	}
	return all
}

// auditIntervals says how often the tables that are being read want the delete audit read, and how long the slowest
// leaves between polls. Both are 0 while none of them has been slowed.
func (all cadences) auditIntervals() (wanted, slowest time.Duration) {
	var following []*cadence
	slowed := false
	for _, c := range all {
		if c.table.Deletes != DeletesOff && c.present.Load() > 0 {
			following, slowed = append(following, c), slowed || c.interval() > c.table.PollInterval
		}
	}
	if !slowed {
		return 0, 0
	}
	wanted = math.MaxInt64
	for _, c := range following {
		interval := c.interval()
		slowest = max(slowest, interval)
		if c.table.Priority != servicenow.RankHigh {
			interval = max(c.table.PollInterval, interval/auditPollsPerPoll(len(following)))
		}
		wanted = min(wanted, interval)
	}
	return wanted, slowest
}

// auditPollsPerPoll is above 1 where enough tables share the cost, since a delete waits first for the audit's poll and then
// for its table's.
func auditPollsPerPoll(tables int) time.Duration { return time.Duration(min(max(1, tables/8), 8)) }
