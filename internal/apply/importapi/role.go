package importapi

import "sync/atomic"

// role is what the latest imports have shown of the user's right to import. Nothing else can tell a user whose role is revoked
// from one who may only post, since both are refused every read.
type role struct{ state atomic.Int32 }

const (
	roleUntried = iota
	roleGranted
	roleRefused
)

func (r *role) noteStaged() { r.state.Store(roleGranted) }

func (r *role) noteRefused() { r.state.Store(roleRefused) }

// noteNotRefused takes any other answer, or none. The refused row may be this one, which is then not sent again to find out.
func (r *role) noteNotRefused() { r.state.CompareAndSwap(roleRefused, roleUntried) }

func (r *role) mayBeRevoked(ifUntried bool) bool {
	state := r.state.Load()
	return state == roleRefused || (state == roleUntried && ifUntried)
}
