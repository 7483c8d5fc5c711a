package simulator

import "slices"

func product() Table {
	return Table{
		Name: "product", Set: "products", Label: "Product", PrimaryName: "name", Columns: slices.Concat([]Column{
			text("name", "Name", 100),
			text("productnumber", "Product ID", 100),
			memo("description", "Description", 2000),
			text("size", "Size", 200),
			text("suppliername", "Supplier Name", 100),
			{Name: "quantityonhand", Label: "Quantity On Hand", Type: Decimal, Min: "0", Max: "1000000000", Precision: 2},
			amount("price", "List Price"),
			currencyLookup(),
			lookup("parentproductid", "Parent", "product"),
		}, authorColumns(), states([]string{"Active", "Retired", "Draft", "Under Revision"},
			Choice{1, "Active", 0}, Choice{2, "Retired", 1}, Choice{0, "Draft", 2}, Choice{3, "Under Revision", 3})),
		Relationships: []Relationship{{Name: "product_parent_product", Column: "parentproductid", Target: "product", Hierarchical: true}},
		life:          lifeCycle{draft: 2, locked: []int{1}, moves: map[int][]int{2: {0}, 0: {1, 3}, 3: {0, 1}}},
	}
}

func priceLevel() Table {
	return Table{Name: "pricelevel", Set: "pricelevels", Label: "Price List", PrimaryName: "name", Columns: slices.Concat([]Column{
		text("name", "Name", 100),
		memo("description", "Description", 2000),
		{Name: "begindate", Label: "Start Date", Type: DateTime},
		{Name: "enddate", Label: "End Date", Type: DateTime},
		currencyLookup(),
	}, authorColumns(), states([]string{"Active", "Inactive"}, Choice{100001, "Active", 0}, Choice{100002, "Inactive", 1}))}
}

func productPriceLevel() Table {
	return Table{
		Name: "productpricelevel", Set: "productpricelevels", Label: "Price List Item",
		Columns: append([]Column{
			required(lookup("pricelevelid", "Price List", "pricelevel")),
			required(lookup("productid", "Product", "product")),
			amount("amount", "Amount"),
			currencyLookup(),
		}, authorColumns()...),
		Relationships: append(cascades("pricelevelid", "pricelevel"), cascades("productid", "product")...),
	}
}

func quote() Table {
	closedBy := func(message string, state int) closing {
		return closing{message: message, from: 1, state: state, closed: wrongState, parameter: "QuoteClose", activity: "quoteclose", lookup: "quoteid"}
	}
	return Table{
		Name: "quote", Set: "quotes", Label: "Quote", PrimaryName: "name",
		Columns: slices.Concat([]Column{
			text("name", "Name", 300),
			text("quotenumber", "Quote ID", 100),
			memo("description", "Description", 2000),
			customer(),
			lookup("opportunityid", "Opportunity", "opportunity"),
			lookup("pricelevelid", "Price List", "pricelevel"),
			{Name: "effectivefrom", Label: "Effective From", Type: DateTime},
			{Name: "effectiveto", Label: "Effective To", Type: DateTime},
			amount("freightamount", "Freight Amount"),
			amount("totalamount", "Total Amount"),
			currencyLookup(),
		}, ownerColumns(), states([]string{"Draft", "Active", "Won", "Closed"},
			Choice{1, "In Progress", 0}, Choice{2, "In Progress", 1}, Choice{3, "Open", 1}, Choice{4, "Won", 2},
			Choice{5, "Lost", 3}, Choice{6, "Canceled", 3}, Choice{7, "Revised", 3})),
		Relationships: cascades("customerid", "account", "contact"),
		life:          lifeCycle{locked: []int{1, 2, 3}, closings: []closing{closedBy("WinQuote", 2), closedBy("CloseQuote", 3)}},
	}
}

func salesOrder() Table {
	closedBy := func(message string, state int, copies map[string]string) closing {
		return closing{message: message, state: state, closed: wrongState, parameter: "OrderClose", activity: "orderclose", lookup: "salesorderid", copies: copies}
	}
	return Table{
		Name: "salesorder", Set: "salesorders", Label: "Order", PrimaryName: "name", Columns: slices.Concat([]Column{
			text("name", "Name", 300),
			text("ordernumber", "Order ID", 100),
			memo("description", "Description", 2000),
			customer(),
			lookup("opportunityid", "Opportunity", "opportunity"),
			lookup("quoteid", "Quote", "quote"),
			lookup("pricelevelid", "Price List", "pricelevel"),
			{Name: "submitdate", Label: "Date Submitted", Type: DateTime},
			{Name: "requestdeliveryby", Label: "Requested Delivery Date", Type: DateTime},
			{Name: "datefulfilled", Label: "Date Fulfilled", Type: DateTime},
			picklist("shippingmethodcode", "Shipping Method", "Airborne", "DHL", "FedEx", "UPS", "Postal Mail", "Full Load", "Will Call"),
			text("shipto_name", "Ship To Name", 200),
			text("shipto_line1", "Ship To Street 1", 250),
			text("shipto_city", "Ship To City", 80),
			text("shipto_stateorprovince", "Ship To State/Province", 50),
			text("shipto_postalcode", "Ship To ZIP/Postal Code", 20),
			text("shipto_country", "Ship To Country/Region", 80),
			amount("freightamount", "Freight Amount"),
			amount("totalamount", "Total Amount"),
			currencyLookup(),
		}, ownerColumns(), states([]string{"Active", "Submitted", "Canceled", "Fulfilled", "Invoiced"},
			Choice{1, "New", 0}, Choice{2, "Pending", 0}, Choice{3, "In Progress", 1}, Choice{4, "No Money", 2},
			Choice{100001, "Complete", 3}, Choice{100002, "Partial", 3}, Choice{100003, "Invoiced", 4})),
		Relationships: []Relationship{
			{Name: "order_customer_accounts", Column: "customerid", Target: "account", OnDelete: Restrict},
			{Name: "order_customer_contacts", Column: "customerid", Target: "contact", OnDelete: Restrict},
		},
		life: lifeCycle{locked: []int{1, 2, 3, 4}, cleared: []string{"datefulfilled"}, closings: []closing{
			closedBy("CancelSalesOrder", 2, nil), closedBy("FulfillSalesOrder", 3, map[string]string{"actualend": "datefulfilled"}),
		}},
	}
}

func salesOrderDetail() Table {
	return lines("salesorderdetail", "Order", "salesorder", "order_details", "product_order_details")
}

func quoteDetail() Table {
	return lines("quotedetail", "Quote", "quote", "quote_details", "product_quote_details")
}

func opportunityProduct() Table {
	return lines("opportunityproduct", "Opportunity", "opportunity", "product_opportunities", "opportunity_products")
}

// lines defines the lines of a table, given the names of their relationships to it and to product.
func lines(name, label, parent, ofParent, ofProduct string) Table {
	return Table{Name: name, Set: name + "s", Label: label + " Line", PrimaryName: name + "name", Columns: append([]Column{
		text(name+"name", "Name", 500),
		required(lookup(parent+"id", label, parent)),
		lookup("productid", "Existing Product", "product"),
		text("productdescription", "Write-In Product", 500),
		memo("description", "Description", 2000),
		flag("isproductoverridden", "Select Product", "Existing", "Write In"),
		flag("ispriceoverridden", "Pricing", "Use Default", "Override Price"),
		{Name: "lineitemnumber", Label: "Line Item Number", Type: Integer, Min: "0", Max: "1000000000"},
		{Name: "quantity", Label: "Quantity", Type: Decimal, Precision: 5},
		amount("priceperunit", "Price Per Unit"),
		amount("manualdiscountamount", "Manual Discount"),
		amount("tax", "Tax"),
		currencyLookup(),
	}, ownerColumns()...), Relationships: []Relationship{
		{Name: ofParent, Column: parent + "id", Target: parent, OnDelete: Cascade},
		{Name: ofProduct, Column: "productid", Target: "product", OnDelete: Restrict},
	}}
}

func opportunity() Table {
	closedBy := func(message string, state int) closing {
		return closing{
			message: message, state: state, closed: opportunityClosed,
			parameter: "OpportunityClose", activity: "opportunityclose", lookup: "opportunityid",
			copies: map[string]string{"actualrevenue": "actualvalue", "actualend": "actualclosedate"},
		}
	}
	return Table{
		Name: "opportunity", Set: "opportunities", Label: "Opportunity", PrimaryName: "name",
		Columns: slices.Concat([]Column{
			text("name", "Topic", 300),
			memo("description", "Description", 2000),
			customer(),
			lookup("parentaccountid", "Account", "account"),
			lookup("parentcontactid", "Contact", "contact"),
			lookup("originatingleadid", "Originating Lead", "lead"),
			lookup("campaignid", "Source Campaign", "campaign"),
			lookup("pricelevelid", "Price List", "pricelevel"),
			{Name: "closeprobability", Label: "Probability", Type: Integer, Min: "0", Max: "100"},
			{Name: "estimatedclosedate", Label: "Est. Close Date", Type: DateTime, Behavior: DateOnly},
			{Name: "actualclosedate", Label: "Actual Close Date", Type: DateTime, Behavior: DateOnly},
			amount("estimatedvalue", "Est. Revenue"),
			amount("actualvalue", "Actual Revenue"),
			currencyLookup(),
		}, ownerColumns(), states([]string{"Open", "Won", "Lost"},
			Choice{1, "In Progress", 0}, Choice{2, "On Hold", 0}, Choice{3, "Won", 1}, Choice{4, "Canceled", 2}, Choice{5, "Out-Sold", 2})),
		Relationships: []Relationship{
			{Name: "opportunity_customer_accounts", Column: "customerid", Target: "account", OnDelete: Cascade},
			{Name: "opportunity_customer_contacts", Column: "customerid", Target: "contact", OnDelete: Cascade},
		},
		life: lifeCycle{
			locked: []int{1, 2}, cleared: []string{"actualvalue", "actualclosedate"},
			closings: []closing{closedBy("WinOpportunity", 1), closedBy("LoseOpportunity", 2)},
		},
	}
}

func incident() Table {
	return Table{
		Name: "incident", Set: "incidents", Label: "Case", PrimaryName: "title",
		Columns: slices.Concat([]Column{
			text("title", "Case Title", 200),
			text("ticketnumber", "Case Number", 100),
			memo("description", "Description", 2000),
			customer(),
			lookup("primarycontactid", "Contact", "contact"),
			picklist("prioritycode", "Priority", "High", "Normal", "Low"),
			picklist("casetypecode", "Case Type", "Question", "Problem", "Request"),
		}, ownerColumns(), states([]string{"Active", "Resolved", "Cancelled"},
			Choice{1, "In Progress", 0}, Choice{2, "On Hold", 0}, Choice{3, "Waiting for Details", 0}, Choice{4, "Researching", 0},
			Choice{5, "Problem Solved", 1}, Choice{1000, "Information Provided", 1}, Choice{6, "Cancelled", 2}, Choice{2000, "Merged", 2})),
		Relationships: []Relationship{
			{Name: "incident_customer_accounts", Column: "customerid", Target: "account", OnDelete: Cascade},
			{Name: "incident_customer_contacts", Column: "customerid", Target: "contact", OnDelete: Cascade},
		},
		life: lifeCycle{locked: []int{1, 2}, closings: []closing{{
			message: "CloseIncident", state: 1, closed: incidentClosed,
			parameter: "IncidentResolution", activity: "incidentresolution", lookup: "incidentid",
		}}},
	}
}

func customer() Column {
	return Column{Name: "customerid", Label: "Customer", Type: Customer, Targets: []string{"account", "contact"}}
}

func amount(name, label string) Column {
	return Column{Name: name, Label: label, Type: Money, Precision: 2, ByCurrency: true}
}

func currencyLookup() Column {
	return lookup("transactioncurrencyid", "Currency", "transactioncurrency")
}
