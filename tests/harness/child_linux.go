package harness

import "syscall"

// dieWithParent keeps a test process that panics or times out from leaving brokers behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
