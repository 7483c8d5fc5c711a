package simulator

import "slices"

func lead() Table {
	return Table{
		Name: "lead", Set: "leads", Label: "Lead", PrimaryName: "fullname", Columns: slices.Concat(personColumns(), []Column{
			text("subject", "Topic", 300),
			text("companyname", "Company Name", 100),
			text("emailaddress1", "Email", 100),
			text("websiteurl", "Website", 200),
			memo("description", "Description", 2000),
			picklist("leadsourcecode", "Lead Source", "Advertisement", "Employee Referral", "External Referral", "Partner",
				"Public Relations", "Seminar", "Trade Show", "Web", "Word of Mouth", "Other"),
			picklist("leadqualitycode", "Rating", "Hot", "Warm", "Cold"),
			lookup("parentaccountid", "Parent Account for lead", "account"),
			lookup("parentcontactid", "Parent Contact for lead", "contact"),
			lookup("campaignid", "Source Campaign", "campaign"),
		}, addressColumns(1), ownerColumns(), states([]string{"Open", "Qualified", "Disqualified"},
			Choice{1, "New", 0}, Choice{2, "Contacted", 0}, Choice{3, "Qualified", 1},
			Choice{4, "Lost", 2}, Choice{5, "Cannot Contact", 2}, Choice{6, "No Longer Interested", 2}, Choice{7, "Canceled", 2})),
		life: lifeCycle{locked: []int{1, 2}},
	}
}

func campaign() Table {
	return Table{Name: "campaign", Set: "campaigns", Label: "Campaign", PrimaryName: "name", Columns: slices.Concat([]Column{
		text("name", "Name", 128),
		text("codename", "Campaign Code", 32),
		memo("description", "Description", 2000),
		picklist("typecode", "Campaign Type", "Advertisement", "Direct Marketing", "Event", "Co-branding", "Other"),
		{Name: "actualstart", Label: "Actual Start", Type: DateTime},
		{Name: "actualend", Label: "Actual End", Type: DateTime},
		amount("budgetedcost", "Allocated Budget"),
		currencyLookup(),
	}, ownerColumns(), states([]string{"Active", "Inactive"},
		Choice{0, "Proposed", 0}, Choice{1, "Ready To Launch", 0}, Choice{2, "Launched", 0}, Choice{3, "Completed", 0},
		Choice{4, "Canceled", 0}, Choice{5, "Suspended", 0}, Choice{6, "Inactive", 1}))}
}

func marketingList() Table {
	members := func(table, intersect string) ManyToMany {
		return ManyToMany{Name: "list" + table + "_association", Other: table, Intersect: intersect, members: true}
	}
	return Table{
		Name: "list", Set: "lists", Label: "Marketing List", PrimaryName: "listname",
		Columns: slices.Concat([]Column{
			text("listname", "Name", 128),
			text("purpose", "Purpose", 512),
			memo("description", "Description", 2000),
			{Name: "createdfromcode", Label: "Marketing List Member Type", Type: Picklist, NoUpdate: true, Choices: []Choice{
				{Value: 1, Label: "Account"}, {Value: 2, Label: "Contact"}, {Value: 4, Label: "Lead"},
			}},
		}, ownerColumns(), states([]string{"Active", "Inactive"}, Choice{0, "Active", 0}, Choice{1, "Inactive", 1})),
		ManyToMany: []ManyToMany{members("contact", "listmember"), members("account", "listmember_account"), members("lead", "listmember_lead")},
	}
}
