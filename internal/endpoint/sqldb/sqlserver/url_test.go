package sqlserver

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"math/big"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/sluice/sluice/internal/fault"
)

func TestAURLIsVerifiedByDefaultAndKeepsItsSecrets(t *testing.T) {
	const base = "sqlserver://loader:hunter2@DB.example.com:1433?Database=erp"
	for settings, want := range map[string]string{"": "true", "&Encrypt=disable": "disable"} {
		if u, err := parseURL(base + settings); err != nil || u.Query().Get("encrypt") != want {
			t.Errorf("%q gives %v, %v; want encrypt=%s", settings, u, err, want)
		}
	}
	if db, err := Locate(base+"&fedauth=ActiveDirectoryServicePrincipal", time.Minute); err != nil || db.Place != "sqlserver://db.example.com?database=erp" {
		t.Errorf("the place is %q (%v)", db.Place, err)
	}
	for _, settings := range []string{
		"&encrypt=hunter2", "&fedauth=Nonsense", "&fedauth=ActiveDirectoryDeviceCode", "&fedauth=ActiveDirectoryAzCli&encrypt=disable",
	} {
		if _, err := Locate(base+settings, time.Minute); !fault.Is(err, fault.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", settings, err)
		}
	}
}

// These go by what the driver itself makes of the URL that it is given.
func TestAURLLeadsToTheDatabaseThatItMeans(t *testing.T) {
	for written, want := range map[string]string{
		"db:1433/dw":                "|dw",
		"db/dw?port=1433":           "|dw",
		"x.database.windows.net/dw": "|dw",
		"db?Initial Catalog=dw":     "|dw",
		"db?Initial+Catalog=dw&Trust Server Certificate=true": "|dw",
		"db/?databaseName=dw":            "|dw",
		"db/SQLEXPRESS?database=dw":      "SQLEXPRESS|dw",
		"db:1500/SQLEXPRESS?database=dw": "SQLEXPRESS|dw",
		"db/SQLEXPRESS/dw":               "SQLEXPRESS|dw",
		"db/dw?instanceName=SQLEXPRESS":  "SQLEXPRESS|dw",
		"db/SQLEXPRESS":                  "SQLEXPRESS|",
	} {
		u, err := parseURL("sqlserver://loader:x@" + written)
		if err != nil {
			t.Errorf("%s: %v", written, err)
			continue
		}
		if config, err := msdsn.Parse(u.String()); err != nil || config.Instance+"|"+config.Database != want {
			t.Errorf("%s leads to %s|%s (%v), want %s", written, config.Instance, config.Database, err, want)
		}
	}
}

func TestAURLThatCouldBeMisreadIsRefused(t *testing.T) {
	for written, want := range map[string]string{
		"u:hunter2@db?databse=dw":                 `did you mean "database"?`,
		"u:hunter2@db:1433;databaseName=dw":       "semicolons",
		"db?database=dw;password=hunter2@;user=u": "semicolons",
		"u:hunter2@db?database=dw&DatabaseName=x": "sets database twice",
		"u:hunter2@db/a/dw?database=x":            "more than one",
		"u:hunter2@db?database=100%":              "cannot be read",
		"db?user=u&password=a&hunter2":            "unknown setting after its password",
		"u:hunter2@db?Integrated Security=SSPI":   "needs the user's domain",
	} {
		_, err := parseURL("sqlserver://" + written)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", written, err, want)
		}
	}
}

func TestOnlyWindowsSignsInWithNoUser(t *testing.T) {
	for system, works := range map[string]bool{"windows": true, "linux": false} {
		if err := checkSignIn(new(url.URL), url.Values{integrated: {"true"}}, system); (err == nil) != works {
			t.Errorf("on %s: %v", system, err)
		}
	}
}

func TestASystemDatabaseIsWrittenOnlyIfItIsNamed(t *testing.T) {
	for _, tc := range []struct {
		settings, opened string
		refused          bool
	}{{"", "master", true}, {"database=", "TempDB", true}, {"", "dw", false}, {"database=tempdb", "tempdb", false}} {
		d := &database{url: &url.URL{RawQuery: tc.settings}}
		if err := d.refusal(tc.opened); (err != nil) != tc.refused {
			t.Errorf("%s with %q: %v", tc.opened, tc.settings, err)
		}
	}
}

// SQL Server 2017 often makes such a certificate for itself.
func TestACertificateMayHaveANegativeSerialNumber(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	serial := []byte("\x7fserial")
	template := &x509.Certificate{SerialNumber: new(big.Int).SetBytes(serial)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	der[bytes.Index(der, serial)] = 0x80 // which Go would not write
	if parsed, err := x509.ParseCertificate(der); err != nil || parsed.SerialNumber.Sign() >= 0 {
		t.Errorf("got %v", err)
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"db:1433/dw", "db/a/b?Initial Catalog=x", "db?database=a;b", "[::1]/x?instance=y&port=1", "db?&=%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		u, err := parseURL("sqlserver://loader:hunter2@" + rest)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Errorf("%q gives %v", rest, err)
			}
			return
		}
		if config, err := msdsn.Parse(u.String()); err == nil && config.Database != u.Query().Get("database") {
			t.Errorf("%q is named %s, but opens %q", rest, placeOf(u), config.Database)
		}
	})
}
