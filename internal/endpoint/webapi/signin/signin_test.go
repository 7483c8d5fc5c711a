package signin

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/fault"
)

const secret = "s3cr3t&=+ value"

// A tokenServer is Entra and a managed identity endpoint, on loopback.
type tokenServer struct {
	*httptest.Server
	lifetime int // seconds

	mu     sync.Mutex
	issued int
	valid  map[string]bool
	grants []string
}

func newTokenServer(t *testing.T) *tokenServer {
	s := &tokenServer{lifetime: 3600, valid: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/tenant/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"token_endpoint":"%[1]s/oauth2/v2.0/token","authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","issuer":"%[1]s/v2.0"}`, s.URL+"/tenant")
	})
	mux.HandleFunc("/tenant/oauth2/v2.0/devicecode", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"device_code":"d","user_code":"ABC","expires_in":60,"interval":1,"message":"Enter ABC"}`)
	})
	mux.HandleFunc("/tenant/oauth2/v2.0/token", func(w http.ResponseWriter, r *http.Request) {
		scope := "/.default"
		if r.FormValue("device_code") != "" {
			scope = "/user_impersonation"
		}
		switch given := r.FormValue("client_secret"); {
		case !strings.Contains(r.FormValue("scope"), "http://127.0.0.1:") || !strings.Contains(r.FormValue("scope"), scope):
			http.Error(w, `{"error":"invalid_scope"}`, http.StatusBadRequest)
		case strings.Count(r.FormValue("client_assertion"), ".") == 2:
			s.issue(w, "certificate")
		case r.FormValue("device_code") == "d":
			s.issue(w, "device code")
		case given == secret:
			s.issue(w, "secret")
		default:
			http.Error(w, fmt.Sprintf(`{"error":"invalid_client","error_description":"AADSTS7000215: %s is wrong.\r\nTrace"}`, given), http.StatusUnauthorized)
		}
	})
	mux.HandleFunc("/identity", func(w http.ResponseWriter, _ *http.Request) { s.issue(w, "managed identity") })
	s.Server = httptest.NewTLSServer(mux)
	t.Cleanup(s.Close)
	return s
}

func (s *tokenServer) issue(w http.ResponseWriter, grant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := "token-" + rand.Text()
	s.issued, s.valid[token], s.grants = s.issued+1, true, append(s.grants, grant)
	fmt.Fprintf(w, `{"token_type":"Bearer","expires_in":%d,"access_token":%q}`, s.lifetime, token)
}

// loopbackOnly fails the test if a sign-in tries to reach anything else.
type loopbackOnly struct {
	t *testing.T
	http.RoundTripper
}

func (l loopbackOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Hostname() != "127.0.0.1" {
		l.t.Errorf("a request was addressed to %s", r.URL.Host)
		return nil, http.ErrNotSupported
	}
	return l.RoundTripper.RoundTrip(r)
}

// open signs a user in, and returns it with its Authorization header.
func (s *tokenServer) open(t *testing.T, u User, prompt func(string)) (*Identity, string, error) {
	id, err := New(u, Config{
		Tenant: "tenant", Authority: s.URL, Resource: &url.URL{Scheme: "http", Host: "127.0.0.1:1"}, Timeout: time.Minute, Prompt: prompt,
		HTTP: &http.Client{Transport: loopbackOnly{t, s.Client().Transport}},
	})
	if err != nil {
		return nil, "", err
	}
	authorization, err := id.Authorization(t.Context(), "")
	return id, authorization, err
}

func writeCertificate(t *testing.T) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "app.pem")
	content := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})...)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEachWayToSignIn(t *testing.T) {
	for grant, user := range map[string]User{
		"secret":           {ClientID: "app", ClientSecret: secret},
		"certificate":      {ClientID: "app", Certificate: writeCertificate(t)},
		"managed identity": {ManagedIdentity: true},
		"device code":      {DeviceCode: true},
	} {
		t.Run(grant, func(t *testing.T) {
			s := newTokenServer(t)
			t.Setenv("IDENTITY_ENDPOINT", s.URL+"/identity")
			t.Setenv("IDENTITY_HEADER", "h")
			prompted := ""
			_, authorization, err := s.open(t, user, func(m string) { prompted = m })
			if err != nil || !s.valid[strings.TrimPrefix(authorization, bearer)] || len(s.grants) != 1 || s.grants[0] != grant || user.DeviceCode != (prompted == "Enter ABC") {
				t.Errorf("grants %q, prompt %q, %v", s.grants, prompted, err)
			}
		})
	}
}

func TestAzureCLI(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for az is a shell script")
	}
	dir := t.TempDir()
	script := "#!/bin/sh\necho '{\"accessToken\":\"from-az\",\"expires_on\":4102444800}'\n"
	if err := os.WriteFile(filepath.Join(dir, "az"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	s := newTokenServer(t)
	if _, got, err := s.open(t, User{AzureCLI: true}, nil); got != "Bearer from-az" {
		t.Errorf("got %q, %v", got, err)
	}
	t.Setenv("PATH", t.TempDir())
	if _, _, err := s.open(t, User{AzureCLI: true}, nil); !fault.Is(err, fault.Invalid) {
		t.Errorf("with no az: %v", err)
	}
}

func TestARefusedTokenIsRenewedOnceForAllRequests(t *testing.T) {
	s := newTokenServer(t)
	id, first, err := s.open(t, User{ClientID: "app", ClientSecret: secret}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if second, err := id.Authorization(t.Context(), first); err != nil || second == first {
				t.Errorf("the token is still the refused one: %v", err)
			}
		})
	}
	wg.Wait()
	if s.issued != 2 {
		t.Errorf("%d tokens were issued", s.issued)
	}
}

func TestATokenIsRenewedBeforeItExpires(t *testing.T) {
	s := newTokenServer(t)
	s.lifetime = 200 // inside the five minutes in which a credential lets its token go
	id, first, err := s.open(t, User{ClientID: "app", ClientSecret: secret}, nil)
	if err != nil {
		t.Fatal(err)
	}
	id.renewAt = id.renewAt.Add(-101e9)
	if second, err := id.Authorization(t.Context(), ""); err != nil || second == first {
		t.Errorf("half way through its life the token is still the first: %v", err)
	}
}

func TestWrongCredentialsAreInvalidAndStaySecret(t *testing.T) {
	for want, user := range map[string]User{
		"AADSTS7000215": {ClientID: "app", ClientSecret: "hunter2-wrong"},
		"no such file":  {ClientID: "app", Certificate: "missing.pem", CertificatePassword: "hunter2-wrong"},
		"line break":    {Token: "hunter2\nwrong"},
	} {
		_, _, err := newTokenServer(t).open(t, user, nil)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s and no secret", err, want)
		}
	}
}
