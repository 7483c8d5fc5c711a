package fault

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// locations have a place for a password.
var locations = []string{
	"host=db user=u password=%s dbname=erp", "host=db password = '%s x' user=u", "Server=db,1433;User Id=sa;Password=%s;Encrypt=true",
	"Driver={ODBC};PWD={%s;x}", `Server=db;Password="%s;x"`, "AccountName=a;AccountKey=%s", "https://a.example/c?sv=1&sig=%s",
	"postgres://u:%s@db/erp", "postgres://:%s@db/erp", "postgres//u:x@%s@db", "app_user:%s@tcp(db)/erp", `sqlserver://CORP\u:x/%s@db`,
	"jdbc:postgresql://db/erp?user=u&password=%s",
}

func FuzzRedact(f *testing.F) {
	f.Add("Sup3rS3cret")
	f.Add("pa$$-w0rd!")
	plain := regexp.MustCompile(`^[\w$!%*+#~-]+$`)
	f.Fuzz(func(t *testing.T, part string) {
		Redact(part)
		if !plain.MatchString(part) {
			return
		}
		for _, location := range locations {
			for _, message := range []string{"%s", "open /srv/%s: no such file", "the job has no connection %q"} {
				if text := Redact(fmt.Sprintf(message, fmt.Sprintf(location, "Ж"+part+"Ж"))); strings.Contains(text, "Ж") {
					t.Errorf("the password is still in %s", text)
				}
			}
		}
	})
}

func TestRedactLeavesWhatIsNoSecret(t *testing.T) {
	for _, text := range []string{
		"write it as postgres://user:password@host:5432/erp", "key: ann@example.com", "postgres://loader@db/erp", "host=web1/day=2/part.csv",
		`C:\in\ann@example.com.csv`, "job.yaml:3:14: no row has the key ann@example.com", "mailto:ann@example.com", "sqlite:ann@work.db",
	} {
		if got := Redact(text); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}
