package hermes

import (
	"os"
	"path/filepath"
)

const keystoreFile, truststoreFile = "keystore.p12", "truststore.p12"

// Stores returns a new client's keystore and its truststore, by the names of their files.
func (h *Hermes) Stores() map[string][]byte {
	return map[string][]byte{keystoreFile: h.CA.Client(Instance).Keystore(Password), truststoreFile: h.CA.Truststore(Password)}
}

// Variables returns those that lead the ready-made pipelines here, once dir holds the Stores.
func (h *Hermes) Variables(dir string) map[string]string {
	return map[string]string{
		"HERMES_INSTANCE": Instance, "HERMES_HOST": Host, "HERMES_PASSWORD": Password,
		"HERMES_PORTS": h.Ports(0), "HERMES_PORTS_1": h.Ports(1), "HERMES_PORTS_2": h.Ports(2),
		"HERMES_KEYSTORE": filepath.Join(dir, keystoreFile), "HERMES_TRUSTSTORE": filepath.Join(dir, truststoreFile),
	}
}

// Env writes the Stores into dir, and returns the Variables.
func (h *Hermes) Env(dir string) (map[string]string, error) {
	for name, content := range h.Stores() {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return h.Variables(dir), nil
}
