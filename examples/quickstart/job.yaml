# Loads invented customers into the built-in simulator. It needs no network and
# no credentials. Run it twice: the second run finds nothing to write.
#
# For a real environment, change crm as docs/guides/sign-in.md shows.

connections:
  crm: dataverse+sim:quickstart
  places: places.csv

transfers:
  accounts:
    from: {file: accounts.csv}
    to: {connection: crm, table: account}
    key: [accountnumber]
    fields:
      accountnumber: CustomerNo
      name: Name
      address1_postalcode: PostCode
      address1_city: =DBLookup('places', '', 'PostCode', "PostCode", 'City')
      industrycode: Industry       # a choice takes its label or its number
      revenue: Revenue

  contacts:
    from: {file: contacts.csv}
    to: {connection: crm, table: contact}
    key: [emailaddress1]           # one address comes twice; the later row wins
    fields:
      emailaddress1: =Lower(Trim("Email"))
      firstname: First
      lastname: Surname
      birthdate: Born
      donotemail: NoEmail
