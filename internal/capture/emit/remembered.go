package emit

// RemembersAtMost reports whether the unsettled rows that have been sent are all remembered, and no more than n.
func (e *Emitter) RemembersAtMost(n int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	sent := e.rows.sent
	return len(sent.versions) <= n && sent.forgotten < sent.settled
}
