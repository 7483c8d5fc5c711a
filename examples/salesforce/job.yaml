# The draft that init makes of the export, with its maps filled in. docs/guides/salesforce.md is the guide.
# Some values do not fit their columns. The defaults adjust them, and each run says how many.
connections: {crm: "dataverse+sim:salesforce"}
defaults: {to: {connection: crm}, link: {system: salesforce, id: Id}, timezone: UTC, encoding: iso-8859-1, nulls: ["000000000000000AAA"], too_long: truncate}
maps: {type: maps/type.csv, industry: maps/industry.csv, leadsource: maps/leadsource.csv, status: maps/status.csv, priority: maps/priority.csv,
  users: maps/users.csv}
x-audit: &audit {ownerid: {table: systemuser, match: internalemailaddress, key: "=Map('users', OwnerId)"},
  createdby: {table: systemuser, match: internalemailaddress, key: "=Map('users', CreatedById)"}, overriddencreatedon: CreatedDate}
x-currency: &currency {transactioncurrencyid: {table: transactioncurrency, match: isocurrencycode, key: CurrencyIsoCode}}
x-regarding: &regarding {regardingobjectid: [{ref: [account, campaign, opportunity, incident], key: WhatId}, {ref: [contact, lead], key: WhoId}]}
transfers:
  account:                                  # 4 rows
    from: export/Account.csv
    fields: {<<: [*audit, *currency], name: Name, customertypecode: "=Map('type', Type)", industrycode: "=Map('industry', Industry)",
      parentaccountid: {ref: account, key: ParentId}, telephone1: Phone, revenue: AnnualRevenue, address1_city: BillingCity,
      address1_postalcode: BillingPostalCode}
  contact:                                  # 4 rows
    from: export/Contact.csv
    fields: {<<: *audit, firstname: FirstName, lastname: LastName, parentcustomerid: {ref: account, key: AccountId}, emailaddress1: Email, jobtitle: Title,
      donotemail: HasOptedOutOfEmail}
  lead:                                     # 2 rows
    from: export/Lead.csv
    fields: {<<: *audit, firstname: FirstName, lastname: LastName, companyname: Company, emailaddress1: Email, leadsourcecode: "=Map('leadsource', LeadSource)",
      statuscode: "=Map('status', Status)", parentaccountid: {ref: account, key: ConvertedAccountId}, parentcontactid: {ref: contact, key: ConvertedContactId}}
  campaign:                                 # 1 row
    from: export/Campaign.csv
    fields: {<<: *audit, name: Name}
  list:                                     # 1 row
    from: export/Campaign.csv
    fields: {<<: *audit, listname: Name}
  list_contacts:                            # 2 rows
    from: export/CampaignMember.csv
    to: {relationship: listcontact_association}
    where: "=not IsBlank(ContactId)"
    fields: {list: {ref: list, key: CampaignId}, contact: {ref: contact, key: ContactId}}
  list_leads:                               # 2 rows
    from: export/CampaignMember.csv
    to: {relationship: listlead_association}
    where: "=not IsBlank(LeadId)"
    fields: {list: {ref: list, key: CampaignId}, lead: {ref: lead, key: LeadId}}
  product:                                  # 2 rows
    from: export/Product2.csv
    fields: {name: Name, productnumber: ProductCode, statecode: "=If(IsActive, 'Active', 'Retired')"}
  pricelevel:                               # 3 rows
    from: export/PricebookEntry.csv
    link: {system: salesforce, id: "=Pricebook2Id & CurrencyIsoCode"}
    fields: {<<: *currency, name: "=DBLookup('SOURCEDS', 'Pricebook2', 'Id', Pricebook2Id, 'Name') & ' ' & CurrencyIsoCode"}
  productpricelevel:                        # 3 rows
    from: export/PricebookEntry.csv
    fields: {<<: *currency, pricelevelid: {ref: pricelevel, key: "=Pricebook2Id & CurrencyIsoCode"}, productid: {ref: product, key: Product2Id},
      amount: UnitPrice}
  opportunity:                              # 2 rows
    from: export/Opportunity.csv
    fields: {<<: [*audit, *currency], name: Name, customerid: {ref: account, key: AccountId}, campaignid: {ref: campaign, key: CampaignId},
      pricelevelid: {ref: pricelevel, key: "=Pricebook2Id & CurrencyIsoCode"}, estimatedvalue: Amount, estimatedclosedate: CloseDate,
      statuscode: "=If(IsWon, 'Won', IsClosed, 'Canceled', 'In Progress')", actualvalue: "=If(IsWon, Amount)", actualclosedate: "=If(IsClosed, CloseDate)"}
  opportunityproduct:                       # 3 rows
    from: export/OpportunityLineItem.csv
    fields: {<<: *currency, opportunityid: {ref: opportunity, key: OpportunityId},
      productid: {ref: product, key: "=DBLookup('SOURCEDS', 'PricebookEntry', 'Id', PricebookEntryId, 'Product2Id')"}, quantity: Quantity,
      priceperunit: UnitPrice}
  incident:                                 # 2 rows
    from: export/Case.csv
    fields: {<<: *audit, ticketnumber: CaseNumber, title: Subject, customerid: [{ref: account, key: AccountId}, {ref: contact, key: ContactId}],
      prioritycode: "=Map('priority', Priority)", statecode: "=If(IsClosed, 'Resolved', 'Active')"}
  phonecall:                                # 3 rows
    from: export/Task.csv
    where: "=TaskSubtype = 'Call'"
    fields: {<<: [*audit, *regarding], subject: Subject, scheduledend: ActivityDate, statecode: "=If(Status = 'Completed', 'Completed', 'Open')",
      to: {ref: [contact, lead], key: WhoId}}
  task:                                     # 3 rows
    from: export/Task.csv
    where: "=Coalesce(TaskSubtype, '') <> 'Call'"
    fields: {<<: [*audit, *regarding], subject: Subject, scheduledend: ActivityDate, statecode: "=If(Status = 'Completed', 'Completed', 'Open')"}
  appointment:                              # 1 row
    from: export/Event.csv
    fields: {<<: [*audit, *regarding], subject: Subject, scheduledstart: ActivityDateTime, scheduledend: "=AddMinutes(ActivityDateTime, DurationInMinutes)"}
  annotation:                               # 3 rows
    from: export/Note.csv
    fields: {<<: *audit, subject: Title, notetext: Body, objectid: {ref: [account, contact, lead, opportunity, incident], key: ParentId}}
  attachments:                              # 1 row
    from: export/Attachment.csv
    to: {table: annotation}
    fields: {<<: *audit, filename: Name, mimetype: ContentType, documentbody: {file: "='export/Attachments/' & Id"},
      objectid: {ref: [account, contact, lead, opportunity, incident], key: ParentId}}
  files:                                    # 2 rows
    from: export/ContentDocumentLink.csv
    to: {table: annotation}
    where: "=not StartsWith(LinkedEntityId, '005')"
    fields: {filename: "=DBLookup('SOURCEDS', 'ContentVersion', 'ContentDocumentId', ContentDocumentId, 'IsLatest', '1', 'PathOnClient')",
      documentbody: {file: "='export/ContentVersion/' & DBLookup('SOURCEDS', 'ContentVersion', 'ContentDocumentId', ContentDocumentId, 'IsLatest', '1', 'Id')"},
      objectid: {ref: [account, contact, lead, opportunity, incident], key: LinkedEntityId}}
