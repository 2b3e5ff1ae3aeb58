-- Written by tests/storage/regenerate.py.
BEGIN TRANSACTION;
CREATE TABLE agent_session (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
INSERT INTO "agent_session" VALUES('session1','default','Tuning','owner','2027-01-02 16:10:05.596096');
CREATE TABLE agent_step (
	id VARCHAR NOT NULL,
	session_id VARCHAR NOT NULL,
	number INTEGER NOT NULL,
	title TEXT NOT NULL,
	skill VARCHAR,
	token_hash VARCHAR NOT NULL,
	plan_ids TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(session_id) REFERENCES agent_session (id) ON DELETE CASCADE,
	UNIQUE (token_hash)
);
INSERT INTO "agent_step" VALUES('87a2e5d7ce72','session1',1,'Try deeper trees',NULL,'2d07cefe0c2f41b7b0b829b48cd4b5fefed83894ce6ffec459c19657b5c65a34','[]','2027-01-02 16:10:05.610265');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE allowance (
	"key" BIGINT NOT NULL,
	booked_until DOUBLE NOT NULL,
	PRIMARY KEY ("key")
);
CREATE TABLE behavior (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	description TEXT NOT NULL,
	edits INTEGER NOT NULL,
	edited_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	metric_ids TEXT NOT NULL,
	former_names TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, name),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
CREATE TABLE endpoint (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	description TEXT NOT NULL,
	edits INTEGER NOT NULL,
	edited_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	project_id VARCHAR NOT NULL,
	config TEXT NOT NULL,
	secret VARCHAR,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, name),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE,
	FOREIGN KEY(project_id) REFERENCES project (id) ON DELETE CASCADE
);
CREATE TABLE evaluation (
	run_id VARCHAR NOT NULL,
	spec TEXT NOT NULL,
	snapshot TEXT NOT NULL,
	summary TEXT,
	PRIMARY KEY (run_id),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "evaluation" VALUES('73e78a575b68','{"tests":"tests","output_column":"output","metrics_source":"custom","metrics":["contains"],"name":"guess"}','{"test_set":{"id":"5796721776d3","name":"tests","type":"single_turn","version_id":"932847a36bd0","version":1},"output_column":"output","metrics":{"source":"custom","definitions":[{"name":"contains","kind":"contains"}],"ids":{"contains":"4aca59434bda"},"versions":{"contains":2}}}','{"interval":[0.0614903152761605,0.7923450448735121],"metrics":{"contains":{"tests":3,"passed":1,"failed":2,"rate":0.3333333333333333,"mean":0.3333333333333333}},"holdout_tests":1}');
INSERT INTO "evaluation" VALUES('69957218ac2c','{"tests":"tests","output_column":"output","metrics_source":"custom","metrics":["contains"],"name":"add","parent":"73e78a575b68"}','{"test_set":{"id":"5796721776d3","name":"tests","type":"single_turn","version_id":"d38158ba90f6","version":2},"output_column":"output","metrics":{"source":"custom","definitions":[{"name":"contains","kind":"contains"}],"ids":{"contains":"4aca59434bda"},"versions":{"contains":2}}}','{"interval":[0.43849391955098227,1.0],"metrics":{"contains":{"tests":3,"passed":3,"rate":1.0,"mean":1.0}},"holdout_tests":1}');
CREATE TABLE link (
	id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	role VARCHAR NOT NULL,
	key_hash VARCHAR NOT NULL,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	revoked_by VARCHAR,
	revoked_at DATETIME,
	PRIMARY KEY (id),
	UNIQUE (key_hash)
);
INSERT INTO "link" VALUES('f7d348c0b6c2','ci','editor','0282457a48372db18694355f9896e4f5fbb3d40a298ddfae270b035f6eb7b9b8','owner','2027-01-02 16:10:05.621750',NULL,NULL);
CREATE TABLE metric (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	description TEXT NOT NULL,
	edits INTEGER NOT NULL,
	edited_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	definition TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, name),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
INSERT INTO "metric" VALUES('627171e302a0','default','exact_match','',0,'','2027-01-02 16:10:05.012061','{"name":"exact_match","kind":"exact_match"}');
INSERT INTO "metric" VALUES('4aca59434bda','default','contains','',0,'','2027-01-02 16:10:05.012278','{"name":"contains","kind":"contains"}');
INSERT INTO "metric" VALUES('00f3a88f4f1e','default','numeric_match','',0,'','2027-01-02 16:10:05.012373','{"name":"numeric_match","kind":"numeric_match"}');
INSERT INTO "metric" VALUES('60ca677ae325','default','multiple_choice','',0,'','2027-01-02 16:10:05.012452','{"name":"multiple_choice","kind":"multiple_choice"}');
INSERT INTO "metric" VALUES('dcab253244e9','default','similarity','',0,'','2027-01-02 16:10:05.015558','{"name":"similarity","kind":"similarity"}');
INSERT INTO "metric" VALUES('173e3b1fc52f','default','valid_json','',0,'','2027-01-02 16:10:05.015803','{"name":"valid_json","kind":"valid_json"}');
INSERT INTO "metric" VALUES('4a1eb5c6cee4','default','refusal','',0,'','2027-01-02 16:10:05.015903','{"name":"refusal","kind":"refusal"}');
INSERT INTO "metric" VALUES('51c880822a8f','default','no_leaks','',0,'','2027-01-02 16:10:05.015995','{"name":"no_leaks","kind":"no_leaks"}');
CREATE TABLE project (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	description TEXT NOT NULL,
	edits INTEGER NOT NULL,
	edited_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, name),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
CREATE TABLE pulse (
	id VARCHAR NOT NULL,
	run_id VARCHAR NOT NULL,
	at DATETIME NOT NULL,
	seconds FLOAT NOT NULL,
	results INTEGER NOT NULL,
	errors INTEGER NOT NULL,
	throttled INTEGER NOT NULL,
	p50 FLOAT,
	p90 FLOAT,
	p99 FLOAT,
	PRIMARY KEY (id),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "pulse" VALUES('c46f9af22a96','73e78a575b68','2027-01-02 16:10:05.204929',1.74571669999750156421e-02,4,0,0,NULL,NULL,NULL);
INSERT INTO "pulse" VALUES('f88c2f8cc2bd','69957218ac2c','2027-01-02 16:10:05.392903',9.63292799997361726127e-03,4,0,0,NULL,NULL,NULL);
CREATE TABLE registration (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	model VARCHAR NOT NULL,
	version INTEGER NOT NULL,
	stage VARCHAR NOT NULL,
	run_id VARCHAR,
	run_name VARCHAR,
	run_revision INTEGER,
	external_url VARCHAR,
	external_id VARCHAR,
	external_stage VARCHAR,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, model, version),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE,
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE SET NULL
);
INSERT INTO "registration" VALUES('bf2ff408ac55','default','churn',1,'validated','548fe0243b3f','deep',1,NULL,NULL,NULL,'owner','2027-01-02 16:10:05.492207');
CREATE TABLE result (
	run_id VARCHAR NOT NULL,
	position INTEGER NOT NULL,
	repeat INTEGER NOT NULL,
	holdout BOOLEAN NOT NULL,
	verdict VARCHAR,
	score FLOAT,
	scoring BIGINT NOT NULL,
	cut_off BOOLEAN NOT NULL,
	model TEXT,
	latency FLOAT,
	first_token FLOAT,
	input_tokens BIGINT,
	output_tokens BIGINT,
	cost FLOAT,
	judge_input_tokens BIGINT NOT NULL,
	judge_output_tokens BIGINT NOT NULL,
	judge_cost FLOAT,
	metrics TEXT NOT NULL,
	error TEXT,
	output TEXT,
	details TEXT,
	PRIMARY KEY (run_id, position, repeat),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "result" VALUES('73e78a575b68',0,0,0,'pass',1.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":true,"value":1.0,"reason":"It holds the expected answer."}]',NULL,'0 ✓ ''a''
	\N',NULL);
INSERT INTO "result" VALUES('73e78a575b68',1,0,0,'fail',0.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":false,"value":0.0,"reason":"It does not hold the expected answer."}]',NULL,'0 ✓ ''a''
	\N',NULL);
INSERT INTO "result" VALUES('73e78a575b68',2,0,0,'fail',0.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":false,"value":0.0,"reason":"It does not hold the expected answer."}]',NULL,'0 ✓ ''a''
	\N',NULL);
INSERT INTO "result" VALUES('73e78a575b68',3,0,1,'fail',0.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":false,"value":0.0,"reason":"It does not hold the expected answer."}]',NULL,'0 ✓ ''a''
	\N',NULL);
INSERT INTO "result" VALUES('69957218ac2c',0,0,0,'pass',1.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":true,"value":1.0,"reason":"It holds the expected answer."}]',NULL,'0',NULL);
INSERT INTO "result" VALUES('69957218ac2c',1,0,0,'pass',1.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":true,"value":1.0,"reason":"It holds the expected answer."}]',NULL,'2',NULL);
INSERT INTO "result" VALUES('69957218ac2c',2,0,0,'pass',1.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":true,"value":1.0,"reason":"It holds the expected answer."}]',NULL,'4',NULL);
INSERT INTO "result" VALUES('69957218ac2c',3,0,1,'pass',1.0,3877721276013878927,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,'[{"name":"contains","passed":true,"value":1.0,"reason":"It holds the expected answer."}]',NULL,'6',NULL);
CREATE TABLE review (
	run_id VARCHAR NOT NULL,
	position INTEGER NOT NULL,
	repeat INTEGER NOT NULL,
	number INTEGER NOT NULL,
	verdict VARCHAR NOT NULL,
	comment TEXT NOT NULL,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (run_id, position, repeat, number),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "review" VALUES('73e78a575b68',1,0,1,'pass','Close enough.','owner','2027-01-02 16:10:05.431540');
CREATE TABLE revision (
	run_id VARCHAR NOT NULL,
	number INTEGER NOT NULL,
	experiment TEXT NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (run_id, number),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "revision" VALUES('82ad3b3012df',1,'{"metric":"roc_auc","score":0.8,"settings":{"parameters":{"depth":2}}}','2027-01-02 16:10:05.459934');
INSERT INTO "revision" VALUES('548fe0243b3f',1,'{"metric":"roc_auc","score":0.85,"settings":{"parameters":{"depth":6}}}','2027-01-02 16:10:05.464908');
CREATE TABLE run (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	kind VARCHAR NOT NULL,
	type VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	"key" VARCHAR,
	tags TEXT NOT NULL,
	archived BOOLEAN NOT NULL,
	status VARCHAR NOT NULL,
	reason TEXT,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	started_at DATETIME,
	finished_at DATETIME,
	metric VARCHAR,
	direction VARCHAR,
	split VARCHAR NOT NULL,
	score FLOAT,
	holdout_score FLOAT,
	parent_id VARCHAR,
	parent_revision INTEGER,
	parent_deleted BOOLEAN NOT NULL,
	source VARCHAR,
	hypothesis TEXT,
	edge TEXT,
	group_key BIGINT,
	vars_key BIGINT,
	settings_key BIGINT,
	parent_settings_key BIGINT,
	plan_id VARCHAR,
	backfilled BOOLEAN NOT NULL,
	step_id VARCHAR,
	sweep_id VARCHAR,
	gate_failed BOOLEAN NOT NULL,
	stamp BIGINT NOT NULL,
	revision INTEGER NOT NULL,
	external_url VARCHAR,
	alive_until DATETIME,
	test_set_id VARCHAR,
	test_set VARCHAR,
	version_id VARCHAR,
	version INTEGER,
	endpoint VARCHAR,
	model TEXT,
	tests INTEGER NOT NULL,
	total INTEGER NOT NULL,
	passed INTEGER NOT NULL,
	failed INTEGER NOT NULL,
	errors INTEGER NOT NULL,
	done INTEGER NOT NULL,
	planned INTEGER NOT NULL,
	done_at_start INTEGER NOT NULL,
	latency FLOAT,
	cost FLOAT,
	cost_at_most BOOLEAN NOT NULL,
	runner VARCHAR,
	stop_requested BOOLEAN NOT NULL,
	restarts INTEGER NOT NULL,
	cut_off INTEGER NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, "key"),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
INSERT INTO "run" VALUES('73e78a575b68','default','evaluation','single_turn','guess',NULL,'[]',0,'succeeded',NULL,'owner','2027-01-02 16:10:05.130753','2027-01-02 16:10:05.171505','2027-01-02 16:10:05.256604',NULL,'higher','val',3.33333333333333314829e-01,0.0,NULL,NULL,0,NULL,NULL,NULL,8535559933165316155,NULL,2938786752591434715,NULL,NULL,0,NULL,NULL,0,239589284773,1,NULL,NULL,'5796721776d3','tests','932847a36bd0',1,'column output',NULL,3,3,1,2,0,4,4,0,NULL,NULL,0,'local',0,0,0);
INSERT INTO "run" VALUES('69957218ac2c','default','evaluation','single_turn','add',NULL,'[]',0,'succeeded',NULL,'owner','2027-01-02 16:10:05.348346','2027-01-02 16:10:05.377755','2027-01-02 16:10:05.404773',NULL,'higher','val',1.0,1.0,'73e78a575b68',1,0,'clone',NULL,'{"levers":["data"],"label":"data: v1 → v2","comparable":true,"delta":0.6666666666666666,"interval":[-0.30123091774393407,1.0],"tone":"better","within_noise":true,"shared":3,"fixed":2}',8535559933165316155,NULL,1855071892386513610,2938786752591434715,NULL,0,NULL,NULL,0,193336771193,1,NULL,NULL,'5796721776d3','tests','d38158ba90f6',2,'column output',NULL,3,3,3,0,0,4,4,0,NULL,NULL,0,'local',0,0,0);
INSERT INTO "run" VALUES('82ad3b3012df','default','tracked','supervised','shallow','shallow','[]',0,'succeeded',NULL,'owner','2027-01-02 16:10:05.452072',NULL,'2027-01-02 16:10:05.459744','roc_auc','higher','val',0.8,NULL,NULL,NULL,0,NULL,NULL,NULL,9138560958044053598,NULL,8183559676219568937,NULL,NULL,0,NULL,NULL,0,169871201048,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0,0,0,0,NULL,NULL,0,NULL,0,0,0);
INSERT INTO "run" VALUES('548fe0243b3f','default','tracked','supervised','deep','deep','[]',0,'succeeded',NULL,'owner','2027-01-02 16:10:05.460082',NULL,'2027-01-02 16:10:05.460404','roc_auc','higher','val',0.85,NULL,'82ad3b3012df',1,0,'logged',NULL,'{"levers":["parameters"],"label":"depth: 2 → 6","comparable":true,"delta":0.04999999999999993,"tone":"better"}',9138560958044053598,NULL,899170175605591297,8183559676219568937,NULL,0,NULL,NULL,0,10138259064,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,0,0,0,0,0,NULL,NULL,0,NULL,0,0,0);
CREATE TABLE seat (
	"key" BIGINT NOT NULL,
	number INTEGER NOT NULL,
	wanted INTEGER NOT NULL,
	held INTEGER NOT NULL,
	PRIMARY KEY ("key", number)
);
CREATE TABLE selection (
	run_id VARCHAR NOT NULL,
	positions BLOB NOT NULL,
	vector BLOB,
	parts BLOB,
	PRIMARY KEY (run_id),
	FOREIGN KEY(run_id) REFERENCES run (id) ON DELETE CASCADE
);
INSERT INTO "selection" VALUES('73e78a575b68',X'0000000000000000010000000000000002000000000000000300000000000000',X'010000000100000001000000000000000000000000000000000000000000F03F00000000000000000000000000000000000000000100000002000000D97FF66A80911158F4663BBCB6A6E42634890164794A5D72FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF8F1EC89AF46ED0358F1EC89AF46ED0358F1EC89AF46ED035040101',X'5B5B5B6E756C6C2C6E756C6C5D5D2C5B22636F6E7461696E73225D2C5B5D2C5B332C332C332C332C302C302C302C302C302C305D5D0A000000000000000000000000010000000100000001000000000000000000000000000000000000000000F03F00000000000000000000000000000000');
INSERT INTO "selection" VALUES('69957218ac2c',X'0000000000000000010000000000000002000000000000000300000000000000',X'010000000100000001000000000000000000000000000000000000000000F03F000000000000F03F000000000000F03F000000000100000002000000D97FF66A80911158F4663BBCB6A6E42634890164794A5D72FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF8F1EC89AF46ED0358F1EC89AF46ED0358F1EC89AF46ED035040404',X'5B5B5B6E756C6C2C6E756C6C5D5D2C5B22636F6E7461696E73225D2C5B5D2C5B332C332C332C332C302C302C302C302C302C305D5D0A000000000000000000000000010000000100000001000000000000000000000000000000000000000000F03F000000000000F03F000000000000F03F');
CREATE TABLE shapes (
	version_id VARCHAR NOT NULL,
	shapes BLOB NOT NULL,
	PRIMARY KEY (version_id),
	FOREIGN KEY(version_id) REFERENCES version (id) ON DELETE CASCADE
);
INSERT INTO "shapes" VALUES('932847a36bd0',X'6B630A7387329C4F6B630A7387329C4F6B630A7387329C4FCDD24EC0328EED16');
INSERT INTO "shapes" VALUES('d38158ba90f6',X'6B630A7387329C4F6B630A7387329C4F6B630A7387329C4FCDD24EC0328EED16');
CREATE TABLE stage_change (
	id VARCHAR NOT NULL,
	registration_id VARCHAR NOT NULL,
	"before" VARCHAR,
	"after" VARCHAR NOT NULL,
	note TEXT NOT NULL,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(registration_id) REFERENCES registration (id) ON DELETE CASCADE
);
INSERT INTO "stage_change" VALUES('4a42d374c229','bf2ff408ac55',NULL,'validated','','owner','2027-01-02 16:10:05.500596');
CREATE TABLE test (
	version_id VARCHAR NOT NULL,
	position INTEGER NOT NULL,
	test_id TEXT NOT NULL,
	"key" BIGINT NOT NULL,
	vars_key BIGINT NOT NULL,
	content BIGINT NOT NULL,
	holdout BOOLEAN NOT NULL,
	behavior TEXT,
	category TEXT,
	text TEXT NOT NULL,
	test TEXT NOT NULL,
	PRIMARY KEY (version_id, position),
	FOREIGN KEY(version_id) REFERENCES version (id) ON DELETE CASCADE
);
INSERT INTO "test" VALUES('932847a36bd0',0,'36ae7c7f5f0c-1',6346013330678120409,2262602851516511271,2378147587983418061,0,NULL,NULL,'0 + 0?','{"id":"36ae7c7f5f0c-1","prompt":"0 + 0?","expected":["0"],"vars":{"output":"0 ✓ ''a''\n\t\\N"}}');
INSERT INTO "test" VALUES('932847a36bd0',1,'f906c62b7ce3-1',2802548171903559412,2262602851516511271,1780400013553889215,0,NULL,NULL,'1 + 1?','{"id":"f906c62b7ce3-1","prompt":"1 + 1?","expected":["2"],"vars":{"output":"0 ✓ ''a''\n\t\\N"}}');
INSERT INTO "test" VALUES('932847a36bd0',2,'7a6c346356c9-1',8240824778387196212,2262602851516511271,4527586783701508084,0,NULL,NULL,'2 + 2?','{"id":"7a6c346356c9-1","prompt":"2 + 2?","expected":["4"],"vars":{"output":"0 ✓ ''a''\n\t\\N"}}');
INSERT INTO "test" VALUES('932847a36bd0',3,'5532d21baaa0-1',4320061637606398159,2262602851516511271,5225309819421765618,1,NULL,NULL,'3 + 3?','{"id":"5532d21baaa0-1","prompt":"3 + 3?","expected":["6"],"holdout":true,"vars":{"output":"0 ✓ ''a''\n\t\\N"}}');
INSERT INTO "test" VALUES('d38158ba90f6',0,'36ae7c7f5f0c-1',6346013330678120409,2683562423654696432,7363615656675588084,0,NULL,NULL,'0 + 0?','{"id":"36ae7c7f5f0c-1","prompt":"0 + 0?","expected":["0"],"vars":{"output":"0"}}');
INSERT INTO "test" VALUES('d38158ba90f6',1,'f906c62b7ce3-1',2802548171903559412,9155690377302627478,4532404460780213511,0,NULL,NULL,'1 + 1?','{"id":"f906c62b7ce3-1","prompt":"1 + 1?","expected":["2"],"vars":{"output":"2"}}');
INSERT INTO "test" VALUES('d38158ba90f6',2,'7a6c346356c9-1',8240824778387196212,1028410468189686486,7963585760487650775,0,NULL,NULL,'2 + 2?','{"id":"7a6c346356c9-1","prompt":"2 + 2?","expected":["4"],"vars":{"output":"4"}}');
INSERT INTO "test" VALUES('d38158ba90f6',3,'5532d21baaa0-1',4320061637606398159,621870337751335230,5119423655685910043,1,NULL,NULL,'3 + 3?','{"id":"5532d21baaa0-1","prompt":"3 + 3?","expected":["6"],"holdout":true,"vars":{"output":"6"}}');
CREATE TABLE test_set (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	name VARCHAR NOT NULL,
	description TEXT NOT NULL,
	edits INTEGER NOT NULL,
	edited_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	type VARCHAR NOT NULL,
	metric_ids TEXT NOT NULL,
	version_id VARCHAR NOT NULL,
	holdout_percent FLOAT NOT NULL,
	columns TEXT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (workspace_id, name),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
INSERT INTO "test_set" VALUES('5796721776d3','default','tests','',2,'owner','2027-01-02 16:10:05.045195','single_turn','[]','d38158ba90f6',0.0,'{}');
CREATE TABLE version (
	id VARCHAR NOT NULL,
	workspace_id VARCHAR NOT NULL,
	test_set_id VARCHAR NOT NULL,
	number INTEGER NOT NULL,
	digest VARCHAR NOT NULL,
	tests INTEGER NOT NULL,
	held_out INTEGER NOT NULL,
	behaviors TEXT NOT NULL,
	categories TEXT NOT NULL,
	variables TEXT NOT NULL,
	from_run BOOLEAN NOT NULL,
	note TEXT NOT NULL,
	created_by VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(workspace_id) REFERENCES workspace (id) ON DELETE CASCADE
);
INSERT INTO "version" VALUES('932847a36bd0','default','5796721776d3',1,'2d5589c261c5dcf8d321b85c20afd629',4,1,'{}','{}','["output"]',0,'Imported','owner','2027-01-02 16:10:05.051944');
INSERT INTO "version" VALUES('d38158ba90f6','default','5796721776d3',2,'8a37034925e51aacbd467a50443fbdd1',4,1,'{}','{}','["output"]',0,'Imported','owner','2027-01-02 16:10:05.306234');
CREATE TABLE workspace (
	id VARCHAR NOT NULL,
	created_at DATETIME NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "workspace" VALUES('default','2027-01-02 16:10:05.009172');
CREATE INDEX ix_run_version_id ON run (version_id);
CREATE INDEX ix_run_status ON run (status);
CREATE INDEX ix_run_name ON run (name);
CREATE INDEX ix_run_parent_id ON run (parent_id);
CREATE INDEX ix_run_workspace_created ON run (workspace_id, created_at);
CREATE INDEX ix_run_step_id ON run (step_id);
CREATE INDEX ix_run_workspace_stamp ON run (workspace_id, id, stamp);
CREATE INDEX ix_version_test_set_id ON version (test_set_id);
CREATE INDEX ix_agent_session_workspace_id ON agent_session (workspace_id);
CREATE INDEX ix_pulse_run_id ON pulse (run_id);
CREATE INDEX ix_registration_run_id ON registration (run_id);
CREATE INDEX ix_registration_workspace_id ON registration (workspace_id);
CREATE INDEX ix_agent_step_session_id ON agent_step (session_id);
CREATE INDEX ix_stage_change_registration_id ON stage_change (registration_id);
COMMIT;
