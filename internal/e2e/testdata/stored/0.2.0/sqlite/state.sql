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
INSERT INTO runs VALUES(1,'20270102-171546-7rup6s','job 0/1 "customers.db" "customers in sqlite:/proc/self/cwd/app.db" "customers.crm" "contact in dataverse+sim:crm" "mirrored" "mirrored in sqlite:/proc/self/cwd/app.db" "marked" "marked in sqlite:/proc/self/cwd/app.db" "appended" "appended in sqlite:/proc/self/cwd/app.db" "taken" "taken in sqlite:/proc/self/cwd/app.db" "linked" "linked in sqlite:/proc/self/cwd/app.db" "firms" "account in dataverse+sim:crm" "orders" "orders in sqlite:/proc/self/cwd/app.db" "echoes" "$WORK/out"',1798910146396,1798910147050,'{"Summary":{"run":"20270102-171546-7rup6s","job":"job","started":"2027-01-02T17:15:46.068Z","status":"ok","seconds":0.982,"real_seconds":28.113,"transfers":[{"name":"customers.db","status":"ok","read":0,"created":0,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":2,"throttled":0,"lookup_queries":0,"seconds":0.275},{"name":"customers.crm","status":"ok","read":3,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":7,"throttled":0,"lookup_queries":0,"seconds":0.274},{"name":"mirrored","status":"ok","read":4,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":1,"deleted":0,"requests":9,"throttled":0,"lookup_queries":0,"causes":[{"column":"id","cause":"not a number","rows":1}],"seconds":0.291},{"name":"marked","status":"ok","read":3,"created":3,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":11,"throttled":0,"lookup_queries":0,"seconds":0.047},{"name":"appended","status":"ok","read":2,"created":2,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":14,"throttled":0,"lookup_queries":0,"seconds":0.269},{"name":"taken","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":16,"throttled":0,"lookup_queries":0,"seconds":0.231},{"name":"linked","status":"ok","read":4,"created":4,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":4,"throttled":0,"lookup_queries":0,"seconds":0.083},{"name":"firms","status":"ok","read":2,"created":2,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":8,"throttled":0,"lookup_queries":0,"seconds":0.124},{"name":"orders","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":14,"throttled":0,"lookup_queries":0,"seconds":0.086},{"name":"echoes","status":"ok","read":1,"created":1,"updated":0,"unchanged":0,"superseded":0,"filtered":0,"rejected":0,"deleted":0,"requests":1,"throttled":0,"lookup_queries":0,"seconds":0.067}]},"Transfers":[{"From":"contact in crm","To":"customers in db","Address":"customers in sqlite:/proc/self/cwd/app.db","Mapping":"0347f820bb92","Causes":null},{"From":"customers in db","To":"contact in crm","Address":"contact in dataverse+sim:crm","Mapping":"904299b43b24","Causes":null},{"From":"rows.csv","To":"mirrored in db","Address":"mirrored in sqlite:/proc/self/cwd/app.db","Mapping":"b4bf0617d253","Causes":[{"column":"id","cause":"not a number","rows":1,"samples":[{"Origin":{"File":"rows.csv","Line":5},"Key":"four","Column":"id","Value":"four","Cause":"not a number","Detail":""}]}]},{"From":"customers in db","To":"marked in db","Address":"marked in sqlite:/proc/self/cwd/app.db","Mapping":"cabe69ffcc1a","Causes":null},{"From":"log.csv","To":"appended in db","Address":"appended in sqlite:/proc/self/cwd/app.db","Mapping":"ff4a59a929cd","Causes":null},{"From":"in/*.csv","To":"taken in db","Address":"taken in sqlite:/proc/self/cwd/app.db","Mapping":"5ef74b462286","Causes":null},{"From":"rows.csv","To":"linked in db","Address":"linked in sqlite:/proc/self/cwd/app.db","Mapping":"746424ad3ca9","Causes":null},{"From":"log.csv","To":"account in crm","Address":"account in dataverse+sim:crm","Mapping":"c8034cc887eb","Causes":null},{"From":"in/*.edi","To":"orders in db","Address":"orders in sqlite:/proc/self/cwd/app.db","Mapping":"da12f281093f","Causes":null},{"From":"orders in db","To":"out/","Address":"$WORK/out","Mapping":"ce1a73765ff5","Causes":null}],"Timeline":[{"s":0.413,"r":0,"t":0,"f":0},{"s":0.547,"r":1,"t":0,"f":0.2},{"s":0.65,"r":5.931,"t":0,"f":1.8},{"s":0.777,"r":12.131,"t":0,"f":3.4},{"s":0.89,"r":19,"t":0,"f":0.8},{"s":0.969,"r":20,"t":0,"f":0.5},{"s":0.982,"r":20,"t":0,"f":0}],"Ended":"2027-01-02T17:15:47.050406938Z"}','job',1,NULL,0);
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
INSERT INTO facts VALUES(6,'history','{"Generation":0,"Key":"","Unpublished":false}');
INSERT INTO facts VALUES(3,'history','{"Generation":1,"Key":"\"id\" integer false false;","Unpublished":false}');
INSERT INTO facts VALUES(7,'link','"(old id)"');
INSERT INTO facts VALUES(2,'sync','{"Tokens":["","2 DLH46TUDW7ARZCZQJ2SFBRJ2JF",""],"Promised":"2 DLH46TUDW7ARZCZQJ2SFBRJ2JF","Count":2,"Lost":false,"Salt":5921735437712029788,"Fingerprint":98847815240824,"Feeds":[null,null],"Open":[null,null],"Listed":true,"Rows":[3,3],"Witnesses":[[{"ID":"ChBcSrIfQPtQiqsuISO6XhIs","Versions":["W/\"14\""]},{"ID":"ChAxqT/9TJBbXaTNISO6XhIs","Versions":["W/\"13\""]},{"ID":"ChA1p9dk9n5cQqOGISO6XhIs","Versions":["W/\"12\""]}],null]}');
INSERT INTO facts VALUES(5,'history','{"Generation":0,"Key":"","Unpublished":false}');
INSERT INTO facts VALUES(8,'history','{"Generation":1,"Key":"\"name\" text true true;","Unpublished":false}');
INSERT INTO facts VALUES(3,'deletes 0/1','{"Key":"\"id\" integer false false;","Files":[{"Name":"rows.csv","Keys":"3WY8sW8AmkLngkJf","LineEnd":true}],"Unread":"aw3qwQ=="}');
INSERT INTO facts VALUES(3,'generations','{"4ae3a928-5d15-50c2-9b64-744ad33d4036":{"Shard":{"Index":0,"Count":1},"Token":"LCLHG3NA7STZAI33ZDBI4LTPXS","Order":3}}');
INSERT INTO facts VALUES(8,'generations','{"7c869134-cb6f-503d-b6dc-67243f6e9846":{"Shard":{"Index":0,"Count":1},"Token":"HINPDWBRFJEBHVWFXBLSDZG5FG","Order":3},"e1c1ef2f-a740-53a0-9668-6fc4a1c753fb":{"Shard":{"Index":0,"Count":1},"Token":"AEBX3XSLDVKW5G47PBOT3D5Y2E","Order":1}}');
INSERT INTO facts VALUES(4,'history','{"Generation":1,"Key":"\"id\" integer false false;","Unpublished":false}');
INSERT INTO facts VALUES(4,'last rows 0/1','{"Key":"\"id\" integer false false;","Columns":["id","email","name"],"Rows":[{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":7487293771305249191,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwY=","Fields":null},{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":11375885601574832927,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwQ=","Fields":null},{"Key":{"Hi":0,"Lo":0},"Standing":0,"Hash":8272379901545484701,"Was":0,"ID":"00000000-0000-0000-0000-000000000000","Until":0,"Values":"AwI=","Fields":null}]}');
INSERT INTO facts VALUES(4,'generations','{"ab2726e9-c77d-5a3a-8f25-a74ad10b66d2":{"Shard":{"Index":0,"Count":1},"Token":"Q54CQGN6CBOSJN4WUCFMSBUWDD","Order":1}}');
INSERT INTO facts VALUES(4,'watermark 0/1','{"Mapping":15053064817351559791,"Generation":1,"Mark":"eyJTYWZlIjoiQXdZPSIsIlRyYWlsIjp7IlJlY2VudCI6IkVTRDFqRjZ3TDJjPSJ9fQ==","Retry":null,"Attempt":1}');
CREATE TABLE blocks (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	stream  INTEGER NOT NULL,
	shard   INTEGER NOT NULL,
	shards  INTEGER NOT NULL,
	pending BOOLEAN NOT NULL,
	body    BLOB NOT NULL
, segment INTEGER NOT NULL DEFAULT 0, high INTEGER NOT NULL DEFAULT 0);
INSERT INTO blocks VALUES(3,2,0,1,0,X'80b8961444274aec460ca75d2f82fded5029924ece78656f5e02030613050a105c4ab21f40fb508aab2e2123ba5e122c8035642d07692f5b738be34bf618eaa04429924ece78656f5e120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e4800ec3c422373e8e8d65e0da8878385316211e7ed9a9b8640c120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f340248047d7911cdfa57899ac3d51e5730c0de42900d29adf6fc57c120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd580359b694d9b8abab0ca18bb776896389f2900d29adf6fc57c02030413050a1031a93ffd4c905b5da4cd2123ba5e122c806ed9bcc1add6d4bce443d2f77900c8f7211e7ed9a9b8640c02030213050a1035a7d764f67e5c42a3862123ba5e122c',1,4383364379106400622);
INSERT INTO blocks VALUES(4,2,0,1,0,X'8035642d07692f5b738be34bf618eaa04429924ece78656f5e120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e48047d7911cdfa57899ac3d51e5730c0de42900d29adf6fc57c120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd5800ec3c422373e8e8d65e0da8878385316211e7ed9a9b8640c120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f3402480b8961444274aec460ca75d2f82fded5029924ece78656f5e02030613050a105c4ab21f40fb508aab2e2123ba5e122c80359b694d9b8abab0ca18bb776896389f2900d29adf6fc57c02030413050a1031a93ffd4c905b5da4cd2123ba5e122c806ed9bcc1add6d4bce443d2f77900c8f7211e7ed9a9b8640c02030213050a1035a7d764f67e5c42a3862123ba5e122c800ec3c422373e8e8d65e0da8878385316211e7ed9a9b8640c120a1035a7d764f67e5c42a3862123ba5e122c2e0200120a1035a7d764f67e5c42a3862123ba5e122c0203020002ffd2820117525227469b2d261b015c07f0f34024806ed9bcc1add6d4bce443d2f77900c8f7211e7ed9a9b8640c02030213050a1035a7d764f67e5c42a3862123ba5e122c8047d7911cdfa57899ac3d51e5730c0de42900d29adf6fc57c120a1031a93ffd4c905b5da4cd2123ba5e122c2e0200120a1031a93ffd4c905b5da4cd2123ba5e122c0203040002ffd282019cd761d5d2ab2d261b013ac94fb63bd580359b694d9b8abab0ca18bb776896389f2900d29adf6fc57c02030413050a1031a93ffd4c905b5da4cd2123ba5e122c8035642d07692f5b738be34bf618eaa04429924ece78656f5e120a105c4ab21f40fb508aab2e2123ba5e122c2e0200120a105c4ab21f40fb508aab2e2123ba5e122c0203060002ffd28201613f6065612f2d261b013c886e83f9e480b8961444274aec460ca75d2f82fded5029924ece78656f5e02030613050a105c4ab21f40fb508aab2e2123ba5e122c',0,0);
INSERT INTO blocks VALUES(5,8,0,1,0,X'a096f5ac8aa836023e949a84dce74a43246de7c6eb232b1d84f7316536db1f45a3818701a2d7667906070205466a6f726407d5779b8b8b4e78a0fc4491f94c1cebd1a2cf931788485da1f5a16986f5ad640ad4b3f8e451f34308818801a2d76679060802064772616e697407d577d7dd8e4f50',0,0);
INSERT INTO blocks VALUES(6,3,0,1,0,X'80dd663cb1c70e8d4d0100579df062e0c08fcf5131c09807a40203021583baa8a549f1bfd577681e69b7983468767868c790806f009a4213064b9702004087a03cc1711b2aabb10c67b9060203041583ba221b94af3ad5779e700c242134687b17cfceae80e782425f1ad98846030004aaac8a5dae01a4921af93d8a390203061583baae0d3e4aa7d57726979dee22346892d7f95b18',0,0);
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
INSERT INTO journal VALUES(1,8,'20270102-171546-7rup6s',4952510146822,X'0b417b22436f6c756d6e73223a5b226e616d65225d2c224b6579223a5b305d2c22556e74696c223a22323032372d30312d30325431373a31353a35372e3832325a227d03000a10f7316536db1f45a3818701a2d766790603acd6e7aa91aa9b827c03a8eaa4c8fbb9a5c34802070205466a6f7264020002000b0a0300010205466a6f726403000a10d4b3f8e451f34308818801a2d76679060387ecf5e6e0ecf1945c03bbc1e186fddddba2bd01020802064772616e6974020002000b0b03000102064772616e6974');
INSERT INTO journal VALUES(2,8,'20270102-171546-7rup6s',4952510147047,X'0b3a7b22436f6c756d6e73223a6e756c6c2c224b6579223a6e756c6c2c22556e74696c223a22303030312d30312d30315430303a30303a30305a227d03060a10f7316536db1f45a3818701a2d766790603000300020002000206572f223135220b0003060a10d4b3f8e451f34308818801a2d766790603000300020002000206572f223136220b00');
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
INSERT INTO streams VALUES(1,'job','customers.db','customers in sqlite:/proc/self/cwd/app.db','customers in sqlite:/proc/self/cwd/app.db','contact in crm','374d8099-94c7-4902-adbb-f0296ca285f7',1);
INSERT INTO streams VALUES(2,'job','customers.crm','contact in dataverse+sim:crm','contact in dataverse+sim:crm','customers in db','cae7c599-2ed7-43e8-8daa-b425aa850b52',1);
INSERT INTO streams VALUES(3,'job','mirrored','mirrored in sqlite:/proc/self/cwd/app.db','mirrored in sqlite:/proc/self/cwd/app.db','rows.csv','62832c69-f343-4b86-ae98-172965c9ed60',1);
INSERT INTO streams VALUES(4,'job','marked','marked in sqlite:/proc/self/cwd/app.db','marked in sqlite:/proc/self/cwd/app.db','customers in db','c30e1869-ac0d-4a7f-b5ef-0edd2becce59',1);
INSERT INTO streams VALUES(5,'job','appended','appended in sqlite:/proc/self/cwd/app.db','appended in sqlite:/proc/self/cwd/app.db','log.csv','f0cc2958-9080-452e-942c-c6e1d5ca7e7f',1);
INSERT INTO streams VALUES(6,'job','taken','taken in sqlite:/proc/self/cwd/app.db','taken in sqlite:/proc/self/cwd/app.db','in/*.csv','3d614316-cdde-490e-8635-4dfb3e74f8fb',1);
INSERT INTO streams VALUES(7,'job','linked','linked in sqlite:/proc/self/cwd/app.db','linked in sqlite:/proc/self/cwd/app.db','rows.csv','9d95cf44-7066-4113-ac6d-3008822ce9f3',1);
INSERT INTO streams VALUES(8,'job','firms','account in dataverse+sim:crm','account in dataverse+sim:crm','log.csv','d86e8adf-a134-4ebf-a520-cc718a8e1c9e',1);
INSERT INTO streams VALUES(9,'job','orders','orders in sqlite:/proc/self/cwd/app.db','orders in sqlite:/proc/self/cwd/app.db','in/*.edi','eba0192a-7384-4553-b982-78c5b0375b77',1);
INSERT INTO streams VALUES(10,'job','echoes','$WORK/out','$WORK/out','orders in db','f3715a8c-cb63-4105-85d6-569b43409437',1);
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
INSERT INTO settings VALUES('history of job','"5X2BM4HGSCWL2VQHSQMCJXOZZB"');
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
INSERT INTO edi_interchanges VALUES(1,'job','',0,7370294400784360243,'in/1.edi','accepted',1798910146530,'shop shop 1','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"1","Digest":3010628288910363467,"Count":1,"Spelling":{"Charset":"windows-1252","Release":63,"Terminator":39},"Answers":[2]}');
INSERT INTO edi_interchanges VALUES(2,'job','',1,-1740041827134660778,'US-SHOP-000000001-CONTRL.edi','closed',1798910146637,'shop shop 1','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"1","Digest":14550022712490152819,"Count":1,"Spelling":{"Charset":"windows-1252","Release":63,"Terminator":39},"IsAnswer":true}');
INSERT INTO edi_interchanges VALUES(3,'job','',1,-6350455244196191650,'US-SHOP-000000002-ORDERS.edi','sent',1798910147005,'shop shop 2','{"Us":{"ID":"US","Qualifier":"ZZ"},"Them":{"ID":"SHOP","Qualifier":"ZZ"},"Partner":"shop","Reference":"2","Digest":15547409406563719428,"Count":1,"Spelling":{"Charset":"ISO_8859-1:1987","Release":63,"Terminator":39}}');
CREATE TABLE edi_pages (
	interchange INTEGER NOT NULL,
	first       INTEGER NOT NULL,
	at          INTEGER,
	list        TEXT NOT NULL,
	text        BLOB,
	PRIMARY KEY (interchange, first)
);
INSERT INTO edi_pages VALUES(1,0,1798910146530,replace('ORDERS	1	PO1		mvfunqiiboln	71\n','\n',char(10)),X'47f046554e482b312b4f52444552533a443a3936413a554e2742474d2b3232302b504f312b392744544d2b3133373a32303236303130353a31303227554e532b5327554e542b352b3127');
INSERT INTO edi_pages VALUES(2,0,1798910146637,replace('CONTRL		1		0	107\n','\n',char(10)),X'6bf06a554e413a2b2e3f2027554e422b554e4f433a332b55533a5a5a2b53484f503a5a5a2b3237303130323a313731352b3127554e482b312b434f4e54524c3a443a333a554e275543492b312b53484f503a5a5a2b55533a5a5a2b3727554e542b332b3127554e5a2b312b31270a');
INSERT INTO edi_pages VALUES(3,0,1798910147003,replace('ORDERS	1	PO1	PO1	6peho5ofhom9	53\n','\n',char(10)),X'35d0554e482b312b4f52444552533a443a3936413a554e2742474d2b2b504f312744544d2b31333727554e532b5327554e542b352b3127');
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
INSERT INTO sqlite_sequence VALUES('journal',2);
INSERT INTO sqlite_sequence VALUES('rejects',1);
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
