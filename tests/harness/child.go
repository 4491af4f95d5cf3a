package harness

import (
	"bytes"
	"io"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// child is a running program with its output.
type child struct {
	cmd                  *exec.Cmd
	stdout, stderr, both transcript
	exited               chan struct{}
}

func startChild(t testing.TB, cmd *exec.Cmd) *child {
	c := &child{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = io.MultiWriter(&c.stdout, &c.both), io.MultiWriter(&c.stderr, &c.both)
	cmd.SysProcAttr = dieWithParent()
	cmd.WaitDelay = 10 * time.Second // a grandchild may hold the pipes open
	started := make(chan error)
	go func() {
		// The kernel signals a child when the thread that started it ends, so that thread must outlive it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // ProcessState has the outcome
			close(c.exited)
		}
	}()
	require.NoError(t, <-started, "starting %s", cmd.Path)
	return c
}

func (c *child) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// signal ignores the one error there can be, that the child has already ended.
func (c *child) signal(sig syscall.Signal) { _ = c.cmd.Process.Signal(sig) }

func (c *child) kill() {
	c.signal(syscall.SIGKILL)
	<-c.exited
}

// transcript is a buffer that can be read while a child writes to it.
type transcript struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.buf.String()
}

// tail returns as much of the end as is worth printing after a failure.
func (t *transcript) tail() string {
	const most = 8 << 10
	text := t.String()
	if len(text) > most {
		return "[...]" + text[len(text)-most:]
	}
	return text
}
