CREATE TABLE IF NOT EXISTS labels (
    number          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL UNIQUE,
    task            TEXT NOT NULL,
    repeat          INTEGER NOT NULL,
    attempt         INTEGER NOT NULL,
    annotator       TEXT NOT NULL,
    adjudicates     INTEGER NOT NULL,
    outcome         INTEGER NOT NULL CHECK (outcome IN (0, 1, 2)),
    primary_mode    TEXT,
    secondary_modes TEXT NOT NULL, -- a JSON array
    step            INTEGER,
    note            TEXT NOT NULL,
    blind           INTEGER NOT NULL,
    made            TEXT NOT NULL
) STRICT;

CREATE TRIGGER IF NOT EXISTS no_update BEFORE UPDATE ON labels BEGIN SELECT RAISE(ABORT, 'labels are only added'); END;
CREATE TRIGGER IF NOT EXISTS no_delete BEFORE DELETE ON labels BEGIN SELECT RAISE(ABORT, 'labels are only added'); END;
