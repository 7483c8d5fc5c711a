# A whole exchange with one retailer: order in, CONTRL out, invoice out, CONTRL in.
#
#   sluice run job.yaml             # loads and acknowledges two orders, and invoices them
#   sluice edi status job.yaml      # the invoices await their acknowledgement
#   cp later/contrl.edi in/
#   sluice run job.yaml             # and now they have it

connections:
  shop: sqlite:orders.db

edi:
  us: {id: "4012345500004", qualifier: "14"}
  partners:
    northmart: {id: "5412345000013", qualifier: "14", acks: out/northmart/}

transfers:
  orders:
    from:
      file: in/*.edi
      once: true
      type: ORDERS
      columns:
        sender: $UNB2_1
        number: BGM/BGM02
        ordered: DTM/C507[C50701 = '137']/C50702
        due: DTM/C507[C50701 = '2']/C50702
        buyer: NADLoop1/NAD[NAD01 = 'BY']/C082/C08201
        currency: CUXLoop1/CUX/C504/C50402
    to: {connection: shop, table: orders}
    key: [sender, number]
    types: {ordered: date, due: date}

  lines:
    from:
      file: in/*.edi
      once: true
      type: ORDERS
      rows: LINLoop1
      columns:
        sender: $UNB2_1
        number: ../BGM/BGM02
        line: LIN/LIN01
        item: LIN/C212/C21201
        description: IMD/C273/C27304
        quantity: QTY/C186[C18601 = '21']/C18602
        price: PRILoop1/PRI/C509[C50901 = 'AAA']/C50902
    to: {connection: shop, table: order_lines}
    key: [sender, number, line]
    types: {line: int, quantity: "decimal(15,3)", price: "decimal(15,4)"}

  # A real job would read its ERP's invoices. This one invoices each order as it stands.
  invoices:
    from:
      connection: shop
      table: orders
      nest: {line: {table: order_lines, match: [sender, number]}}
    to: {partner: northmart, file: out/northmart/, map: invoic.xsl}
    key: [number]
