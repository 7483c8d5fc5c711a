package dataverse

import (
	"cmp"
	"context"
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

// A User is one way to sign in. Only the way that it names is tried.
type User struct {
	ClientID            string
	Secret              string
	Certificate         string // the path of a PEM or PKCS #12 file with its key
	CertificatePassword string
	Token               string
	AzureCLI            bool
	ManagedIdentity     bool
	DeviceCode          bool
}

const (
	// publicClient is the app that Microsoft's Dataverse samples sign people in with.
	publicClient = "51f81489-12ee-4a9e-aaae-a2591f45987d"
	// minSecret is the length below which masking would garble ordinary words.
	minSecret = 6
)

// authorities are the login hosts of the clouds other than the commercial one.
var authorities = map[string]string{
	".crm.microsoftdynamics.us": "https://login.microsoftonline.us",
	".crm.appsplatform.us":      "https://login.microsoftonline.us",
	".crm.dynamics.cn":          "https://login.chinacloudapi.cn",
}

// An identity keeps one user's token fresh.
type identity struct {
	user          User
	id            string // its row of systemuser, once it has been greeted
	scope         string
	timeout       time.Duration
	newCredential func() (azcore.TokenCredential, error)

	turn       chan struct{} // guards the rest; a wait for it can be cancelled, since a person may take minutes
	credential azcore.TokenCredential
	current    string
	renewAt    time.Time
}

func newIdentity(u User, cfg Config, origin *url.URL, client *http.Client) (*identity, error) {
	id := &identity{user: u, scope: origin.String() + "/.default", timeout: cmp.Or(cfg.Timeout, defaultTimeout), turn: make(chan struct{}, 1)}
	if u.DeviceCode { // a public client asks for the permission by name
		id.scope = origin.String() + "/user_impersonation"
	}
	if u.Token != "" {
		id.user.Token = strings.TrimPrefix(strings.TrimSpace(u.Token), "Bearer ")
		if strings.ContainsFunc(id.user.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
			return nil, fault.Invalidf(fault.Pos{}, "the token holds a line break or another character that no token has")
		}
		return id, nil
	}
	if cfg.Tenant == "" && (u.Secret != "" || u.Certificate != "") {
		return nil, fault.Invalidf(fault.Pos{}, "signing in with a secret or a certificate needs the tenant").
			WithFix("set tenant on the connection, or AZURE_TENANT_ID")
	}

	// Secrets go to a known login host or to one that the user named, never to
	// one that a server names. The pacer does the retrying.
	options := azcore.ClientOptions{Transport: client, Retry: policy.RetryOptions{MaxRetries: -1}}
	options.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(cfg.Authority, authorityOf(origin.Hostname()))
	id.newCredential = func() (azcore.TokenCredential, error) { return newCredential(u, cfg, options) }
	var err error
	if id.credential, err = id.newCredential(); err != nil {
		return nil, fault.Invalidf(fault.Pos{}, "cannot sign in: %s", id.mask(err.Error()))
	}
	return id, nil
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
	case u.Secret != "":
		return azidentity.NewClientSecretCredential(cfg.Tenant, u.ClientID, u.Secret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case u.Certificate != "":
		certificates, key, err := readCertificate(u.Certificate, u.CertificatePassword)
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

// token returns a token that is not about to expire and, if a newer one can be
// had, is not the one that was just refused.
func (id *identity) token(ctx context.Context, refused string) (string, error) {
	if id.user.Token != "" {
		return id.user.Token, nil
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
	id.current, id.renewAt = t.Token, t.ExpiresOn.Add(-min(4*time.Minute, time.Until(t.ExpiresOn)/2))
	return id.current, nil
}

func (id *identity) failure(err error) error {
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
	e.Detail = id.mask(e.Detail)
	return e
}

func (id *identity) mask(s string) string {
	for _, secret := range []string{id.user.Secret, url.QueryEscape(id.user.Secret), id.user.CertificatePassword} {
		if len(secret) >= minSecret {
			s = strings.ReplaceAll(s, secret, "[secret]")
		}
	}
	return s
}
