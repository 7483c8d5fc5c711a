# Loads an X12 purchase order and its lines, and answers it with a 997.
#
#   sluice run job.yaml

connections:
  shop: sqlite:orders.db

edi:
  us: {id: ACME, qualifier: ZZ}
  partners:
    southmart: {id: SOUTHMART, qualifier: ZZ, syntax: x12, acks: out/southmart/}

transfers:
  orders:
    from:
      file: in/*.edi
      once: true
      type: "850"
      schema: 850.yaml
      columns:
        sender: $ISA06
        number: BEG/BEG03
        ordered: BEG/BEG05
        ship_to: N1Loop1/N1[N101 = 'ST']/N102
    to: {connection: shop, table: orders}
    key: [sender, number]
    types: {ordered: date}

  lines:
    from:
      file: in/*.edi
      once: true
      type: "850"
      schema: 850.yaml
      rows: PO1Loop1
      columns:
        sender: $ISA06
        number: ../BEG/BEG03
        line: PO1/PO101
        item: PO1/PO107
        description: PIDLoop1/PID/PID05
        quantity: PO1/PO102
        price: PO1/PO104
    to: {connection: shop, table: order_lines}
    key: [sender, number, line]
    types: {line: int, quantity: "decimal(15,3)", price: "decimal(15,4)"}
