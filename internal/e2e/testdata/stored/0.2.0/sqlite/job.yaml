connections:
  db: sqlite:/proc/self/cwd/app.db
  crm: {url: "dataverse+sim:crm", undo_days: 36500}
edi:
  us: {id: US, qualifier: ZZ}
  partners: {shop: {id: SHOP, qualifier: ZZ, acks: out/, ack_within: 876000h}}
syncs:
  customers:
    between: {db: customers, crm: contact}
    pair: {db: email, crm: emailaddress1}
    fields: [{db: name, crm: lastname}]
transfers:
  mirrored: {from: rows.csv, to: {connection: db, table: mirrored}, key: id, mirror: true, deletes: true, types: {id: int}}
  marked: {from: {connection: db, table: customers, watermark: id}, to: {connection: db, table: marked}, key: id}
  appended: {from: log.csv, to: {connection: db, table: appended}, mode: append}
  taken: {from: {file: in/*.csv, once: true}, to: {connection: db, table: taken}, mode: append}
  linked: {from: rows.csv, to: {connection: db, table: linked}, link: {system: old, id: id}, fields: {name: name}}
  firms: {from: log.csv, to: {connection: crm, table: account}, key: name}
  orders:
    from: {file: in/*.edi, once: true, type: ORDERS, columns: {number: BGM/BGM02}}
    to: {connection: db, table: orders}
    key: number
  echoes:
    from: {connection: db, table: orders}
    to: {partner: shop, file: out/, map: echo.xsl}
    key: number
