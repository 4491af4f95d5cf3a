package pipeline

import (
	"cmp"
	"os"
)

// DefaultAddress is the http.address of a pipeline that sets none. The variable lets a container image listen on every
// interface without touching the user's pipeline.
func DefaultAddress() string { return cmp.Or(os.Getenv("SNCONNECT_HTTP_ADDRESS"), "127.0.0.1:4195") }

// Listener is the pipeline's http section.
type Listener struct {
	Enabled bool
	Address string
	// CertFile is set when it speaks TLS.
	CertFile string
	// BasicAuth says that it asks for the password of User.
	BasicAuth bool
	User      string
}

// Listener returns where a process that runs the pipeline serves HTTP.
func (f *File) Listener() Listener { return Value{f.root}.Listener() }

// Listener reads the http section of a document.
func (v Value) Listener() Listener {
	isOn := func(otherwise bool, path ...string) bool {
		var on bool
		if node := child(v.node, path...); node == nil || node.Decode(&on) != nil {
			return otherwise
		}
		return on
	}
	return Listener{
		Enabled: isOn(true, "http", "enabled"), Address: cmp.Or(text(v.node, "http", "address"), DefaultAddress()),
		CertFile:  text(v.node, "http", "cert_file"),
		BasicAuth: isOn(false, "http", "basic_auth", "enabled"), User: text(v.node, "http", "basic_auth", "username"),
	}
}
