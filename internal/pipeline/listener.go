package pipeline

import "cmp"

// defaultAddress is Benthos'.
const defaultAddress = "0.0.0.0:4195"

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
func (f *File) Listener() Listener {
	isOn := func(otherwise bool, path ...string) bool {
		var on bool
		if node := child(f.root, path...); node == nil || node.Decode(&on) != nil {
			return otherwise
		}
		return on
	}
	return Listener{
		Enabled: isOn(true, "http", "enabled"), Address: cmp.Or(text(f.root, "http", "address"), defaultAddress),
		CertFile:  text(f.root, "http", "cert_file"),
		BasicAuth: isOn(false, "http", "basic_auth", "enabled"), User: text(f.root, "http", "basic_auth", "username"),
	}
}
