package fake

import (
	"context"
	"net/http"
)

func (in *Instance) write(*table, *Request, Fault) *answer {
	return failure(http.StatusMethodNotAllowed, "Method not Supported", "")
}

func (in *Instance) batch(context.Context, *Request, Fault, *Settings) *answer {
	return failure(http.StatusMethodNotAllowed, "Method not Supported", "")
}
