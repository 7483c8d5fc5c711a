package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/simulator"
	"github.com/sluice/sluice/internal/testserver"
)

// leaks returns the files under a folder that hold any of the words.
func leaks(t *testing.T, dir string, words ...string) (found []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		for _, word := range words {
			if bytes.Contains(bytes.ToLower(content), []byte(word)) {
				found = append(found, path+" has "+word)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestAMaskedEnvironmentKeepsKeysAndReferencesAndNoRealValue(t *testing.T) {
	t.Parallel()
	test, testURL := serveDataverse(t, simulator.Config{})
	prod, prodURL := serveDataverse(t, simulator.Config{})
	w := newWorkspace(t)
	w.write("job.yaml", `environments:
  test: {connections: {crm: "`+testURL+`"}, mask: {contact.emailaddress1: email, contact.lastname: name, contact.telephone1: phone}}
  prod: {connections: {crm: "`+prodURL+`"}, protected: true}
defaults: {to: {connection: crm}}
transfers:
  contact:
    from: c.csv
    key: emailaddress1
    fields: {emailaddress1: Mail, lastname: "=If(Len(Last) = 8, Reject('not ' & Last), Last)", telephone1: Phone, numberofchildren: Kids}
  account:
    from: a.csv
    key: accountnumber
    fields:
      accountnumber: No
      primarycontactid: {ref: contact, key: Main, missing: null}
      numberofemployees: =DBLookup('DESTDS', 'contact', 'emailaddress1', Main, 'numberofchildren')`)
	w.write("c.csv", "Mail,Last,Phone,Kids\nvaldane@real.org,Valdane,+45 5550111,1\nbrekke@real.org,Brekke,,2\n"+
		"oskell@real.org,Oskell,,many\nzimmerly@real.org,Zimmerly,,0\nbroken@real.org,Quillfen\n")
	w.write("a.csv", "No,Main\nA,Valdane@real.org\nB,brekke@real.org\nC,oskell@real.org\nD,nobody@real.org\n")
	w.run(2, "run", "job.yaml").says("choose an environment")
	w.run(2, "run", "job.yaml", "--env", "test").says("SLUICE_MASK_KEY")

	w.env = []string{"SLUICE_MASK_KEY=a long secret", "SLUICE_ENV=test"}
	if err := os.Mkdir(w.path("out"), 0o700); err != nil {
		t.Fatal(err)
	}
	first := w.wantCounts(3, "2/0/0/3/0 3/0/0/1/0", "--rejects", "out/rejects.csv", "--misses", "out")
	if got := fmt.Sprint(first.summary().Transfers[0].Adjusted); got != "map[emailaddress1:2 lastname:2 telephone1:1]" {
		t.Errorf("adjusted is %s", got)
	}
	w.wantCounts(3, "0/0/2/3/0 0/0/3/1/0")
	contacts := map[any]map[string]any{}
	for _, c := range test.Rows("contact") {
		contacts[c["contactid"]] = c
	}
	for _, a := range test.Rows("account") {
		main := contacts[a["primarycontactid"]]
		if linked := strings.HasSuffix(fmt.Sprint(main["emailaddress1"]), ".invalid") && main["numberofchildren"] == a["numberofemployees"]; linked == (a["accountnumber"] == "D") {
			t.Errorf("account %v has the contact %v", a, main)
		}
	}
	w.write("out/explained", w.run(0, "explain", "job.yaml", "contact", "--key", "brekke@real.org").shows("contact").stdout.String()[len("contact brekke@real.org"):])
	w.write("out/rows", fmt.Sprint(test.Rows("contact")))

	// Somebody types a real name into the test environment, and it is verified and overwritten.
	if err := test.Edit("contact", test.Rows("contact")[0]["contactid"].(string), map[string]any{"lastname": "Tarnwick"}); err != nil {
		t.Fatal(err)
	}
	w.run(3, "verify", "job.yaml")
	w.run(0, "verify", "job.yaml", "--repair")
	real := []string{"real.org", "valdane", "brekke", "oskell", "zimmerly", "quillfen", "5550111", "tarnwick"}
	if found := append(leaks(t, w.path(".sluice"), real...), leaks(t, w.path("out"), real...)...); found != nil {
		t.Errorf("real values are left: %q", found)
	}

	w.run(2, "run", "job.yaml", "--env", "prod").says("protected", "--yes")
	w.run(2, "verify", "job.yaml", "--env", "prod", "--repair").says("protected")
	w.wantCounts(3, "2/0/0/3/0 3/0/0/1/0", "--env", "prod", "--dry-run")
	expectRows(t, prod, "contact", "lastname")
	w.wantCounts(3, "2/0/0/3/0 3/0/0/1/0", "--env", "prod", "--yes")
	expectRows(t, prod, "contact", "lastname", "Brekke", "Valdane")
	if runs := w.run(0, "runs", "job.yaml", "--env", "prod", "--json").stdout.String(); strings.Count(runs, "\n") != 1 {
		t.Errorf("production's runs are:\n%s", runs)
	}

	w.edit("job.yaml", "contact.lastname", "contact.surname")
	w.run(2, "check", "job.yaml").says("no transfer loads contact.surname")
}

func TestServeKeepsToItsEnvironment(t *testing.T) {
	t.Parallel()
	w, test := newWorkspace(t), testserver.SQLite(t)
	test.Run("CREATE TABLE t (k int PRIMARY KEY, mail text)")
	w.env = []string{"SLUICE_MASK_KEY=a secret that is long enough"}
	w.write("in.csv", "k,mail\n1,ada@example.com\n")
	w.write("job.yaml", `schedule: '@every 200ms'
connections: {db: "sqlite:production.db"}
environments: {test: {connections: {db: "`+test.URL+`"}, mask: {t.mail: email}}}
transfers: {t: {from: in.csv, to: {connection: db, table: t}, key: k}}`)
	s := w.serve("job.yaml", "--env", "test")
	w.awaitSQL(test, "SELECT count(*) FROM t WHERE mail LIKE '%@example.invalid'", "1")
	s.Ended(1)
	s.Stop()
	if _, err := os.Stat(w.path("production.db")); err == nil {
		t.Error("it opened the job's own connection")
	}
}
