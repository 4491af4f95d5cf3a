//go:build bench

// Package bench measures the built binary against its speed and memory targets; see docs/performance.md.
package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// TestTargets runs the scenarios one at a time, so that none disturbs another. Wrong rows fail it. A missed target does
// not, since that depends on the machine and on what else it is doing.
func TestTargets(t *testing.T) {
	var results report
	began := time.Now()
	for _, scenario := range []struct {
		name string
		run  func(*testing.T, *report)
	}{
		{"backfill", backfill},
		{"skew", skewedBackfill},
		{"classes", classBackfill},
		{"catchup", catchUp},
		{"requests", backfillRequests},
		{"drop", cpuIntoDrop},
		{"kafka", cpuIntoKafka},
		{"memory", backfillMemory},
		{"window", busyWindow},
		{"heavy", heavyRows},
		{"tables", thousandTables},
		{"delay", changeDelay},
		{"peer", againstPeer},
		{"writes", writes},
		{"cmdb", cmdbWrites},
		{"events", eventWrites},
		{"attachments", largeAttachments},
		{"hermes", hermesCopy},
		{"replications", idleReplications},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			results.scenario = scenario.name
			defer func() {
				if t.Failed() {
					results.add("the scenario itself", "runs, and the right rows arrive", "see its log above", "", false)
				}
			}()
			scenario.run(t, &results)
		})
	}
	if len(results.lines) == 0 {
		t.Fatal("no scenario has that name; docs/performance.md lists them")
	}
	fmt.Printf("\n%s/%s, %d CPUs, %s, %v. The instance is modelled.\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), time.Since(began).Round(time.Second))
	results.print()
	fmt.Printf("%d of %d targets met\n\n", len(results.lines)-results.missed, len(results.lines))
}

type report struct {
	scenario string
	lines    []string
	missed   int
}

// unit formats a figure.
type unit func(float64) string

func percent(share float64) string   { return fmt.Sprintf("%.1f%%", 100*share) }
func times(ratio float64) string     { return fmt.Sprintf("%.2fx", ratio) }
func plain(n float64) string         { return fmt.Sprintf("%.3f", n) }
func whole(n float64) string         { return humanize.Comma(int64(n)) }
func megabytes(bytes float64) string { return fmt.Sprintf("%.0f MB", bytes/1e6) }
func seconds(s float64) string       { return fmt.Sprintf("%.2f s", s) }

func (r *report) atLeast(work string, target, measured float64, format unit, from string) {
	r.add(work, ">= "+format(target), format(measured), from, measured >= target)
}

func (r *report) atMost(work string, target, measured float64, format unit, from string) {
	r.add(work, "<= "+format(target), format(measured), from, measured <= target)
}

func (r *report) add(work, target, measured, from string, met bool) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
		r.missed++
	}
	r.lines = append(r.lines, strings.Join([]string{r.scenario, work, target, measured, verdict, from}, "\t"))
}

func (r *report) print() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "SCENARIO\tWORK\tTARGET\tMEASURED\tRESULT\tFROM\n%s\n\n", strings.Join(r.lines, "\n"))
	_ = table.Flush()
}

// pace is a number of rows and the time, on the clock or on a CPU, that they took.
type pace struct {
	rows int
	took time.Duration
}

func (p pace) rate() float64 { return float64(p.rows) / p.took.Seconds() }

func (p pace) String() string {
	return fmt.Sprintf("%s in %.1f s", whole(float64(p.rows)), p.took.Seconds())
}

func against(ours, baseline pace) string { return fmt.Sprintf("%v against %v", ours, baseline) }

// patience bounds each wait. It allows for a busy machine.
const patience = 10 * time.Minute

// await asks done at an interval, and fails if the pipeline exits first.
func await(t *testing.T, pipeline *harness.Process, interval time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		if !pipeline.Running() || time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// step runs a part of a scenario, whose processes and topics then go before the next part starts.
func step[T any](t *testing.T, name string, run func(*testing.T) T) (result T) {
	if !t.Run(name, func(t *testing.T) { result = run(t) }) {
		t.FailNow()
	}
	return result
}
