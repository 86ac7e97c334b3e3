//! What `doctor` checks of a MySQL server.

use futures_util::TryStreamExt;

use super::{Binlog, standing::Standing};
use crate::{
    feeds::Interest,
    platform::{
        Result,
        checkup::{Check, Finding, demand},
    },
};

/// A weekend's outage should not outlast the log.
const ENOUGH_RETENTION_SECS: u64 = 3 * 86_400;

impl Binlog {
    pub(in crate::feeds) async fn checks(&self) -> Vec<Check> {
        let run_setup = self.wanted.run_setup();
        let standing = match Standing::of(&self.server).await {
            Ok(standing) => standing,
            Err(error) => {
                let advice = format!(
                    "Check that the URL leads to MySQL 8.0 or later, and its user, password and \
                     grants. {run_setup}"
                );
                return vec![Check::new("server", Err(error), advice)];
            }
        };
        let image = standing.variable("binlog_row_image");
        let consequence = match self.wanted.interest {
            Interest::Inserts => "an event that leaves a column to its default is parked",
            Interest::Changes => "some changes are found only by comparing the whole catalog",
        };
        vec![
            Check::new(
                "binlog_format",
                self.demand_rows(&standing).map(|()| None),
                "Run SET PERSIST binlog_format = 'ROW', and have the writers connect again.",
            ),
            Check::new(
                "binlog_row_image",
                Ok((image != "FULL").then(|| format!("it is {image}, so {consequence}"))),
                "Run SET PERSIST binlog_row_image = 'FULL'.",
            ),
            Check::new(
                "binlog filters",
                self.filters(&standing).await,
                "Have the server log this database, or read the log of the primary.",
            ),
            Check::new("grants", self.grants(&standing).await, run_setup),
            Check::new(
                "columns",
                self.columns().await,
                format!("Spell each table and column as MySQL does. {run_setup}"),
            ),
            Check::new(
                "log retention",
                Ok(retention(&standing).filter(|_| self.wanted.interest == Interest::Inserts)),
                "Raise binlog_expire_logs_seconds. On Amazon RDS, set `binlog retention hours`.",
            ),
        ]
    }

    async fn filters(&self, standing: &Standing) -> Finding {
        let has_old_name = standing.variable("version") < "8.2";
        let status = if has_old_name {
            "SHOW MASTER STATUS"
        } else {
            "SHOW BINARY LOG STATUS"
        };
        let rows: Vec<mysql_async::Row> = self.server.ask(status, ()).await?;
        let list = |name: &str| {
            rows.first()
                .and_then(|row| row.get::<String, _>(name))
                .unwrap_or_default()
        };
        let only = list("Binlog_Do_DB");
        for table in &self.tables {
            let database = &table.database;
            let has_it = |list: &str| list.split(',').any(|name| name == database);
            demand(
                only.is_empty() || has_it(&only),
                format!("binlog-do-db is {only}"),
            )?;
            demand(
                !has_it(&list("Binlog_Ignore_DB")),
                format!("binlog-ignore-db names {database}"),
            )?;
        }

        let is_off = |name| standing.variable(name) == "OFF";
        let logs_no_updates = is_off("log_replica_updates") || is_off("log_slave_updates");
        demand(
            is_off("read_only") || !logs_no_updates,
            "it is a replica with log_replica_updates off",
        )
    }

    /// By trying, since a grant may come through a role.
    async fn grants(&self, standing: &Standing) -> Finding {
        let mut events = self.request(&standing.end(), standing).await?;
        self.server.wait(events.try_next()).await?;
        for table in &self.tables {
            let table = table.sql();
            let select = format!("SELECT 1 FROM (SELECT * FROM {table} LIMIT 0) AS none");
            self.server.ask::<u8>(&select, ()).await?;
        }
        Ok(None)
    }

    async fn columns(&self) -> Finding {
        for (table, columns) in self.tables.iter().zip(self.usable_columns().await?) {
            table.wanted.check_order(|name| columns.find(name))?;
        }
        Ok(None)
    }

    pub(super) fn demand_rows(&self, standing: &Standing) -> Result<()> {
        match standing.variable("binlog_format") {
            "ROW" | "" => Ok(()),
            other => Err(self.server.fault(format!(
                "binlog_format is {other}, and only ROW logs every row"
            ))),
        }
    }
}

fn retention(standing: &Standing) -> Option<String> {
    let seconds: u64 = standing
        .variable("binlog_expire_logs_seconds")
        .parse()
        .ok()?;
    let kept = waypost_shared::text::span(seconds as i64);
    (1..ENOUGH_RETENTION_SECS).contains(&seconds).then(|| {
        format!("the log is kept for {kept}, and events are lost if no worker reads it for longer")
    })
}
