# Moves a small CRM into Dataverse. The transfers may stand in any order: Sluice
# works out from their references what must load first.
#
#   sluice check examples/crm-migration/job.yaml    # prints that plan
#   sluice run examples/crm-migration/job.yaml

connections:
  crm: dataverse+sim:crm-migration   # or the address that `sluice simulate` prints

transfers:
  # Accounts and contacts point at each other, so one link waits for a second pass.
  accounts:
    from: accounts.csv
    to: {connection: crm, table: account}
    key: [accountnumber]
    fields:
      accountnumber: No
      name: Name
      parentaccountid: {ref: accounts, key: Parent}
      primarycontactid: {ref: contacts, key: MainContact}
      # Users are already there. The accounts of one who has left go to Ada.
      ownerid: {table: systemuser, match: internalemailaddress, key: Owner, default: ada.marsh@example.com}
      statuscode: Status             # an inactive row is deactivated last

  contacts:
    from: contacts.csv
    to: {connection: crm, table: contact}
    key: [emailaddress1]
    fields:
      emailaddress1: Mail
      firstname: First
      lastname: Last
      parentcustomerid: {ref: accounts, key: Account}

  # Each is created open, and then won or lost.
  opportunities:
    from: opportunities.csv
    to: {connection: crm, table: opportunity}
    key: [name]
    fields:
      name: Topic
      customerid: {ref: accounts, key: Account}
      estimatedvalue: Estimate
      statuscode: Status
      actualvalue: Revenue
      actualclosedate: Closed

  orders:
    from: orders.csv
    to: {connection: crm, table: salesorder}
    key: [ordernumber]
    fields:
      ordernumber: No
      name: Name
      customerid: {ref: accounts, key: Account}
      transactioncurrencyid: {table: transactioncurrency, match: isocurrencycode, key: Currency}

  order_lines:
    from: order_lines.csv
    to: {connection: crm, table: salesorderdetail}
    key: [salesorderid, lineitemnumber]
    fields:
      # A new order and its lines go in one request: all of them load, or none.
      salesorderid: {ref: orders, key: Order, together: true}
      lineitemnumber: Line
      isproductoverridden: ='Write In'
      productdescription: Item
      quantity: Quantity
      priceperunit: Price

  emails:
    from: emails.csv
    to: {connection: crm, table: email}
    key: [messageid]
    fields:
      messageid: Id
      subject: Subject
      overriddencreatedon: Sent      # keeps the original date
      regardingobjectid: {ref: accounts, key: Account}
      from: {table: systemuser, match: internalemailaddress, key: From}
      # A recipient who is not a contact is kept as a bare address.
      to: {ref: contacts, key: To, split: ";", missing: address}
      statuscode: Status

  notes:
    from: notes.csv
    to: {connection: crm, table: annotation}
    link: {system: oldcrm, id: Id}   # titles repeat, and a note has no column for the old id
    fields:
      subject: Title
      objectid: {ref: accounts, key: Account}
      filename: File
      documentbody: {file: Path}     # relative to this folder
