"""The store's format. To change it, append a migration: `user_version` counts those applied.

`sealed` marks what is encrypted under the store's secret, `private` under the customer's own key.
A `tag` is a keyed hash of a customer's id. `age_s` is the store's age when a row was written.
"""

MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE store (  -- one row
            epoch TEXT NOT NULL,
            restored INTEGER NOT NULL DEFAULT 0,  -- from a backup, and not yet up to date
            key_id TEXT NOT NULL,  -- of the store key, which wraps the secret
            secret BLOB NOT NULL,
            age_s REAL NOT NULL DEFAULT 0,  -- how long daemons have run on this store
            seq INTEGER NOT NULL DEFAULT 0,  -- of the latest event, which may be pruned
            hash TEXT NOT NULL DEFAULT '',  -- of that event's link
            sent INTEGER NOT NULL DEFAULT 0,  -- the broker has acknowledged up to this seq
            office TEXT,  -- the id of its key, if there is one; the rest is about that office
            signed INTEGER NOT NULL DEFAULT 0,  -- it has signed for the events up to this seq
            cursor INTEGER NOT NULL DEFAULT 0,  -- its orders are carried out up to this number
            revoked INTEGER NOT NULL DEFAULT 0,
            joined_restored INTEGER NOT NULL DEFAULT 0,  -- the backup is from before it
            heard_age_s REAL NOT NULL DEFAULT 0,  -- when the box last had all its orders
            heard_unix_s REAL NOT NULL DEFAULT 0
        ) STRICT""",
        """CREATE TABLE customers (
            id INTEGER PRIMARY KEY,
            tag BLOB NOT NULL UNIQUE,
            key BLOB NOT NULL,  -- sealed
            name BLOB NOT NULL,  -- private
            version INTEGER NOT NULL DEFAULT 0,  -- of the template
            rejections INTEGER NOT NULL DEFAULT 0,  -- in a row
            as_of INTEGER,  -- for a copy of the office's: the latest order that it reflects
            stale INTEGER NOT NULL DEFAULT 0,  -- a copy whose template is old, or was never fetched
            used_s REAL NOT NULL DEFAULT 0  -- the store's age at a copy's latest use
        ) STRICT""",
        "CREATE INDEX customers_own ON customers (id) WHERE as_of IS NULL",
        "CREATE INDEX customers_copied ON customers (used_s) WHERE as_of IS NOT NULL",
        """CREATE TABLE outbox (  -- what the office has yet to sign for, besides events
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            tag BLOB NOT NULL,
            request TEXT,  -- that made a change; null for a fingerprint
            content BLOB NOT NULL  -- sealed
        ) STRICT""",
        "CREATE INDEX outbox_by_tag ON outbox (tag)",
        "CREATE INDEX outbox_in_turn ON outbox (request IS NULL, id)",
        # Apart from its customer, so that counting a rejection does not rewrite it.
        """CREATE TABLE templates (
            customer INTEGER PRIMARY KEY REFERENCES customers ON DELETE CASCADE,
            template BLOB NOT NULL  -- private
        ) STRICT""",
        """CREATE TABLE fingerprints (  -- of recently accepted signatures
            id INTEGER PRIMARY KEY,
            customer INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE,
            fingerprint BLOB NOT NULL  -- private
        ) STRICT""",
        "CREATE INDEX fingerprints_by_customer ON fingerprints (customer)",
        """CREATE TABLE signatures (  -- to be measured, confirmed or shown in a dispute
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            customer INTEGER NOT NULL REFERENCES customers ON DELETE CASCADE,
            request TEXT NOT NULL,
            request_id TEXT NOT NULL,  -- as its sender spelt it
            op TEXT NOT NULL,
            confirmable INTEGER NOT NULL,
            measured INTEGER NOT NULL DEFAULT 0,
            age_s REAL NOT NULL,
            unix_s REAL NOT NULL,
            clock_synced INTEGER NOT NULL,
            signature BLOB  -- private; null for an enrolment, whose template has them
        ) STRICT""",
        "CREATE INDEX signatures_by_customer ON signatures (customer)",
        "CREATE INDEX signatures_by_request ON signatures (request)",
        "CREATE INDEX signatures_to_measure ON signatures (id) WHERE NOT measured",
        """CREATE TABLE answers (
            id INTEGER PRIMARY KEY,
            request TEXT NOT NULL UNIQUE,
            op TEXT NOT NULL,
            digest BLOB NOT NULL,  -- a keyed hash of the request's content
            age_s REAL NOT NULL,
            running INTEGER NOT NULL,
            tag BLOB,  -- set while the answer holds a customer's ink
            content BLOB NOT NULL  -- sealed: the request while it runs, then its answer
        ) STRICT""",
        "CREATE INDEX answers_running ON answers (id) WHERE running",
        "CREATE INDEX answers_by_tag ON answers (tag) WHERE tag IS NOT NULL",
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY,
            age_s REAL NOT NULL,
            tag BLOB,
            link BLOB NOT NULL,
            body BLOB  -- sealed; null once blanked
        ) STRICT""",
        "CREATE INDEX events_by_tag ON events (tag) WHERE tag IS NOT NULL",
    ],
    ["ALTER TABLE customers ADD COLUMN locked_by_order INTEGER NOT NULL DEFAULT 0"],
    [
        "ALTER TABLE store ADD COLUMN cursor_hash BLOB NOT NULL DEFAULT x''",
        """CREATE TABLE orders (  -- the office's, kept in case it is restored from a backup
            id TEXT PRIMARY KEY,
            number INTEGER NOT NULL,
            hash BLOB NOT NULL,
            token BLOB NOT NULL,  -- only the office can read it
            lost INTEGER NOT NULL  -- the office may no longer have it
        ) STRICT""",
        "CREATE INDEX orders_by_number ON orders (lost, number)",
        # Format 1 stored an unsent change without its operation. The answer names it, and if that
        # is pruned, the customer's row shows it, but only until the box changes that row again.
        "ALTER TABLE outbox ADD COLUMN op TEXT",
        """UPDATE outbox SET op = coalesce(
            (SELECT op FROM answers WHERE answers.request = outbox.request),
            (SELECT CASE
                WHEN length(outbox.content) > 1000 THEN iif(version = 1, 'enrol', 'replace')
                ELSE iif(rejections >= 5, 'lock', 'unlock')  -- it is too short for a template
            END FROM customers WHERE customers.tag = outbox.tag),
            'erase'
        ) WHERE request IS NOT NULL""",
        # Format 1 also left an empty row when it changed a customer who was not cached.
        "DELETE FROM customers WHERE id NOT IN (SELECT customer FROM templates)",
    ],
    ["ALTER TABLE customers ADD COLUMN incompletes INTEGER NOT NULL DEFAULT 0"],
    [
        "ALTER TABLE signatures ADD COLUMN signer BLOB",  # It is private. Null is the default.
        # This private copy is made if the template changes before the signature is measured.
        "ALTER TABLE signatures ADD COLUMN template BLOB",
        "ALTER TABLE templates ADD COLUMN peaks BLOB",  # It is private, and can be made again.
        """CREATE TABLE captures (
            request TEXT PRIMARY KEY,
            tag BLOB NOT NULL,
            age_s REAL NOT NULL,
            unix_s REAL NOT NULL,
            content BLOB NOT NULL  -- sealed
        ) STRICT""",
        "CREATE INDEX captures_by_tag ON captures (tag)",
    ],
]
