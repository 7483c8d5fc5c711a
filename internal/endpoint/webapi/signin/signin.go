// Package signin turns a job's users into the credentials that requests carry,
// and keeps their tokens fresh. No error that it returns holds a secret.
package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/go-json-experiment/json"

	"github.com/sluice/sluice/internal/fault"
)

// Config says where a user signs in, and to what.
type Config struct {
	Tenant, Authority string
	// Resource is the service. Scope is what a token is asked for, unless that is its host.
	Resource *url.URL
	Scope    string
	Timeout  time.Duration
	HTTP     *http.Client
	// Prompt shows the instructions of a device code sign-in.
	Prompt func(string)
}

const (
	// publicClient is the app that Microsoft's Dataverse samples sign people in with.
	publicClient = "51f81489-12ee-4a9e-aaae-a2591f45987d"
	// minSecret is the length below which masking would garble ordinary words.
	minSecret = 6
	bearer    = "Bearer "
)

// authorities are the login hosts of the clouds other than the commercial one.
var authorities = map[string]string{
	".crm.microsoftdynamics.us":        "https://login.microsoftonline.us",
	".crm.appsplatform.us":             "https://login.microsoftonline.us",
	".operations.microsoftdynamics.us": "https://login.microsoftonline.us",
	".dynamics.cn":                     "https://login.chinacloudapi.cn",
}

// An Identity is a user that has signed in, or will when it is first needed.
type Identity struct {
	user User
	// fixed is its Authorization header, if it has no credential to ask.
	fixed         string
	scope         string
	timeout       time.Duration
	newCredential func() (azcore.TokenCredential, error)

	turn       chan struct{} // guards the rest; a wait for it can be cancelled, since a person may take minutes
	credential azcore.TokenCredential
	current    string
	renewAt    time.Time
}

// New checks a user's settings. It sends nothing.
func New(u User, cfg Config) (*Identity, error) {
	id := &Identity{user: u, scope: scopeOf(u, cfg), timeout: cfg.Timeout, turn: make(chan struct{}, 1)}
	switch {
	case u.Token != "":
		id.fixed = bearer + strings.TrimPrefix(strings.TrimSpace(string(u.Token)), bearer)
		if strings.ContainsFunc(id.fixed, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fault.Invalidf(fault.Pos{}, "the token holds a line break or another character that no token has")
		}
		return id, nil
	case u.Name != "":
		id.fixed = "Basic " + base64.StdEncoding.EncodeToString([]byte(u.Name+":"+string(u.Password)))
		return id, nil
	case u.ways() == 0:
		return id, nil
	}
	if cfg.Tenant == "" && (u.ClientSecret != "" || u.Certificate != "") {
		return nil, fault.Invalidf(fault.Pos{}, "signing in with a secret or a certificate needs the tenant").
			WithFix("set tenant on the connection, or AZURE_TENANT_ID")
	}

	// Secrets go to a known login host or to one that the user named, never to
	// one that a server names. The pacer does the retrying.
	options := azcore.ClientOptions{Transport: cfg.HTTP, Retry: policy.RetryOptions{MaxRetries: -1}}
	options.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(cfg.Authority, authorityOf(cfg.Resource.Hostname()))
	id.newCredential = func() (azcore.TokenCredential, error) { return newCredential(u, cfg, options) }
	var err error
	id.credential, err = id.newCredential()
	if err != nil {
		return nil, fault.Invalidf(fault.Pos{}, "cannot sign in: %s", id.Mask(err.Error(), ""))
	}
	return id, nil
}

func scopeOf(u User, cfg Config) string {
	host := cfg.Resource.Scheme + "://" + cfg.Resource.Host
	if u.DeviceCode { // a public client asks for the permission by name
		return cmp.Or(cfg.Scope, host+"/user_impersonation")
	}
	return cmp.Or(cfg.Scope, host+"/.default")
}

func authorityOf(host string) string {
	for suffix, authority := range authorities {
		if strings.HasSuffix(host, suffix) {
			return authority
		}
	}
	return "https://login.microsoftonline.com"
}

func newCredential(u User, cfg Config, options azcore.ClientOptions) (azcore.TokenCredential, error) {
	switch {
	case u.ClientSecret != "":
		return azidentity.NewClientSecretCredential(cfg.Tenant, u.ClientID, string(u.ClientSecret),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case u.Certificate != "":
		certificates, key, err := readCertificate(u.Certificate, string(u.CertificatePassword))
		if err != nil {
			return nil, err
		}
		return azidentity.NewClientCertificateCredential(cfg.Tenant, u.ClientID, certificates, key,
			&azidentity.ClientCertificateCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case u.AzureCLI:
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: cfg.Tenant})
	case u.ManagedIdentity:
		managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
		if u.ClientID != "" {
			managed.ID = azidentity.ClientID(u.ClientID)
		}
		return azidentity.NewManagedIdentityCredential(managed)
	}
	return azidentity.NewDeviceCodeCredential(&azidentity.DeviceCodeCredentialOptions{
		ClientOptions: options, DisableInstanceDiscovery: true, TenantID: cfg.Tenant, ClientID: cmp.Or(u.ClientID, publicClient),
		UserPrompt: func(_ context.Context, m azidentity.DeviceCodeMessage) error {
			cfg.Prompt(m.Message)
			return nil
		},
	})
}

// Renewals returns how often a refused request is worth repeating. A wrong password is not, as that may lock the account.
func (id *Identity) Renewals() int {
	if id.user.Name != "" || id.user.ways() == 0 {
		return 0
	}
	return 2
}

// Advice says what to do once the service has refused the user for good.
func (id *Identity) Advice() string {
	switch {
	case id.user.ways() == 0:
		return "list a user under users in the job file"
	case id.user.Name != "":
		return "check the user and the password"
	}
	return "check that the token has not expired and is for this environment"
}

// Authorization returns that header, or "" for no user. A token in it is not about
// to expire and, if a newer one can be had, is not the one that was just refused.
func (id *Identity) Authorization(ctx context.Context, refused string) (string, error) {
	if id.newCredential == nil {
		return id.fixed, nil
	}
	select {
	case id.turn <- struct{}{}:
		defer func() { <-id.turn }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	if id.current != refused && time.Now().Before(id.renewAt) {
		return id.current, nil
	}
	if !id.user.DeviceCode {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, id.timeout)
		defer cancel()
		// A credential answers from its cache, so a refused token needs a new credential.
		if refused != "" {
			fresh, err := id.newCredential()
			if err != nil {
				return "", id.failure(err)
			}
			id.credential = fresh
		}
	}
	t, err := id.credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{id.scope}})
	if err != nil {
		return "", id.failure(err)
	}
	// The credential's own cache lets go five minutes before the end.
	id.current, id.renewAt = bearer+t.Token, t.ExpiresOn.Add(-min(4*time.Minute, time.Until(t.ExpiresOn)/2))
	return id.current, nil
}

func (id *Identity) failure(err error) error {
	e := &fault.Error{Class: fault.Transient, Msg: "cannot sign in"}
	e.Detail, _, _ = strings.Cut(err.Error(), "\n")
	failed, _ := errors.AsType[*azidentity.AuthenticationFailedError](err)
	switch {
	case id.user.AzureCLI:
		e.Class, e.Fix = fault.Invalid, "run az login"
	case failed != nil && failed.RawResponse != nil:
		status := failed.RawResponse.StatusCode
		if status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
			e.Class, e.Fix = fault.Invalid, "check the tenant, the client_id and its secret or certificate"
		}
		var answer struct {
			Description string `json:"error_description"`
		}
		if body, err := runtime.Payload(failed.RawResponse); err == nil && json.Unmarshal(body, &answer) == nil {
			description, _, _ := strings.Cut(answer.Description, "\r\n")
			e.Detail = cmp.Or(description, e.Detail)
		}
	}
	e.Detail = id.Mask(e.Detail, "")
	return e
}

// Mask hides the user's secrets in a text, and those in an Authorization header.
func (id *Identity) Mask(s, authorization string) string {
	_, token, _ := strings.Cut(authorization, " ")
	if len(token) >= minSecret {
		s = strings.ReplaceAll(s, token, "[token]")
	}
	u := id.user
	for _, secret := range []string{string(u.ClientSecret), url.QueryEscape(string(u.ClientSecret)), string(u.CertificatePassword), string(u.Password)} {
		if len(secret) >= minSecret {
			s = strings.ReplaceAll(s, secret, "[secret]")
		}
	}
	return s
}
