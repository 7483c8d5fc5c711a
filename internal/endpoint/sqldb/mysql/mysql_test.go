package mysql

import (
	"testing"
	"time"
)

// Locate dials nothing.
func TestAServerOffThisMachineIsVerifiedUnlessTheURLChooses(t *testing.T) {
	for location, want := range map[string]bool{
		"mysql://db.invalid/erp": true, "mysql://db.invalid/erp?tls=preferred": false, "mysql://127.0.0.1/erp": false, "mysql:///erp": false,
	} {
		if db, err := Locate(location, time.Minute); err != nil || (db.Unverified != "") != want {
			t.Errorf("%s: %q, %v", location, db.Unverified, err)
		}
	}
}
