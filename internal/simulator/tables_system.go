package simulator

import "strconv"

const (
	// administrator is the invented user who owns new rows, and as whom Put and Edit act.
	administrator = "5151ce00-0000-4000-8000-000000000001"
	baseCurrency  = "c0111500-0000-4000-8000-000000000001"
)

func team() Table {
	return Table{
		Name: "team", Set: "teams", Label: "Team", PrimaryName: "name", NoBulk: true,
		Columns:    []Column{text("name", "Team Name", 160), text("emailaddress", "Email", 100), memo("description", "Description", 2000)},
		ManyToMany: []ManyToMany{{Name: "teammembership_association", Other: "systemuser", Intersect: "teammembership"}},
		Rows: []map[string]any{
			{"teamid": "7ea30000-0000-4000-8000-000000000001", "name": "Sales"},
			{"teamid": "7ea30000-0000-4000-8000-000000000002", "name": "Service"},
		},
	}
}

func currency() Table {
	row := func(id, code, name, symbol string, precision int, rate string) map[string]any {
		return map[string]any{
			"transactioncurrencyid": id, "isocurrencycode": code, "currencyname": name,
			"currencysymbol": symbol, "currencyprecision": precision, "exchangerate": rate,
		}
	}
	return Table{
		Name: "transactioncurrency", Set: "transactioncurrencies", Label: "Currency", PrimaryName: "currencyname", NoBulk: true,
		Columns: []Column{
			text("isocurrencycode", "Currency Code", 5),
			text("currencyname", "Currency Name", 100),
			text("currencysymbol", "Currency Symbol", 13),
			{Name: "currencyprecision", Label: "Currency Precision", Type: Integer, Min: "0", Max: "4", Default: "2", Required: SystemRequired},
			{Name: "exchangerate", Label: "Exchange Rate", Type: Decimal, Min: "0.0000000001", Precision: 10},
		},
		Rows: []map[string]any{
			row(baseCurrency, "USD", "US Dollar", "$", 2, "1"),
			row("c0111500-0000-4000-8000-000000000002", "EUR", "Euro", "€", 2, "0.9"),
			row("c0111500-0000-4000-8000-000000000003", "GBP", "Pound Sterling", "£", 2, "0.8"),
			row("c0111500-0000-4000-8000-000000000004", "JPY", "Yen", "¥", 0, "150"),
			row("c0111500-0000-4000-8000-000000000005", "KWD", "Kuwaiti Dinar", "KD", 3, "0.3"),
		},
	}
}

func organization() Table {
	return Table{
		Name: "organization", Set: "organizations", Label: "Organization", PrimaryName: "name", NoBulk: true, ReadOnly: true,
		Columns: []Column{
			text("name", "Organization Name", 160),
			{Name: "basecurrencyid", Label: "Currency", Type: Lookup, Targets: []string{"transactioncurrency"}, Default: baseCurrency},
			{Name: "pricingdecimalprecision", Label: "Pricing Decimal Precision", Type: Integer, Default: "2"},
			{Name: "maxuploadfilesize", Label: "Max Upload File Size", Type: Integer, Default: "5242880"},
			{Name: "expirechangetrackingindays", Label: "Days to Expire Change Tracking", Type: Integer, Default: "7"},
		},
		Rows: []map[string]any{{"name": "Simulator"}},
	}
}

func systemUser() Table {
	user := func(id, first, last, mail string) map[string]any {
		return map[string]any{
			"systemuserid": id, "azureactivedirectoryobjectid": "aad00000" + id[8:],
			"firstname": first, "lastname": last, "internalemailaddress": mail, "domainname": mail,
		}
	}
	return Table{
		Name: "systemuser", Set: "systemusers", Label: "User", PrimaryName: "fullname", NoBulk: true,
		Columns: []Column{
			text("firstname", "First Name", 256),
			text("lastname", "Last Name", 256),
			{Name: "fullname", Label: "Full Name", Type: Text, MaxLength: 200, Joins: []string{"firstname", "lastname"}},
			text("internalemailaddress", "Primary Email", 100),
			text("domainname", "User Name", 1024),
			{Name: "azureactivedirectoryobjectid", Label: "Azure AD Object ID", Type: GUID},
			text("title", "Title", 128),
			text("employeeid", "Employee", 100),
			text("mobilephone", "Mobile Phone", 64),
			flag("isdisabled", "Status", "Enabled", "Disabled"),
			lookup("parentsystemuserid", "Manager", "systemuser"),
		},
		Relationships: []Relationship{{Name: "user_parent_user", Column: "parentsystemuserid", Target: "systemuser", Hierarchical: true}},
		Rows: []map[string]any{
			user(administrator, "Ada", "Marsh", "ada.marsh@example.com"),
			user("5151ce00-0000-4000-8000-000000000002", "Bruno", "Weir", "bruno.weir@example.com"),
			user("5151ce00-0000-4000-8000-000000000003", "Chiara", "Locke", "chiara.locke@example.com"),
		},
	}
}

// setting reads a whole number from the organization's row.
func (tx *txn) setting(name string) (n int, ok bool) {
	t := tx.store.byName["organization"]
	if c := t.byName[name]; c != nil {
		for r := range t.all() {
			n, err := strconv.Atoi(r.get(c).text)
			return n, err == nil
		}
	}
	return 0, false
}
