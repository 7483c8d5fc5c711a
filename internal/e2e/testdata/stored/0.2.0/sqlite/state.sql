PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
	seq      INTEGER PRIMARY KEY AUTOINCREMENT,
	id       TEXT NOT NULL UNIQUE,
	job      TEXT NOT NULL,
	started  INTEGER NOT NULL,
	finished INTEGER,
	summary  TEXT
, name TEXT NOT NULL DEFAULT '', attempts INTEGER NOT NULL DEFAULT 1, verification TEXT, undone BOOLEAN NOT NULL DEFAULT false);
INSERT INTO runs VALUES(1,'20270102-190702-3eo3ci','job 0/1 "customers.db" "customers in sqlite:/proc/self/cwd/app.db" "customers.crm" "contact in dataverse+sim:crm" "mirrored" "mirrored in sqlite:/proc/self/cwd/app.db" "marked" "marked in sqlite:/proc/self/cwd/app.db" "appended" "appended in sqlite:/proc/self/cwd/app.db" "taken" "taken in sqlite:/proc/self/cwd/app.db" "linked" "linked in sqlite:/proc/self/cwd/app.db" "firms" "account in dataverse+sim:crm" "orders" "orders in sqlite:/proc/self/cwd/app.db" "echoes" "$WORK/out"',1798916822221,1798916822357,'{"Summary":{"run":"20270102-190702-3eo3ci","job":"job","started":"2027-01-02T19:07:02.117Z","status":"ok","seconds":0.24,"real_seconds":5.974,"transfers":[{"name":"customers.db","status":"ok","read":0,"created":0,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":2,"throttled":0,"lookup_queries":0,"seconds":0.058},{"name":"customers.crm","status":"ok","read":3,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":7,"throttled":0,"lookup_queries":0,"seconds":0.058},{"name":"mirrored","status":"ok","read":4,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":1,"deleted":0,"requests":9,"throttled":0,"lookup_queries":0,"causes":[{"column":"id","cause":"not a number","rows":1}],"seconds":0.035},{"name":"marked","status":"ok","read":3,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":11,"throttled":0,"lookup_queries":0,"seconds":0.012},{"name":"appended","status":"ok","read":2,"created":2,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":14,"throttled":0,"lookup_queries":0,"seconds":0.022},{"name":"taken","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":16,"throttled":0,"lookup_queries":0,"seconds":0.024},{"name":"linked","status":"ok","read":4,"created":4,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":4,"throttled":0,"lookup_queries":0,"seconds":0.017},{"name":"firms","status":"ok","read":2,"created":2,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":8,"throttled":0,"lookup_queries":0,"seconds":0.036},{"name":"orders","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":14,"throttled":0,"lookup_queries":0,"seconds":0.016},{"name":"echoes","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":1,"throttled":0,"lookup_queries":0,"seconds":0.007}]},"Transfers":[{"From":"contact in crm","To":"customers in db","Address":"customers in sqlite:/proc/self/cwd/app.db","Mapping":"0347f820bb92","Causes":null},{"From":"customers in db","To":"contact in crm","Address":"contact in dataverse+sim:crm","Mapping":"904299b43b24","Causes":null},{"From":"rows.csv","To":"mirrored in db","Address":"mirrored in sqlite:/proc/self/cwd/app.db","Mapping":"a78bd408cda5","Causes":[{"column":"id","cause":"not a number","rows":1,"samples":[{"Origin":{"File":"rows.csv","Line":5},"Key":"four","Column":"id","Value":"four","Cause":"not a number","Detail":""}]}]},{"From":"customers in db","To":"marked in db","Address":"marked in sqlite:/proc/self/cwd/app.db","Mapping":"cabe69ffcc1a","Causes":null},{"From":"log.csv","To":"appended in db","Address":"appended in sqlite:/proc/self/cwd/app.db","Mapping":"ca86ea83cc2a","Causes":null},{"From":"in/*.csv","To":"taken in db","Address":"taken in sqlite:/proc/self/cwd/app.db","Mapping":"79eb4c1d9c48","Causes":null},{"From":"rows.csv","To":"linked in db","Address":"linked in sqlite:/proc/self/cwd/app.db","Mapping":"aef89f41befb","Causes":null},{"From":"log.csv","To":"account in crm","Address":"account in dataverse+sim:crm","Mapping":"3a49696d1d1c","Causes":null},{"From":"in/*.edi","To":"orders in db","Address":"orders in sqlite:/proc/self/cwd/app.db","Mapping":"d11ee5be672e","Causes":null},{"From":"orders in db","To":"out/","Address":"$WORK/out","Mapping":"ce1a73765ff5","Causes":null}],"Timeline":[{"s":0.133,"r":0,"t":0,"f":0},{"s":0.233,"r":20,"t":0,"f":1.2},{"s":0.24,"r":20,"t":0,"f":0}],"Ended":"2027-01-02T19:07:02.357786825Z"}','job',1,NULL,0);
CREATE TABLE facts (
	stream INTEGER NOT NULL,
	name   TEXT NOT NULL,
	value  TEXT NOT NULL,
	PRIMARY KEY (stream, name)
);
INSERT INTO facts VALUES(1,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(2,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(3,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(4,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(5,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(6,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(7,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(8,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(9,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(10,'sweep','{"Done":[true]}');
INSERT INTO facts VALUES(9,'history','{"Generation":1,"Key":"\"number\" text false false;","Unpublished":false}');
INSERT INTO facts VALUES(9,'last rows 0/1','{"Key":"\"number\" text false false;","Columns":["number"],"Rows":[{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":14814927323580776501,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AgNQTzE=","Fields":null}]}');
INSERT INTO facts VALUES(3,'history','{"Generation":1,"Key":"\"id\" integer false false;","Unpublished":false}');
INSERT INTO facts VALUES(7,'link','"(old id)"');
INSERT INTO facts VALUES(5,'history','{"Generation":0,"Key":"","Unpublished":false}');
INSERT INTO facts VALUES(6,'history','{"Generation":0,"Key":"","Unpublished":false}');
INSERT INTO facts VALUES(3,'deletes 0/1','{"Key":"\"id\" integer false false;","Files":[{"Name":"rows.csv","Keys":"3WY8sW8AmkLngkJf","LineEnd":true}],"Unread":"aw3qwQ=="}');
INSERT INTO facts VALUES(3,'generations','{"4ae3a928-5d15-50c2-9b64-744ad33d4036":{"Shard":{"Index":0,"Count":1},"Token":"LVRHSS3DP5XHDLQB2BLT36BTQQ","Order":3}}');
INSERT INTO facts VALUES(8,'history','{"Generation":1,"Key":"\"name\" text true true;","Unpublished":false}');
INSERT INTO facts VALUES(2,'sync','{"Tokens":["","2 ZCJBNC7SIHNMIWW3LJIBFVFJBW",""],"Promised":"2 ZCJBNC7SIHNMIWW3LJIBFVFJBW","Count":2,"Lost":false,"Salt":233250992272758288,"Fingerprint":98847815240824,"Feeds":[null,null],"Open":[null,null],"Listed":true,"Rows":[3,3],"Witnesses":[[{"ID":"ChBcSrIfQPtQiqsuISO6XhIs","Versions":["W/\"14\""]},{"ID":"ChAxqT/9TJBbXaTNISO6XhIs","Versions":["W/\"13\""]},{"ID":"ChA1p9dk9n5cQqOGISO6XhIs","Versions":["W/\"12\""]}],null]}');
INSERT INTO facts VALUES(8,'generations','{"25bc3ea4-b878-5e34-872f-55bd088de8e0":{"Shard":{"Index":0,"Count":1},"Token":"T3QMFSFNN4WBRZHE5O5NUWUUPI","Order":1},"6b61ae4b-68fc-5581-be33-0ef83d92f7f9":{"Shard":{"Index":0,"Count":1},"Token":"VQYL55B7LMR37XIB5NSKSEOGK2","Order":3}}');
INSERT INTO facts VALUES(4,'history','{"Generation":1,"Key":"\"id\" integer false false;","Unpublished":false}');
INSERT INTO facts VALUES(4,'last rows 0/1','{"Key":"\"id\" integer false false;","Columns":["id","email","name"],"Rows":[{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":7487293771305249191,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwY=","Fields":null},{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":11375885601574832927,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwQ=","Fields":null},{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":8272379901545484701,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwI=","Fields":null}]}');
INSERT INTO facts VALUES(4,'generations','{"ab2726e9-c77d-5a3a-8f25-a74ad10b66d2":{"Shard":{"Index":0,"Count":1},"Token":"Y45E37JVTSIZPTDTRLXSELWIZZ","Order":1}}');
INSERT INTO facts VALUES(4,'watermark 0/1','{"Mapping":15053064817351559791,"Generation":1,"Mark":"eyJTYWZlIjoiQXdZPSIsIlRyYWlsIjp7IlJlY2VudCI6IkVTRDFqRjZ3TDJjPSJ9fQ==","Retry":null,"Attempt":1}');
CREATE TABLE blocks (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	shard   INTEGER NOT NULL,
	shards  INTEGER NOT NULL,
	pending BOOLEAN NOT NULL,
	body    BLOB NOT NULL
, segment INTEGER NOT NULL DEFAULT 0, high INTEGER NOT NULL DEFAULT 0);
INSERT INTO blocks VALUES(1,3,0,1,0,X'80dd663cb1c70e8d4d0100579df062e0c08fcf5131c09807a40203021583baa8a549f1bfd577681e69b7983468767868c790806f009a4213064b9702004087a03cc1711b2aabb10c67b9060203041583ba221b94af3ad5779e700c242134687b17cfceae80e782425f1ad98846030004aaac8a5dae01a4921af93d8a390203061583baae0d3e4aa7d57726979dee22346892d7f95b18',0,0);
INSERT INTO blocks VALUES(3,8,0,1,0,X'a096f5ac8aa836023e949a84dce74a43246de7c6eb232b1d84e19ca25a910a41618bb101a2d7cc5521070205466a6f726407d5779b8b8b4e78a0fc4491f94c1cebd1a2cf931788485da1f5a16986f5ad640a7b03403bb43041f18bb201a2d7cc55210802064772616e697407d577d7dd8e4f50',0,0);
INSERT INTO blocks VALUES(5,2,0,1,0,X'80b8961444274aec460ca75d2f82fded50432e1b4c2c88b08602030613050a105c4ab21f40fb508aab2e2123ba5e122c8035642d07692f5b738be34bf618eaa044432e1b4c2c88b086120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e4800ec3c422373e8e8d65e0da887838531619fd7346dd42ddaf120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f340248047d7911cdfa57899ac3d51e5730c0de49d0aecedda75a38b120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd580359b694d9b8abab0ca18bb776896389f9d0aecedda75a38b02030413050a1031a93ffd4c905b5da4cd2123ba5e122c806ed9bcc1add6d4bce443d2f77900c8f719fd7346dd42ddaf02030213050a1035a7d764f67e5c42a3862123ba5e122c',1,4383364379106400622);
INSERT INTO blocks VALUES(6,2,0,1,0,X'8047d7911cdfa57899ac3d51e5730c0de49d0aecedda75a38b120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd5800ec3c422373e8e8d65e0da887838531619fd7346dd42ddaf120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f3402480b8961444274aec460ca75d2f82fded50432e1b4c2c88b08602030613050a105c4ab21f40fb508aab2e2123ba5e122c80359b694d9b8abab0ca18bb776896389f9d0aecedda75a38b02030413050a1031a93ffd4c905b5da4cd2123ba5e122c806ed9bcc1add6d4bce443d2f77900c8f719fd7346dd42ddaf02030213050a1035a7d764f67e5c42a3862123ba5e122c8035642d07692f5b738be34bf618eaa044432e1b4c2c88b086120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e4800ec3c422373e8e8d65e0da887838531619fd7346dd42ddaf120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f34024806ed9bcc1add6d4bce443d2f77900c8f719fd7346dd42ddaf02030213050a1035a7d764f67e5c42a3862123ba5e122c8047d7911cdfa57899ac3d51e5730c0de49d0aecedda75a38b120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd580359b694d9b8abab0ca18bb776896389f9d0aecedda75a38b02030413050a1031a93ffd4c905b5da4cd2123ba5e122c8035642d07692f5b738be34bf618eaa044432e1b4c2c88b086120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e480b8961444274aec460ca75d2f82fded50432e1b4c2c88b08602030613050a105c4ab21f40fb508aab2e2123ba5e122c',0,0);
CREATE TABLE files (
	seq     INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	name    TEXT NOT NULL,
	shard   INTEGER NOT NULL,
	shards  INTEGER NOT NULL,
	version TEXT NOT NULL,
	stage   INTEGER NOT NULL, run TEXT NOT NULL DEFAULT '',
	UNIQUE (stream, name, shard, shards)
);
CREATE TABLE rejects (
	id         INTEGER PRIMARY KEY AUTOINCREMENT,
	stream     INTEGER NOT NULL,
	shard      INTEGER NOT NULL,
	shards     INTEGER NOT NULL,
	attempt    INTEGER NOT NULL,
	superseded BOOLEAN NOT NULL,
	body       BLOB NOT NULL
);
INSERT INTO rejects VALUES(1,3,0,1,1,0,X'030a0208726f77732e6373760204666f7572020269640204666f7572020c6e6f742061206e756d6265720200');
CREATE TABLE journal (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	run     TEXT NOT NULL,
	expires INTEGER NOT NULL,
	body    BLOB NOT NULL
);
INSERT INTO journal VALUES(1,8,'20270102-190702-3eo3ci',4952516822305,X'0b417b22436f6c756d6e73223a5b226e616d65225d2c224b6579223a5b305d2c22556e74696c223a22323032372d30312d30325431393a30373a31332e3330355a227d03000a10e19ca25a910a41618bb101a2d7cc552103acd6e7aa91aa9b827c03a8eaa4c8fbb9a5c34802070205466a6f7264020002000b0a0300010205466a6f726403000a107b03403bb43041f18bb201a2d7cc55210387ecf5e6e0ecf1945c03bbc1e186fddddba2bd01020802064772616e6974020002000b0b03000102064772616e6974');
INSERT INTO journal VALUES(2,8,'20270102-190702-3eo3ci',4952516822356,X'0b3a7b22436f6c756d6e73223a6e756c6c2c224b6579223a6e756c6c2c22556e74696c223a22303030312d30312d30315430303a30303a30305a227d03060a10e19ca25a910a41618bb101a2d7cc552103000300020002000206572f223135220b0003060a107b03403bb43041f18bb201a2d7cc552103000300020002000206572f223136220b00');
CREATE TABLE holders (
	id      INTEGER PRIMARY KEY,
	boot    INTEGER NOT NULL,
	expires INTEGER NOT NULL
);
CREATE TABLE leases (
	stream INTEGER NOT NULL,
	shard  INTEGER NOT NULL,
	shards INTEGER NOT NULL,
	holder INTEGER NOT NULL,
	epoch  INTEGER NOT NULL,
	last   TEXT NOT NULL,
	PRIMARY KEY (stream, shard, shards)
);
CREATE TABLE jobs (
	id       INTEGER PRIMARY KEY AUTOINCREMENT,
	name     TEXT NOT NULL UNIQUE,
	standing TEXT NOT NULL,
	rejects  BLOB
);
CREATE TABLE parts (
	job      INTEGER NOT NULL,
	number   INTEGER NOT NULL,
	run      TEXT NOT NULL,
	work     TEXT NOT NULL,
	attempts INTEGER NOT NULL DEFAULT 0,
	ended    BOOLEAN NOT NULL DEFAULT false,
	report   TEXT,
	PRIMARY KEY (job, number)
);
CREATE TABLE IF NOT EXISTS "streams" (
	id       INTEGER PRIMARY KEY,
	job      TEXT NOT NULL,
	transfer TEXT NOT NULL,
	place    TEXT NOT NULL,
	address  TEXT NOT NULL,
	source   TEXT NOT NULL,
	owner    TEXT NOT NULL,
	attempts INTEGER NOT NULL,
	UNIQUE (job, transfer, place)
);
INSERT INTO streams VALUES(1,'job','customers.db','customers in sqlite:/proc/self/cwd/app.db','customers in sqlite:/proc/self/cwd/app.db','contact in crm','54bb42f7-423e-4ef6-9afe-854185f235b5',1);
INSERT INTO streams VALUES(2,'job','customers.crm','contact in dataverse+sim:crm','contact in dataverse+sim:crm','customers in db','29ac796f-aac9-4b16-841d-06fadb93f5b0',1);
INSERT INTO streams VALUES(3,'job','mirrored','mirrored in sqlite:/proc/self/cwd/app.db','mirrored in sqlite:/proc/self/cwd/app.db','rows.csv','59a723fd-c638-4d96-829c-28baa591194e',1);
INSERT INTO streams VALUES(4,'job','marked','marked in sqlite:/proc/self/cwd/app.db','marked in sqlite:/proc/self/cwd/app.db','customers in db','7b238869-2440-4b51-b167-62a490abdc5f',1);
INSERT INTO streams VALUES(5,'job','appended','appended in sqlite:/proc/self/cwd/app.db','appended in sqlite:/proc/self/cwd/app.db','log.csv','a83d4acd-dba5-469a-850d-5b87c1add8ee',1);
INSERT INTO streams VALUES(6,'job','taken','taken in sqlite:/proc/self/cwd/app.db','taken in sqlite:/proc/self/cwd/app.db','in/*.csv','e1fe8089-f854-4c46-ada8-e1e9a2ee2da1',1);
INSERT INTO streams VALUES(7,'job','linked','linked in sqlite:/proc/self/cwd/app.db','linked in sqlite:/proc/self/cwd/app.db','rows.csv','e29b9147-4b8c-41f4-a4f9-227e63b58920',1);
INSERT INTO streams VALUES(8,'job','firms','account in dataverse+sim:crm','account in dataverse+sim:crm','log.csv','1df97c96-c5c4-4022-a885-198e51582104',1);
INSERT INTO streams VALUES(9,'job','orders','orders in sqlite:/proc/self/cwd/app.db','orders in sqlite:/proc/self/cwd/app.db','in/*.edi','ae4ace3a-2f5b-416b-a796-e92185b1d217',1);
INSERT INTO streams VALUES(10,'job','echoes','$WORK/out','$WORK/out','orders in db','6b968d55-cffe-4683-96ff-be2ce60ca636',1);
CREATE TABLE job_files (
	name TEXT PRIMARY KEY,
	file TEXT NOT NULL
);
INSERT INTO job_files VALUES('job','../job.yaml');
CREATE TABLE records (
	stream INTEGER NOT NULL,
	book   TEXT NOT NULL,
	name   TEXT NOT NULL,
	value  TEXT NOT NULL,
	PRIMARY KEY (stream, book, name)
);
CREATE TABLE settings (
	name  TEXT PRIMARY KEY,
	value TEXT NOT NULL
);
INSERT INTO settings VALUES('history of job','"AEM2MSJFHJK3YPICWRCW6EG6KM"');
CREATE TABLE edi_interchanges (
	id          INTEGER PRIMARY KEY,
	job         TEXT NOT NULL,
	environment TEXT NOT NULL,
	outbound    BOOLEAN NOT NULL,
	identity    INTEGER NOT NULL,
	file        TEXT NOT NULL,
	status      TEXT NOT NULL,
	at          INTEGER NOT NULL,
	terms       TEXT NOT NULL,
	body        TEXT NOT NULL
);
INSERT INTO edi_interchanges VALUES(1,'job','',0,7370294400784360243,'in/1.edi','accepted',1798916822254,'shop shop 1','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"1","Digest":3010628288910363467,"Count":1,"Spelling":{"Charset":"windows-1252","Release":63,"Terminator":39},"Answers":[2]}');
INSERT INTO edi_interchanges VALUES(2,'job','',1,-1740041827134660778,'US-SHOP-000000001-CONTRL.edi','closed',1798916822271,'shop shop 1','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"1","Digest":14117886487863928762,"Count":1,"Spelling":{"Charset":"windows-1252","Release":63,"Terminator":39},"IsAnswer":true}');
INSERT INTO edi_interchanges VALUES(3,'job','',1,-6350455244196191650,'US-SHOP-000000002-ORDERS.edi','sent',1798916822346,'shop shop 2','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"2","Digest":14257830145931473483,"Count":1,"Spelling":{"Charset":"ISO_8859-1:1987","Release":63,"Terminator":39}}');
CREATE TABLE edi_pages (
	interchange INTEGER NOT NULL,
	first       INTEGER NOT NULL,
	at          INTEGER,
	list        TEXT NOT NULL,
	text        BLOB,
	PRIMARY KEY (interchange, first)
);
INSERT INTO edi_pages VALUES(1,0,1798916822254,replace('ORDERS	1	PO1		mvfunqiiboln	71\n','\n',char(10)),X'47f046554e482b312b4f52444552533a443a3936413a554e2742474d2b3232302b504f312b392744544d2b3133373a32303236303130353a31303227554e532b5327554e542b352b3127');
INSERT INTO edi_pages VALUES(2,0,1798916822271,replace('CONTRL		1		0	107\n','\n',char(10)),X'6bf06a554e413a2b2e3f2027554e422b554e4f433a332b55533a5a5a2b53484f503a5a5a2b3237303130323a313930372b3127554e482b312b434f4e54524c3a443a333a554e275543492b312b53484f503a5a5a2b55533a5a5a2b3727554e542b332b3127554e5a2b312b31270a');
INSERT INTO edi_pages VALUES(3,0,1798916822346,replace('ORDERS	1	PO1	PO1	6peho5ofhom9	53\n','\n',char(10)),X'35d0554e482b312b4f52444552533a443a3936413a554e2742474d2b2b504f312744544d2b31333727554e532b5327554e542b352b3127');
CREATE TABLE edi_counters (
	channel TEXT PRIMARY KEY,
	number  INTEGER NOT NULL
);
INSERT INTO edi_counters VALUES('"" "US" "SHOP"',2);
CREATE TABLE edi_outbox (
	interchange INTEGER PRIMARY KEY,
	channel     TEXT NOT NULL,
	folder      TEXT NOT NULL,
	name        TEXT NOT NULL,
	answer      BOOLEAN NOT NULL,
	receipt     TEXT NOT NULL,
	content     BLOB NOT NULL
);
CREATE TABLE edi_keys (
	channel        TEXT NOT NULL,
	row_key        TEXT NOT NULL,
	type           TEXT NOT NULL,
	transfer       TEXT NOT NULL,
	interchange    INTEGER NOT NULL,
	place          INTEGER NOT NULL,
	row_digest     INTEGER NOT NULL,
	message_digest INTEGER NOT NULL,
	PRIMARY KEY (channel, row_key, type)
);
INSERT INTO edi_keys VALUES('"" "US" "SHOP" false','PO1','ORDERS','echoes',3,0,-1183365272413879536,882605875418019297);
CREATE TABLE edi_facts (
	job         TEXT NOT NULL,
	environment TEXT NOT NULL,
	name        TEXT NOT NULL,
	value       TEXT NOT NULL,
	PRIMARY KEY (job, environment, name)
);
INSERT INTO edi_facts VALUES('job','','unsettled files','{}');
INSERT INTO edi_facts VALUES('job','','keys of echoes','"from US to SHOP by number"');
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('runs',1);
INSERT INTO sqlite_sequence VALUES('blocks',6);
INSERT INTO sqlite_sequence VALUES('rejects',1);
INSERT INTO sqlite_sequence VALUES('journal',2);
CREATE INDEX runs_by_job ON runs (job, seq);
CREATE INDEX blocks_by_stream ON blocks (stream, id);
CREATE INDEX rejects_by_stream ON rejects (stream, id);
CREATE INDEX runs_by_name ON runs (name, seq);
CREATE INDEX journal_by_run ON journal (stream, run, id);
CREATE INDEX journal_by_age ON journal (expires);
CREATE INDEX blocks_by_key ON blocks (stream, segment, high);
CREATE INDEX edi_interchanges_by_identity ON edi_interchanges (identity);
CREATE INDEX edi_interchanges_by_file ON edi_interchanges (file);
CREATE INDEX edi_interchanges_open ON edi_interchanges (id) WHERE status = 'sent' OR status = 'refused';
CREATE INDEX edi_pages_by_age ON edi_pages (at);
COMMIT;
PRAGMA user_version = 5;
