package harness

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// CPUTime returns the user and system time of a process that has exited.
func (p *Process) CPUTime() time.Duration {
	p.t.Helper()
	require.False(p.t, p.Running(), "the CPU time is known only after the exit")
	return p.child.cmd.ProcessState.UserTime() + p.child.cmd.ProcessState.SystemTime()
}

// PeakRSS returns the most bytes that a running process has had resident, on Linux. The figure in rusage will not do,
// because it starts from the parent's.
func (p *Process) PeakRSS() int64 {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	require.NoError(p.t, err, "peak memory can be read only on Linux, while the process runs")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(p.t, err, "reading VmHWM")
	return kibibytes << 10
}
