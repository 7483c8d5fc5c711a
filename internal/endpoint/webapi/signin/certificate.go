package signin

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"
)

// readCertificate reads a PEM or PKCS #12 file that holds a certificate and its key.
// azidentity alone cannot read the PKCS #12 that OpenSSL 3 writes.
func readCertificate(path, password string) ([]*x509.Certificate, crypto.PrivateKey, error) {
	content, err := os.ReadFile(path)
	switch {
	case err != nil:
		return nil, nil, err
	case bytes.Contains(content, []byte("ENCRYPTED")):
		return nil, nil, fmt.Errorf("the key in %s is encrypted PEM; convert the file with openssl pkcs12 -export", path)
	case bytes.Contains(content, []byte("-----BEGIN")):
		return azidentity.ParseCertificates(content, nil)
	}
	key, leaf, chain, err := pkcs12.DecodeChain(content, password)
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return nil, nil, fmt.Errorf("certificate_password does not open %s", path)
	case err != nil:
		return nil, nil, fmt.Errorf("%s is neither PEM nor PKCS #12 with a key: %w", path, err)
	}
	return append([]*x509.Certificate{leaf}, chain...), key, nil
}
