package simulator

import (
	"slices"
	"strconv"
)

// The names, types, limits and relationships of account and contact are those
// of metadata that was recorded from a live environment.

func account() Table {
	return Table{Name: "account", Set: "accounts", Label: "Account", PrimaryName: "name", TrackChanges: true, Columns: slices.Concat([]Column{
		{Name: "name", Label: "Account Name", Type: Text, MaxLength: 160, Required: ApplicationRequired},
		text("accountnumber", "Account Number", 20),
		text("telephone1", "Main Phone", 50),
		text("telephone2", "Other Phone", 50),
		text("tickersymbol", "Ticker Symbol", 10),
		text("stockexchange", "Stock Exchange", 20),
		text("sic", "SIC Code", 20),
		text("yominame", "Yomi Account Name", 160),
		positiveAmount("revenue", "Annual Revenue"),
		positiveAmount("marketcap", "Market Capitalization"),
		count("numberofemployees", "Number of Employees"),
		count("sharesoutstanding", "Shares Outstanding"),
		picklist("accountcategorycode", "Category", "Preferred Customer", "Standard"),
		picklist("ownershipcode", "Ownership", "Public", "Private", "Subsidiary", "Other"),
		picklist("customertypecode", "Relationship Type", "Competitor", "Consultant", "Customer", "Investor", "Partner",
			"Influencer", "Press", "Prospect", "Reseller", "Supplier", "Vendor", "Other"),
		picklist("industrycode", "Industry", "Accounting", "Agriculture and Non-petrol Natural Resource Extraction",
			"Broadcasting Printing and Publishing", "Brokers", "Building Supply Retail", "Business Services", "Consulting",
			"Consumer Services", "Design, Direction and Creative Management", "Distributors, Dispatchers and Processors",
			"Doctor's Offices and Clinics", "Durable Manufacturing", "Eating and Drinking Places", "Entertainment Retail",
			"Equipment Rental and Leasing", "Financial", "Food and Tobacco Processing", "Inbound Capital Intensive Processing",
			"Inbound Repair and Services", "Insurance", "Legal Services", "Non-Durable Merchandise Retail",
			"Outbound Consumer Service", "Petrochemical Extraction and Distribution", "Service Retail", "SIG Affiliations",
			"Social Services", "Special Outbound Trade Contractors", "Specialty Realty", "Transportation",
			"Utility Creation and Distribution", "Vehicle Retail", "Wholesale"),
		lookup("parentaccountid", "Parent Account", "account"),
		lookup("primarycontactid", "Primary Contact", "contact"),
		readOnly(lookup("masterid", "Master ID", "account")),
	}, customerColumns(), ownedColumns()), Relationships: []Relationship{
		{Name: "account_parent_account", Column: "parentaccountid", Target: "account", Hierarchical: true},
		{Name: "account_primary_contact", Column: "primarycontactid", Target: "contact"},
	}}
}

func contact() Table {
	return Table{Name: "contact", Set: "contacts", Label: "Contact", PrimaryName: "fullname", TrackChanges: true, Columns: slices.Concat(personColumns(), []Column{
		text("nickname", "Nickname", 100),
		text("suffix", "Suffix", 10),
		text("department", "Department", 100),
		text("employeeid", "Employee", 50),
		text("governmentid", "Government", 50),
		text("externaluseridentifier", "External User Identifier", 50),
		text("telephone2", "Home Phone", 50),
		text("pager", "Pager", 50),
		text("assistantname", "Assistant", 100),
		text("assistantphone", "Assistant Phone", 50),
		text("managername", "Manager", 100),
		text("managerphone", "Manager Phone", 50),
		text("spousesname", "Spouse/Partner Name", 100),
		text("childrensnames", "Children's Names", 255),
		{Name: "birthdate", Label: "Birthday", Type: DateTime, Behavior: DateOnly},
		{Name: "anniversary", Label: "Anniversary", Type: DateTime, Behavior: DateOnly},
		positiveAmount("annualincome", "Annual Income"),
		count("numberofchildren", "No. of Children"),
		picklist("gendercode", "Gender", "Male", "Female"),
		picklist("familystatuscode", "Marital Status", "Single", "Married", "Divorced", "Widowed"),
		picklist("accountrolecode", "Role", "Decision Maker", "Employee", "Influencer"),
		{Name: "parentcustomerid", Label: "Company Name", Type: Customer, Targets: []string{"account", "contact"}},
		readOnly(lookup("masterid", "Master ID", "contact")),
		{Name: "adx_identity_passwordhash", Label: "Password Hash", Type: Text, MaxLength: 128, Secured: true, Hidden: true},
		{Name: "adx_identity_logonenabled", Label: "Login Enabled", Type: Boolean, Secured: true, Hidden: true},
		{Name: "subscriptionid", Label: "Subscription", Type: GUID, NoUpdate: true, NoRead: true},
		private("isautocreate", Boolean),
	}, customerColumns(), ownedColumns()), Relationships: []Relationship{
		{Name: "contact_customer_accounts", Column: "parentcustomerid", Target: "account", OnDelete: Cascade},
		{Name: "contact_customer_contacts", Column: "parentcustomerid", Target: "contact"},
	}}
}

// personColumns are those that contact and lead share.
func personColumns() []Column {
	return []Column{
		text("firstname", "First Name", 50),
		text("middlename", "Middle Name", 50),
		{Name: "lastname", Label: "Last Name", Type: Text, MaxLength: 50, Required: ApplicationRequired},
		{Name: "fullname", Label: "Full Name", Type: Text, MaxLength: 160, Joins: []string{"firstname", "lastname"}},
		text("salutation", "Salutation", 100),
		text("jobtitle", "Job Title", 100),
		text("telephone1", "Business Phone", 50),
		text("mobilephone", "Mobile Phone", 50),
	}
}

// customerColumns are those that account and contact share.
func customerColumns() []Column {
	return slices.Concat([]Column{
		text("emailaddress1", "Email", 100),
		text("emailaddress2", "Email Address 2", 100),
		text("emailaddress3", "Email Address 3", 100),
		text("telephone3", "Telephone 3", 50),
		text("fax", "Fax", 50),
		text("websiteurl", "Website", 200),
		text("ftpsiteurl", "FTP Site", 200),
		memo("description", "Description", 2000),
		positiveAmount("creditlimit", "Credit Limit"),
		flag("creditonhold", "Credit Hold", "No", "Yes"),
		flag("donotemail", "Do not allow Emails", "Allow", "Do Not Allow"),
		flag("donotbulkemail", "Do not allow Bulk Emails", "Allow", "Do Not Allow"),
		flag("donotphone", "Do not allow Phone Calls", "Allow", "Do Not Allow"),
		flag("donotfax", "Do not allow Faxes", "Allow", "Do Not Allow"),
		flag("donotpostalmail", "Do not allow Mails", "Allow", "Do Not Allow"),
		picklist("paymenttermscode", "Payment Terms", "Net 30", "2% 10, Net 30", "Net 45", "Net 60"),
		picklist("preferredcontactmethodcode", "Preferred Method of Contact", "Any", "Email", "Phone", "Fax", "Mail"),
		lookup("preferredsystemuserid", "Preferred User", "systemuser"),
		{Name: "lastonholdtime", Label: "Last On Hold Time", Type: DateTime},
		{Name: "lastusedincampaign", Label: "Last Date Included in Campaign", Type: DateTime, NoCreate: true},
		{Name: "entityimage", Label: "Default Image", Type: Image, MaxKB: 10240},
		private("isprivate", Boolean),
		currencyLookup(),
	}, addressColumns(1), addressColumns(2))
}

func addressColumns(number int) []Column {
	columns := []Column{
		text("name", "Name", 200),
		text("primarycontactname", "Primary Contact Name", 100),
		text("line1", "Street 1", 250),
		text("line2", "Street 2", 250),
		text("line3", "Street 3", 250),
		text("postofficebox", "Post Office Box", 20),
		text("city", "City", 80),
		text("county", "County", 50),
		text("stateorprovince", "State/Province", 50),
		text("postalcode", "ZIP/Postal Code", 20),
		text("country", "Country/Region", 80),
		text("telephone1", "Phone", 50),
		text("fax", "Fax", 50),
		{Name: "latitude", Label: "Latitude", Type: Float, Min: "-90", Max: "90", Precision: 5},
		{Name: "longitude", Label: "Longitude", Type: Float, Min: "-180", Max: "180", Precision: 5},
	}
	n := strconv.Itoa(number)
	for i := 0; number > 0 && i < len(columns); i++ {
		columns[i].Name = "address" + n + "_" + columns[i].Name
		columns[i].Label = "Address " + n + ": " + columns[i].Label
	}
	return columns
}

func customerAddress() Table {
	return Table{
		Name: "customeraddress", Set: "customeraddresses", Label: "Address", PrimaryName: "name",
		Columns:       append(addressColumns(0), count("addressnumber", "Address Number"), lookup("parentid", "Parent", "account", "contact")),
		Relationships: cascades("parentid", "account", "contact"),
	}
}

// sharePointDocument is a child of account whose rows are in SharePoint, which the environment lacks.
func sharePointDocument() Table {
	return Table{
		Name: "sharepointdocument", Set: "sharepointdocuments", Label: "Document", PrimaryName: "fullname", ReadOnly: true,
		Columns:       []Column{text("fullname", "Name", 160), lookup("regardingobjectid", "Regarding", "account")},
		Relationships: cascades("regardingobjectid", "account"),
		unreadable:    noSharePoint.errorf("SharePoint S2S and MSTeams integration is not enabled for this org."),
	}
}

func positiveAmount(name, label string) Column {
	c := amount(name, label)
	c.Min, c.Max = "0", "100000000000000"
	return c
}

// private defines a column that metadata lists, but that is no property of the Web API.
func private(name string, kind Type) Column {
	return readOnly(Column{Name: name, Type: kind, NoRead: true, NoOData: true})
}
