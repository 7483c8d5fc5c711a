package storage

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/secure"
)

const scheme = "azblob://"

// Azure opens containers in Azure Blob Storage.
var Azure = Driver{Scheme: "azblob", Open: openContainer}

// variables has the environment variable behind each setting of a location.
var variables = map[string]string{
	"storage_account": "AZURE_STORAGE_ACCOUNT",
	"domain":          "AZURE_STORAGE_DOMAIN",
	"protocol":        "AZURE_STORAGE_PROTOCOL",
	"localemu":        "AZURE_STORAGE_IS_LOCAL_EMULATOR",
	"auth":            "AZURE_STORAGE_AUTH",
}

type settings url.Values

func (s settings) get(name string) string {
	return cmp.Or(url.Values(s).Get(name), os.Getenv(variables[name]))
}

func openContainer(location string) (Store, string, error) {
	location, query := CutSettings(location)
	name, path, _ := strings.Cut(location[len(scheme):], "/")
	if name == "" || strings.ContainsAny(name, "@:.*?") {
		return nil, "", fault.Invalidf(fault.Pos{}, "a blob's location is azblob://CONTAINER/PATH").WithFix("name the account in AZURE_STORAGE_ACCOUNT")
	}
	values, err := url.ParseQuery(query)
	unknown := err != nil
	for key := range values {
		unknown = unknown || variables[key] == ""
	}
	if unknown {
		return nil, "", fault.Invalidf(fault.Pos{}, "a blob's location takes only the settings storage_account, domain, protocol, localemu and auth").
			WithFix("a shared access signature goes in AZURE_STORAGE_SAS_TOKEN")
	}
	client, err := settings(values).signIn(name)
	if err != nil {
		return nil, "", err
	}
	address, err := url.Parse(client.URL())
	if err != nil || address.Scheme != "https" && (address.Scheme != "http" || !secure.Loopback(address.Hostname())) {
		return nil, "", fault.Invalidf(fault.Pos{}, "blob storage is reached by https, or by http on loopback only")
	}
	address.RawQuery, address.User = "", nil
	return &blobs{client: client, address: address.String()}, path, nil
}

// clientOptions has the client repeat a request after a passing fault, which is safe for all that are sent here.
var clientOptions = azcore.ClientOptions{
	Retry:     policy.RetryOptions{MaxRetries: 4, RetryDelay: 300 * time.Millisecond, TryTimeout: 5 * time.Minute},
	Transport: &http.Client{Transport: watched{verbatim()}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
}

// watched tells of a service that does not answer.
type watched struct{ http.RoundTripper }

func (w watched) RoundTrip(r *http.Request) (*http.Response, error) {
	answered := pace.Stalling(r.Context(), pace.NoAnswer(r.URL.Host), pace.Silence)
	defer answered()
	return w.RoundTripper.RoundTrip(r)
}

// verbatim leaves a blob's bytes as they are stored. Go's default would unzip
// one whose Content-Encoding is gzip, and so make it longer than its size.
func verbatim() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableCompression = true
	return t
}

// signIn uses the one credential that is named, and never looks for another.
// The libraries' errors may quote a secret, so none is passed on.
func (s settings) signIn(name string) (*container.Client, error) {
	options := &container.ClientOptions{ClientOptions: clientOptions}
	key, signature := os.Getenv("AZURE_STORAGE_KEY"), os.Getenv("AZURE_STORAGE_SAS_TOKEN")
	connection, account := os.Getenv("AZURE_STORAGE_CONNECTION_STRING"), s.get("storage_account")
	if connection != "" && s.get("auth") == "" {
		client, err := container.NewClientFromConnectionString(connection, name, options)
		if err != nil {
			return nil, fault.Invalidf(fault.Pos{}, "AZURE_STORAGE_CONNECTION_STRING is not a valid connection string")
		}
		// A location that names another account must not end up in this one.
		if named := url.Values(s).Get("storage_account"); named == "" || namesAccount(client.URL(), named) {
			return client, nil
		}
	}
	if account == "" {
		return nil, fault.Invalidf(fault.Pos{}, "no storage account is named").WithFix("set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT")
	}

	address := s.accountAddress(account) + "/" + name
	switch {
	case s.get("auth") != "":
	case key != "":
		credential, err := container.NewSharedKeyCredential(account, key)
		if err != nil {
			return nil, fault.Invalidf(fault.Pos{}, "AZURE_STORAGE_KEY is not a key in base64")
		}
		return container.NewClientWithSharedKeyCredential(address, credential, options)
	case signature != "":
		return container.NewClientWithNoCredential(address+"?"+strings.TrimPrefix(signature, "?"), options)
	}
	credential, err := entra(s.get("auth"))
	if err != nil {
		return nil, err
	}
	return container.NewClient(address, credential, options)
}

func namesAccount(address, account string) bool {
	return slices.Contains(strings.FieldsFunc(address, func(r rune) bool { return r == '/' || r == '.' }), account)
}

// accountAddress puts the account in the host's name or, for an emulator, in the path.
func (s settings) accountAddress(account string) string {
	protocol, domain := cmp.Or(s.get("protocol"), "https"), cmp.Or(s.get("domain"), "blob.core.windows.net")
	if emulator, _ := strconv.ParseBool(s.get("localemu")); emulator || secure.Loopback((&url.URL{Host: domain}).Hostname()) {
		return protocol + "://" + domain + "/" + account
	}
	return protocol + "://" + account + "." + domain
}

func entra(auth string) (azcore.TokenCredential, error) {
	tenant, client, secret := os.Getenv("AZURE_TENANT_ID"), os.Getenv("AZURE_CLIENT_ID"), os.Getenv("AZURE_CLIENT_SECRET")
	switch {
	case auth == "azure_cli":
		return azidentity.NewAzureCLICredential(&azidentity.AzureCLICredentialOptions{TenantID: tenant})
	case auth == "managed_identity":
		var options azidentity.ManagedIdentityCredentialOptions
		if client != "" {
			options.ID = azidentity.ClientID(client)
		}
		return azidentity.NewManagedIdentityCredential(&options)
	case auth != "":
		return nil, fault.Invalidf(fault.Pos{}, "the storage account's auth must be managed_identity or azure_cli")
	case tenant == "" || client == "" || secret == "":
		return nil, fault.Invalidf(fault.Pos{}, "nothing says how to sign in to the storage account").
			WithFix("set AZURE_STORAGE_KEY; or AZURE_STORAGE_SAS_TOKEN; or AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; or AZURE_STORAGE_AUTH to managed_identity or azure_cli")
	}
	return azidentity.NewClientSecretCredential(tenant, client, secret,
		&azidentity.ClientSecretCredentialOptions{ClientOptions: clientOptions, DisableInstanceDiscovery: true})
}
