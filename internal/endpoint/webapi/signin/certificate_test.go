package signin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/sluice/sluice/internal/job"
)

func TestCertificateFiles(t *testing.T) {
	const password = "open sesame"
	certificates, key, err := readCertificate(writeCertificate(t), "")
	if err != nil {
		t.Fatal(err)
	}
	encode := func(e *pkcs12.Encoder) []byte {
		content, err := e.Encode(key, certificates[0], nil, password)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	for _, tc := range []struct {
		name           string
		content        []byte
		password, want string
	}{
		{"PKCS #12 as OpenSSL 3 writes it", encode(pkcs12.Modern2023), password, ""},
		{"and as older tools do", encode(pkcs12.LegacyDES), password, ""},
		{"a wrong password", encode(pkcs12.Modern2023), "wrong password", "certificate_password does not open"},
		{"encrypted PEM", []byte("-----BEGIN ENCRYPTED PRIVATE KEY-----"), password, "openssl pkcs12 -export"},
		{"something else", []byte("hello"), password, "neither PEM nor PKCS #12"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "app.pfx")
			if err := os.WriteFile(path, tc.content, 0o600); err != nil {
				t.Fatal(err)
			}
			_, _, err := newTokenServer(t).open(t, User{ClientID: "app", Certificate: path, CertificatePassword: job.Secret(tc.password)}, nil)
			if (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}
