package kafkaconfig

import (
	"crypto/tls"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

// readTLS joins the engine's tls block, which takes only PEM, with keystore and truststore. Either store turns TLS on.
// It returns nil for plain text.
func readTLS(read *configread.Reader, conf *service.ParsedConfig) *tls.Config {
	stores, err := storeconfig.FromParsed(conf)
	read.Check(err)
	if warning := stores.Warning(time.Now()); warning != "" {
		conf.Resources().Logger().Warn(warning)
	}
	stored := stores.TLSConfig()
	if enabled := read.Bool("tls", "enabled"); !enabled && !stores.HasKey() && stored.RootCAs == nil {
		return nil
	}
	joined := configread.Field(read, (*service.ParsedConfig).FieldTLS, "tls")
	if joined == nil { // The block sets nothing.
		return stored
	}
	if stores.HasKey() {
		if len(joined.Certificates) > 0 {
			read.Failf("both keystore and tls.client_certs are set; remove one")
		}
		joined.Certificates, joined.GetClientCertificate = stored.Certificates, stored.GetClientCertificate
	}
	if stored.RootCAs != nil {
		if joined.RootCAs != nil {
			read.Failf("both truststore and tls.root_cas or tls.root_cas_file are set; remove one")
		}
		joined.RootCAs = stored.RootCAs
	}
	return joined
}
