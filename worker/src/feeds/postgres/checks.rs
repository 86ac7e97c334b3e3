//! What `doctor` checks of a PostgreSQL whose log is read.

use sqlx::FromRow;

use super::Slot;
use crate::platform::{
    Error,
    checkup::{Check, Finding, demand},
};

#[derive(FromRow)]
struct Server {
    wal_level: String,
    has_slot: bool,
    has_free_slot: bool,
    may_replicate: bool,
    /// `None` if there is no such table.
    may_select: Option<bool>,
    may_publish: Option<bool>,
    is_logged: Option<bool>,
    keeps_wal_for_ever: bool,
}

const SERVER: &str = "
    SELECT current_setting('wal_level') AS wal_level,
           EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = $1) AS has_slot,
           (SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::int
               AS has_free_slot,
           rolsuper OR rolreplication OR coalesce(pg_has_role(to_regrole('rds_replication'), 'MEMBER'), false)
               AS may_replicate,
           has_table_privilege(pg_class.oid, 'SELECT') AS may_select,
           pg_has_role(relowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE')
               AS may_publish,
           relpersistence = 'p' AS is_logged,
           current_setting('max_slot_wal_keep_size') = '-1' AS keeps_wal_for_ever
    FROM pg_roles LEFT JOIN pg_class ON pg_class.oid = to_regclass($2)
    WHERE rolname = current_user";

const RUN_SETUP: &str = "Run what `waypost-worker outbox-sql --source NAME` prints.";

impl Slot {
    pub(in crate::feeds) async fn checks(&self) -> Vec<Check> {
        let asking = self.db.rows(SERVER).bind(&self.name).bind(self.table());
        let server: Server = match asking.fetch_one(&self.db.pool).await {
            Ok(server) => server,
            Err(error) => {
                let advice = format!("Check its address, user, password and grants. {RUN_SETUP}");
                return vec![Check::new("server", Err(self.blame(error)), advice)];
            }
        };
        let level = &server.wal_level;
        vec![
            Check::new(
                "wal_level",
                demand(level == "logical", format!("it is {level}")),
                "Set wal_level to logical, and restart PostgreSQL.",
            ),
            Check::new(
                "slots",
                demand(server.has_slot || server.has_free_slot, "none is free"),
                "Drop a slot that nothing reads, or raise max_replication_slots.",
            ),
            Check::new("grants", grants(&server), RUN_SETUP),
            Check::new("publication", self.publication(&server).await, RUN_SETUP),
            Check::new(
                "columns",
                self.wanted_columns().await.map(|_| None),
                "Spell the table and each column as PostgreSQL stores them.",
            ),
            Check::new(
                "log retention",
                Ok(server.keeps_wal_for_ever.then(|| {
                    "while no worker reads the slot, WAL is kept until the disk is full".into()
                })),
                "Set max_slot_wal_keep_size, or alert on waypost_outbox_slot_retained_bytes.",
            ),
        ]
    }

    async fn publication(&self, server: &Server) -> Finding {
        if server.is_logged == Some(false) {
            return Err(Error::fault(
                "the table is UNLOGGED, so the log has none of its rows",
            ));
        }
        let is_there = self.standing().await?.is_published;
        let why = format!(
            "there is no {} for this table, and this role may not make it",
            self.name
        );
        demand(is_there || server.may_publish == Some(true), why)
    }
}

fn grants(server: &Server) -> Finding {
    demand(server.may_replicate, "this role lacks REPLICATION")?;
    demand(
        server.may_select != Some(false),
        "this role may not read the table",
    )
}
