package serve

import (
	"crypto/tls"

	"github.com/sluice/sluice/internal/fault"
)

// tlsConfig returns nil if the console is to speak plain HTTP.
func (c Config) tlsConfig() (*tls.Config, error) {
	if c.Cert == "" && c.Key == "" {
		return nil, nil
	}
	if c.Cert == "" || c.Key == "" {
		return nil, fault.Invalidf(fault.Pos{}, "TLS needs both --tls-cert and --tls-key")
	}
	// The files are read for each handshake, so a renewed certificate needs no restart.
	load := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		return &pair, err
	}
	if _, err := load(nil); err != nil {
		return nil, fault.Invalidf(fault.Pos{}, "cannot use --tls-cert and --tls-key: %v", err).WithFix("name a certificate and its private key, both in PEM")
	}
	return &tls.Config{GetCertificate: load, MinVersion: tls.VersionTLS12}, nil
}
