package wait

// Aside runs work on a goroutine of its own, and waits for it. A stack keeps the size of its deepest call, so this
// keeps a short, deep one from doubling that of a goroutine which every table has.
func Aside(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	<-done
}
