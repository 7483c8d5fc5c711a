package draft

import (
	"fmt"
	"strings"
)

// This file says where the standard objects and fields of Salesforce go in Dataverse.
// A draft takes only what both the export and the environment have.

// noSalesforceID is what Salesforce's data export writes in an empty lookup.
const noSalesforceID = "000000000000000AAA"

// A recipe is one transfer from an object's file.
type recipe struct {
	object, table string
	// name is the transfer's, where it is not the table's.
	name string
	// relationship takes the place of table.
	relationship string
	// needs is a column without which the recipe does not apply.
	needs string
	// where applies if the file has its columns. id is the link's, where that is not Id.
	where, id string
	// fields has one a line: the column, then a source column or a formula. A lookup may list several source columns,
	// to be tried in turn. A line whose columns the file lacks gives way to the next for its column.
	fields string
}

const (
	addressFields = `
		address1_line1 %[1]sStreet
		address1_city %[1]sCity
		address1_stateorprovince %[1]sState
		address1_postalcode %[1]sPostalCode
		address1_country %[1]sCountry`
	activityFields = `
		subject Subject
		description Description
		regardingobjectid WhatId WhoId`
	taskFields = activityFields + `
		scheduledend ActivityDate
		prioritycode Priority
		statecode =If(IsClosed, 'Completed', 'Open')
		statecode =If(Status = 'Completed', 'Completed', 'Open')`
	// Dataverse has a price list for each currency, where Salesforce has one for all.
	priceListID = "=Pricebook2Id & CurrencyIsoCode"
	latestFile  = "DBLookup('SOURCEDS', 'ContentVersion', 'ContentDocumentId', ContentDocumentId, 'IsLatest', '{yes}', '%s')"
)

// recipes are in the order of the draft.
var recipes = []recipe{
	{object: "Account", table: "account", fields: `
		name Name
		accountnumber AccountNumber
		customertypecode Type
		industrycode Industry
		parentaccountid ParentId
		telephone1 Phone
		fax Fax
		websiteurl Website
		revenue AnnualRevenue
		numberofemployees NumberOfEmployees
		sic Sic
		tickersymbol TickerSymbol
		ownershipcode Ownership
		description Description` + fmt.Sprintf(addressFields, "Billing") + strings.ReplaceAll(fmt.Sprintf(addressFields, "Shipping"), "address1", "address2")},
	{object: "Contact", table: "contact", fields: `
		salutation Salutation
		firstname FirstName
		middlename MiddleName
		lastname LastName
		parentcustomerid AccountId
		emailaddress1 Email
		telephone1 Phone
		telephone2 HomePhone
		mobilephone MobilePhone
		fax Fax
		jobtitle Title
		department Department
		birthdate Birthdate
		donotemail HasOptedOutOfEmail
		donotphone DoNotCall
		donotfax HasOptedOutOfFax
		description Description` + fmt.Sprintf(addressFields, "Mailing")},
	{object: "Lead", table: "lead", fields: `
		firstname FirstName
		lastname LastName
		companyname Company
		jobtitle Title
		emailaddress1 Email
		telephone1 Phone
		mobilephone MobilePhone
		websiteurl Website
		industrycode Industry
		leadsourcecode LeadSource
		leadqualitycode Rating
		statuscode Status
		parentaccountid ConvertedAccountId
		parentcontactid ConvertedContactId
		description Description` + fmt.Sprintf(addressFields, "")},
	{object: "Campaign", table: "campaign", fields: `
		name Name
		proposedstart StartDate
		proposedend EndDate
		budgetedcost BudgetedCost
		description Description`},
	// A campaign's members become those of a marketing list.
	{object: "Campaign", table: "list", fields: "listname Name"},
	{object: "CampaignMember", name: "list_contacts", relationship: "listcontact_association", needs: "ContactId", where: "=not IsBlank(ContactId)", fields: `
		list CampaignId
		contact ContactId`},
	{object: "CampaignMember", name: "list_leads", relationship: "listlead_association", needs: "LeadId", where: "=not IsBlank(LeadId)", fields: `
		list CampaignId
		lead LeadId`},
	{object: "Product2", table: "product", fields: `
		name Name
		productnumber ProductCode
		description Description
		statecode =If(IsActive, 'Active', 'Retired')`},
	{object: "PricebookEntry", table: "pricelevel", needs: "CurrencyIsoCode", id: priceListID, fields: `
		name =DBLookup('SOURCEDS', 'Pricebook2', 'Id', Pricebook2Id, 'Name') & ' ' & CurrencyIsoCode
		name ='Prices in ' & CurrencyIsoCode`},
	{object: "Pricebook2", table: "pricelevel", fields: "name Name"},
	{object: "PricebookEntry", table: "productpricelevel", fields: `
		pricelevelid Pricebook2Id
		productid Product2Id
		amount UnitPrice`},
	{object: "Opportunity", table: "opportunity", fields: `
		name Name
		customerid AccountId
		campaignid CampaignId
		pricelevelid Pricebook2Id
		estimatedvalue Amount
		closeprobability Probability
		estimatedclosedate CloseDate
		stepname StageName
		description Description
		statuscode =If(IsWon, 'Won', IsClosed, 'Canceled', 'In Progress')
		actualvalue =If(IsWon, Amount)
		actualclosedate =If(IsClosed, CloseDate)`},
	{object: "OpportunityLineItem", table: "opportunityproduct", fields: `
		opportunityid OpportunityId
		productid Product2Id
		productid PricebookEntryId>Product2Id
		quantity Quantity
		priceperunit UnitPrice
		description Description`},
	{object: "Case", table: "incident", fields: `
		ticketnumber CaseNumber
		title Subject
		description Description
		customerid AccountId ContactId
		prioritycode Priority
		caseorigincode Origin
		statecode =If(IsClosed, 'Resolved', 'Active')`},
	{object: "Task", table: "phonecall", needs: "TaskSubtype", where: "=TaskSubtype = 'Call'", fields: taskFields + "\nto WhoId"},
	{object: "Task", table: "task", where: "=Coalesce(TaskSubtype, '') <> 'Call'", fields: taskFields},
	{object: "Event", table: "appointment", fields: activityFields + `
		location Location
		isalldayevent IsAllDayEvent
		scheduledstart StartDateTime
		scheduledstart =BlankValue(ActivityDateTime, ActivityDate)
		scheduledstart ActivityDateTime
		scheduledend EndDateTime
		scheduledend =AddMinutes(BlankValue(ActivityDateTime, ActivityDate), DurationInMinutes)
		scheduledend =AddMinutes(ActivityDateTime, DurationInMinutes)`},
	{object: "Note", table: "annotation", fields: `
		subject Title
		notetext Body
		objectid ParentId`},
	{object: "Attachment", table: "annotation", name: "attachments", fields: `
		filename Name
		mimetype ContentType
		documentbody ='{folder}Attachments/' & Id
		objectid ParentId`},
	// Every file is also linked to its owner, whose id starts with 005.
	{object: "ContentDocumentLink", table: "annotation", name: "files", where: "=not StartsWith(LinkedEntityId, '005')", fields: `
		filename =` + fmt.Sprintf(latestFile, "PathOnClient") + `
		documentbody ='{folder}ContentVersion/' & ` + fmt.Sprintf(latestFile, "Id") + `
		objectid LinkedEntityId`},
}

// commonFields go to every table that has them. The first three are usually spelled once, as the anchor audit.
const commonFields = `
	ownerid OwnerId
	createdby CreatedById
	overriddencreatedon CreatedDate
	transactioncurrencyid CurrencyIsoCode`

// bookkeeping are the columns that nobody expects to find again, and supporting the objects that others look values up in.
var (
	bookkeeping = strings.Fields("Id IsDeleted MasterRecordId SystemModstamp LastModifiedDate LastModifiedById LastActivityDate BodyLength TaskSubtype")
	supporting  = strings.Fields("User ContentVersion Pricebook2")
)

// polymorphic has the objects that a column may name, of those that have recipes.
var polymorphic = map[string]string{
	"WhoId": "Contact Lead", "WhatId": "Account Opportunity Case Campaign",
	"ParentId": "Account Contact Lead Opportunity Case", "LinkedEntityId": "Account Contact Lead Opportunity Case",
}

// sameChoices has the labels that Dataverse gives to Salesforce's standard picklist values, where they differ.
var sameChoices = map[string]string{
	"Customer - Direct": "Customer", "Customer - Channel": "Customer", "Channel Partner / Reseller": "Reseller",
	"Installation Partner": "Partner", "Technology Partner": "Partner", "Partner Referral": "Partner",
	"Banking": "Financial", "Finance": "Financial",
	"Open - Not Contacted": "New", "Working - Contacted": "Contacted", "Closed - Converted": "Qualified", "Closed - Not Converted": "Lost",
	"Medium": "Normal",
}
