connections: {db: "sqlite:app.db"}
transfers:
  mirrored: {from: rows.csv, to: {connection: db, table: mirrored}, key: id, mirror: true, deletes: true}
  marked: {from: {file: rows.csv, watermark: id}, to: {connection: db, table: marked}, key: id}
  appended: {from: rows.csv, to: {connection: db, table: appended}, batch_size: 1}
  taken: {from: {file: in/*.csv, once: true}, to: {connection: db, table: taken}, batch_size: 1}
