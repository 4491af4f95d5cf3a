package harness

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Env holds environment variables to add to the test process's own.
type Env map[string]string

// pipelineVariable matches what the shipped pipelines read, which a test must not inherit by accident.
var pipelineVariable = regexp.MustCompile(`^(SERVICENOW|KAFKA|HERMES|CHECKPOINT)_`)

func (e Env) list() []string {
	list := slices.DeleteFunc(os.Environ(), pipelineVariable.MatchString)
	for name, value := range e {
		list = append(list, name+"="+value)
	}
	return list
}

// Command describes a program to run.
type Command struct {
	Program string // snconnect when empty
	Args    []string
	Env     Env
	Dir     string // a new temporary directory when empty
	Stdin   string
}

// Process is a started program. It is killed when the test ends, and its output is logged if the test failed.
type Process struct {
	// HTTPAddr is where a pipeline serves /ready and /metrics. It is empty for other commands.
	HTTPAddr string

	t     testing.TB
	child *child
}

// Start starts a program and returns at once.
func Start(t testing.TB, c Command) *Process {
	t.Helper()
	if c.Program == "" {
		c.Program = Binary(t)
	}
	cmd := exec.Command(c.Program, c.Args...)
	cmd.Env, cmd.Dir, cmd.Stdin = c.Env.list(), cmp.Or(c.Dir, t.TempDir()), strings.NewReader(c.Stdin)
	started := startChild(t, cmd)
	t.Cleanup(func() {
		started.kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", cmd, started.both.tail())
		}
	})
	return &Process{t: t, child: started}
}

// StartPipeline runs the pipeline given as YAML, with its HTTP server on a free port. flags go to `snconnect run`.
func StartPipeline(t testing.TB, yaml string, env Env, flags ...string) *Process {
	t.Helper()
	return StartPipelineFile(t, WriteFile(t, "pipeline.yaml", yaml), env, flags...)
}

// StartPipelineFile is StartPipeline for a pipeline in a file, given by its absolute path.
func StartPipelineFile(t testing.TB, path string, env Env, flags ...string) *Process {
	t.Helper()
	addr := FreeAddr(t)
	p := Start(t, Command{Args: slices.Concat([]string{"run", "--set", "http.address=" + addr}, flags, []string{path}), Env: env})
	p.HTTPAddr = addr
	return p
}

// StartReplications runs a replication file, with its HTTP server on a free port.
func StartReplications(t testing.TB, path string, env Env) *Process {
	t.Helper()
	addr := FreeAddr(t)
	p := Start(t, Command{Args: []string{"replicate", path, "--set", "http.address=" + addr}, Env: env})
	p.HTTPAddr = addr
	return p
}

// Result is what a finished program left.
type Result struct {
	Code           int
	Stdout, Stderr string
	Output         string // both, interleaved
}

// Run runs a program to its end, whatever its exit code.
func Run(t testing.TB, c Command) Result {
	t.Helper()
	p := Start(t, c)
	return Result{Code: p.Wait(), Stdout: p.Stdout(), Stderr: p.Stderr(), Output: p.Output()}
}

// MustRun runs a program that has to exit 0, and returns its standard output.
func MustRun(t testing.TB, c Command) string {
	t.Helper()
	result := Run(t, c)
	require.Zero(t, result.Code, "exit code of %s %q", cmp.Or(c.Program, "snconnect"), c.Args)
	return result.Stdout
}

// Stdout returns the standard output so far. Pipelines log there unless their output is stdout.
func (p *Process) Stdout() string { return p.child.stdout.String() }

// Stderr returns the standard error so far.
func (p *Process) Stderr() string { return p.child.stderr.String() }

// Output returns both streams so far.
func (p *Process) Output() string { return p.child.both.String() }

// PID returns the process id.
func (p *Process) PID() int { return p.child.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool { return p.child.running() }

// WaitUntil waits for a condition, and fails at once if the process exits without meeting it.
func (p *Process) WaitUntil(what string, done func() bool) {
	p.t.Helper()
	var met bool
	Eventually(p.t, what, func() bool {
		exited := !p.Running()
		met = done()
		return met || exited
	})
	if !met {
		p.t.Fatalf("the process ended (%s) while the test waited for %s", p.child.cmd.ProcessState, what)
	}
}

// WaitForLog waits until either stream contains text.
func (p *Process) WaitForLog(text string) {
	p.t.Helper()
	p.WaitUntil("the output to contain "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// WaitReady waits until a pipeline's /ready answers 200.
func (p *Process) WaitReady() {
	p.t.Helper()
	p.WaitUntil("/ready", func() bool {
		status, _ := p.Get("/ready")
		return status == http.StatusOK
	})
}

// Get asks a pipeline's HTTP server for path. The status is 0 when there was no whole answer.
func (p *Process) Get(path string) (status int, body string) {
	client := http.Client{Timeout: 10 * time.Second}
	resp, err := client.Get("http://" + p.HTTPAddr + path)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(data)
}

// Wait waits for the process to exit and returns its code, which is -1 after a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	return p.WaitUpTo(Patience)
}

// WaitUpTo is Wait for a program that may need longer than Patience.
func (p *Process) WaitUpTo(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.child.exited:
	case <-time.After(limit):
		p.t.Fatalf("%s is still running after %s", p.child.cmd, limit)
	}
	return p.child.cmd.ProcessState.ExitCode()
}

// Signal sends one, and does not wait for its effect.
func (p *Process) Signal(signal syscall.Signal) { p.child.signal(signal) }

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.child.signal(syscall.SIGTERM)
	return p.Wait()
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() { p.child.kill() }

// Pause freezes the process with SIGSTOP.
func (p *Process) Pause() { p.child.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.child.signal(syscall.SIGCONT) }
