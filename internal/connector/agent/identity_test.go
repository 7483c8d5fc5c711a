package agent

import "testing"

func TestAPlaceOnThisMachineIsNotThatOnAnother(t *testing.T) {
	for place, local := range map[string]bool{
		"sqlite:/srv/erp.db": true, `sqlite:C:\erp.db`: true, "sqlserver://localhost?database=erp": true, "postgres://[::1]:5432/erp": true,
		"postgres://%2Frun%2Fpostgresql:5432/erp": true, "mysql:///run/mysqld.sock/erp": true, "postgres://db.example.com:5432/erp": false,
	} {
		if differs := anchored(place, "live") != anchored(place, "test"); differs != local {
			t.Errorf("%s differs between machines: %t", place, differs)
		}
	}
	if anchored("postgres://127.0.0.1:5432/erp", "live") != anchored("postgres://localhost:5432/erp", "live") {
		t.Error("two spellings of loopback are two databases")
	}
}
