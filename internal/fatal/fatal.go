// Package fatal lets a component end the process with a failure.
//
// Benthos has no such API: an input that gives up exits 0, and an output that cannot connect retries for ever.
// Components reach it through plugin/hosting, so that a process of several streams can end just one.
package fatal

import "sync"

var (
	once     sync.Once
	first    error
	reported = make(chan struct{})
)

// Report records a failure that no retry can mend. Only the first is kept. The snconnect binary then stops and exits
// non-zero; another binary that embeds the plugins does not watch for it, so the caller logs the error as well.
func Report(err error) {
	once.Do(func() {
		first = err
		close(reported)
	})
}

// Reported is closed once a failure has been recorded.
func Reported() <-chan struct{} { return reported }

// Err returns the recorded failure, or nil.
func Err() error {
	select {
	case <-reported:
		return first
	default:
		return nil
	}
}
