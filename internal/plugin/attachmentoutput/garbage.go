package attachmentoutput

import (
	"runtime/debug"
	"sync/atomic"
)

// collectEvery is so many bytes that a collection, which need not look inside them, costs little beside their upload.
const collectEvery = 24 << 20

// taken counts the bytes that the process's outputs have been given.
var taken atomic.Int64

// collectGarbageAfter notes further bytes. Left to itself, Go lets the heap grow to twice the files that are in flight,
// and is slow to give back the gaps that they leave.
func collectGarbageAfter(bytes int) {
	if total := taken.Add(int64(bytes)); total/collectEvery != (total-int64(bytes))/collectEvery {
		debug.FreeOSMemory()
	}
}
