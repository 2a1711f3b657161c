-- A label store of version 1, as that version wrote it. Do not change it.
BEGIN TRANSACTION;
CREATE TABLE checks (
    id INTEGER PRIMARY KEY,
    pool INTEGER NOT NULL,         -- the unlabelled pictures from which the sample was drawn
    n_right INTEGER,               -- null until it is finished
    revision INTEGER,              -- the last row of history then
    abandoned INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "checks" VALUES(1,10,1,5,0);
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL, deleted INTEGER NOT NULL DEFAULT 0);
INSERT INTO "classes" VALUES(1,'red',0);
INSERT INTO "classes" VALUES(2,'bleu é',0);
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    picture INTEGER REFERENCES pictures,  -- null for a change to a class
    class_name TEXT
);
INSERT INTO "history" VALUES(1,'2026-12-26 23:30:10',NULL,'red');
INSERT INTO "history" VALUES(2,'2026-12-26 23:30:10',1,'red');
INSERT INTO "history" VALUES(3,'2026-12-26 23:30:10',NULL,'bleu é');
INSERT INTO "history" VALUES(4,'2026-12-26 23:30:10',9,'bleu é');
INSERT INTO "history" VALUES(5,'2026-12-26 23:30:10',4,NULL);
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY,
    path BLOB NOT NULL,            -- from the folder, with forward slashes; bytes, since a name need not be UTF-8
    stamp TEXT NOT NULL,           -- size, time and inode: while they stay, so does the content
    digest TEXT,                   -- of the content, once it has been read
    present INTEGER NOT NULL,      -- a picture that is gone keeps its row, in case it comes back
    class INTEGER REFERENCES classes,
    skipped INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "pictures" VALUES(1,X'30302E706E67','2375 1798327810621009737 2146560','d0ca9ad0af08fce97c3adb29705e9970c9555528',1,1,0);
INSERT INTO "pictures" VALUES(2,X'30312E706E67','2386 1798327810621905109 2146566',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(3,X'30322E706E67','2360 1798327810622756356 2146568',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(4,X'30332E706E67','2209 1798327810623646978 2146571',NULL,1,NULL,1);
INSERT INTO "pictures" VALUES(5,X'30342E706E67','2409 1798327810624552030 2146572',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(6,X'30352E706E67','2354 1798327810625394581 2146573',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(7,X'30362E706E67','2344 1798327810626237297 2146574',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(8,X'30372E706E67','2450 1798327810627036197 2146575',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(9,X'30382E706E67','2369 1798327810627759475 2146576','05fc13a1879e429bd20ac36827cec3380c109032',1,2,0);
INSERT INTO "pictures" VALUES(10,X'30392E706E67','2336 1798327810628534755 2146583',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(11,X'31302E706E67','2332 1798327810629266224 2146584',NULL,1,NULL,0);
INSERT INTO "pictures" VALUES(12,X'31312E706E67','2453 1798327810630019908 2146585',NULL,1,NULL,0);
CREATE TABLE samples (spot_check INTEGER REFERENCES checks, picture INTEGER REFERENCES pictures, guess INTEGER);
INSERT INTO "samples" VALUES(1,1,1);
COMMIT;
PRAGMA application_id = 1768778572;
PRAGMA user_version = 1;
