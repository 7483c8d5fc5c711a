# Keeps an ERP's customers and a CRM's accounts alike, although people edit both.
# The two transfers play those people, so that this runs anywhere: edit erp.csv
# or crm.csv, and run it again.

connections:
  erp: sqlite:erp.db               # sqlserver://sync:${ERP_PASSWORD}@erp.example.com?database=erp
  crm: dataverse+sim:two-way       # dataverse://contoso.crm4.dynamics.com

maps:
  terms: {values: {30D: Net 30, 45D: Net 45, 60D: Net 60}}

syncs:
  customers:
    between: {erp: customer, crm: account}
    pair: {erp: no, crm: accountnumber}
    fields:
      - {erp: name, crm: name}                              # either side may edit it
      - {erp: phone, crm: telephone1, conflict: crm}        # if both do, the CRM wins
      - {erp: credit_limit, crm: creditlimit, owner: erp}   # an edit in the CRM is put back
      - {erp: terms, crm: paymenttermscode, map: terms}

transfers:
  edits_in_erp:
    from: erp.csv
    to: {connection: erp, table: customer}
    key: [no]
    mirror: true                   # only the cells that you have changed are written
    types: {credit_limit: "decimal(12,2)"}
  edits_in_crm:
    from: crm.csv
    to: {connection: crm, table: account}
    key: [accountnumber]
