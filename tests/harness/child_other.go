//go:build !linux

package harness

import "syscall"

// dieWithParent has no equivalent outside Linux, where a test process that crashes leaves its children running.
func dieWithParent() *syscall.SysProcAttr { return nil }
