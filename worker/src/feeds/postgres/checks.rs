//! What `doctor` checks of a PostgreSQL whose log is read.

use sqlx::FromRow;

use super::Slot;
use crate::{
    feeds::Interest,
    platform::{
        Error,
        checkup::{Check, Finding, demand},
    },
};

#[derive(FromRow)]
struct Server {
    wal_level: String,
    has_slot: bool,
    has_free_slot: bool,
    may_replicate: bool,
    /// `None` if there are no such tables.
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
           may_select, may_publish, is_logged,
           current_setting('max_slot_wal_keep_size') = '-1' AS keeps_wal_for_ever
    FROM pg_roles, (
        SELECT bool_and(has_table_privilege(oid, 'SELECT')) AS may_select,
               bool_and(pg_has_role(relowner, 'USAGE'))
                   AND has_database_privilege(current_database(), 'CREATE') AS may_publish,
               bool_and(relpersistence = 'p') AS is_logged
        FROM pg_class
        WHERE oid IN (SELECT to_regclass(name) FROM unnest($2::text[]) AS name)
    ) AS tables
    WHERE rolname = current_user";

impl Slot {
    pub(in crate::feeds) async fn checks(&self) -> Vec<Check> {
        let run_setup = self.wanted.run_setup();
        let asking = self.db.rows(SERVER).bind(&self.name).bind(self.tables());
        let server: Server = match asking.fetch_one(&self.db.pool).await {
            Ok(server) => server,
            Err(error) => {
                let advice = format!("Check its address, user, password and grants. {run_setup}");
                return vec![Check::new("server", Err(self.blame(error)), advice)];
            }
        };
        let level = &server.wal_level;
        let mut checks = vec![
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
            Check::new("grants", grants(&server), run_setup),
            Check::new("publication", self.publication(&server).await, run_setup),
            Check::new(
                "columns",
                self.check_columns().await.map(|()| None),
                "Spell each table and column as PostgreSQL stores them.",
            ),
            Check::new(
                "log retention",
                Ok(server.keeps_wal_for_ever.then(|| {
                    "while no worker reads the slot, WAL is kept until the disk is full".into()
                })),
                "Set max_slot_wal_keep_size, or load the alert WaypostSlotKeepsWal.",
            ),
        ];
        if self.wanted.interest == Interest::Changes {
            checks.push(Check::new(
                "replica identity",
                self.identities().await,
                "Run ALTER TABLE … REPLICA IDENTITY FULL on each.",
            ));
        }
        checks
    }

    async fn identities(&self) -> Finding {
        let tables = self.demand_identities().await?;
        let names = Vec::from_iter(tables.iter().map(|table| table.name.as_str())).join(", ");
        Ok((!tables.is_empty()).then(|| {
            format!(
                "the log lacks the old values of {names}, so each update or delete there \
                 leads to a comparison of the whole catalog"
            )
        }))
    }

    async fn publication(&self, server: &Server) -> Finding {
        if server.is_logged == Some(false) {
            return Err(Error::fault(
                "a table is UNLOGGED, so the log has none of its rows",
            ));
        }
        let is_there = self.standing().await?.is_published;
        let why = format!(
            "there is no {} for {}, and this role may not make it",
            self.name,
            self.tables().join(", ")
        );
        demand(is_there || server.may_publish == Some(true), why)
    }
}

fn grants(server: &Server) -> Finding {
    demand(server.may_replicate, "this role lacks REPLICATION")?;
    demand(
        server.may_select != Some(false),
        "this role may not read every table",
    )
}
