//! What a server says of its binary log, and whether that log still has a given point.

use std::{collections::HashMap, fmt};

use serde::{Deserialize, Serialize};

use super::{columns::Columns, gtids::Gtids, server::Server};
use crate::{
    feeds::{Lag, lost},
    platform::Result,
};

/// Where the first event of a file begins.
pub const FILE_START: u64 = 4;

/// It counts in the size of an encrypted file, but not in an offset.
const ENCRYPTION_HEADER: u64 = 512;

/// A place between two transactions, with all that is needed to read on from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BinlogPoint {
    /// The `server_uuid` of the server that has the file.
    pub(super) server: String,
    pub(super) file: String,
    /// Tells the file from a later one of its name, which a reset of the log makes.
    pub(super) file_began_at: Option<u32>,
    pub(super) offset: u64,
    /// The transactions before it, if every one had a GTID.
    pub(super) gtids: Option<Gtids>,
    /// The tables' columns at this place, as far as they are known. By default the log does not name
    /// them.
    #[serde(default)]
    pub(super) tables: Vec<Columns>,
}

pub struct Standing {
    variables: HashMap<String, String>,
    /// The name and size of each file, oldest first. There is at least one.
    files: Vec<(String, u64)>,
}

/// How to ask for the log after a point.
pub enum Resumption<'a> {
    ByFile,
    /// On another server of the group, or after the point's own file was removed.
    ByGtids(&'a Gtids),
}

const VARIABLES: &str = "
    SHOW GLOBAL VARIABLES WHERE Variable_name IN (
        'binlog_expire_logs_seconds', 'binlog_format', 'binlog_row_image', 'gtid_mode', 'log_bin',
        'log_replica_updates', 'log_slave_updates', 'lower_case_table_names', 'read_only',
        'server_uuid', 'sync_binlog', 'version')";

impl Standing {
    pub async fn of(server: &Server) -> Result<Self> {
        let mut standing = Self {
            variables: HashMap::from_iter(server.ask(VARIABLES, ()).await?),
            files: Vec::new(),
        };
        if standing.variable("log_bin") != "ON" {
            return Err(server.fault("it keeps no binary log; start it with log_bin on"));
        }

        // These two may be longer than SHOW VARIABLES can give.
        let sets = "SELECT @@global.gtid_executed, @@global.gtid_purged";
        for (executed, purged) in server.ask(sets, ()).await? {
            standing.variables.insert("gtid_executed".into(), executed);
            standing.variables.insert("gtid_purged".into(), purged);
        }
        // After the sets, so that they name no transaction past the end of these files.
        let files: Vec<mysql_async::Row> = server.ask("SHOW BINARY LOGS", ()).await?;
        let name_and_size = |row: mysql_async::Row| {
            let is_encrypted = row
                .get::<String, _>("Encrypted")
                .is_some_and(|it| it == "Yes");
            let size: u64 = row.get("File_size")?;
            Some((
                row.get("Log_name")?,
                size - u64::from(is_encrypted) * ENCRYPTION_HEADER,
            ))
        };
        standing.files = files.into_iter().filter_map(name_and_size).collect();
        if standing.files.is_empty() {
            return Err(server.outage("it lists no binary log"));
        }
        Ok(standing)
    }

    /// Empty if this version has no such variable.
    pub fn variable(&self, name: &str) -> &str {
        self.variables.get(name).map_or("", String::as_str)
    }

    pub fn ignores_case(&self) -> bool {
        self.variable("lower_case_table_names") != "0"
    }

    fn gtids(&self, name: &str) -> Option<Gtids> {
        let is_on = self.variable("gtid_mode") == "ON";
        self.variable(name).parse().ok().filter(|_| is_on)
    }

    pub fn end(&self) -> BinlogPoint {
        let (file, size) = &self.files[self.files.len() - 1];
        self.point(file, *size, "gtid_executed")
    }

    pub fn start(&self) -> BinlogPoint {
        self.point(&self.files[0].0, FILE_START, "gtid_purged")
    }

    fn point(&self, file: &str, offset: u64, gtids: &str) -> BinlogPoint {
        BinlogPoint {
            server: self.variable("server_uuid").into(),
            file: file.into(),
            file_began_at: None,
            offset,
            gtids: self.gtids(gtids),
            tables: Vec::new(),
        }
    }

    /// It fails if anything after the point may be missing from this server's log.
    pub fn resumption<'a>(&self, point: &'a BinlogPoint) -> Result<Resumption<'a>> {
        let is_same_server = point.server == self.variable("server_uuid");
        let file = self.files.iter().find(|(name, _)| *name == point.file);
        if is_same_server && file.is_some_and(|(_, size)| point.offset <= *size) {
            return Ok(Resumption::ByFile);
        }
        // Only a file before the first can have been purged. Any other was lost, or reset.
        if is_same_server && point.place() >= self.start().place() {
            return Err(lost(format!(
                "the binary log does not reach {point}, as after a reset or a restore"
            )));
        }

        if let Some(ours) = &point.gtids
            && let Some(executed) = self.gtids("gtid_executed")
            && let Some(purged) = self.gtids("gtid_purged")
            && (is_same_server || ours.shares_an_origin_with(&executed))
            && ours.includes(&purged)
        {
            return Ok(Resumption::ByGtids(ours));
        }
        let oldest = &self.files[0].0;
        Err(lost(if is_same_server {
            format!("the binary log at {point} has been purged, and now begins with {oldest}")
        } else {
            format!("the position {point} is another server's, and no GTID finds it on this one")
        }))
    }

    pub fn lag(&self, point: &BinlogPoint) -> Result<Lag> {
        let from = match self.resumption(point)? {
            Resumption::ByFile => point.clone(),
            Resumption::ByGtids(_) => self.start(),
        };
        let unread = self.files.iter().skip_while(|(name, _)| *name != from.file);
        let bytes: u64 = unread.map(|(_, size)| size).sum();
        Ok(Lag {
            bytes: bytes.saturating_sub(from.offset),
            place: from.place(),
            end: self.end().place(),
            retained_bytes: None,
        })
    }
}

impl BinlogPoint {
    /// A number that grows along one server's log.
    pub(in crate::feeds) fn place(&self) -> u64 {
        let number = self.file.rsplit('.').next().and_then(|it| it.parse().ok());
        number.unwrap_or(0u64) * Lag::LEAP * 2 + self.offset
    }
}

impl fmt::Display for BinlogPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

    fn standing(server: &str, purged: &str) -> Standing {
        let variables = [
            ("server_uuid", server.to_owned()),
            ("gtid_mode", "ON".into()),
            ("gtid_executed", format!("{A}:1-20")),
            ("gtid_purged", format!("{A}:{purged}")),
        ];
        Standing {
            variables: variables.map(|(name, value)| (name.into(), value)).into(),
            files: vec![("log.000007".into(), 900), ("log.000008".into(), 500)],
        }
    }

    fn point(file: &str, offset: u64) -> BinlogPoint {
        BinlogPoint {
            file: file.into(),
            offset,
            gtids: format!("{A}:1-10").parse().ok(),
            ..standing("primary", "1").end()
        }
    }

    #[test]
    fn a_point_is_found_by_its_file_or_else_by_its_gtids() {
        let here = point("log.000007", 400);
        assert_eq!(standing("primary", "1-5").lag(&here).unwrap().bytes, 1000);

        let purged = point("log.000006", 400);
        for server in ["primary", "replica"] {
            let found = standing(server, "1-10").resumption(&purged);
            assert!(matches!(found, Ok(Resumption::ByGtids(_))));
            assert!(standing(server, "1-11").resumption(&purged).is_err());
        }
    }

    #[test]
    fn a_point_past_the_end_of_its_log_is_lost_whatever_its_gtids() {
        for past in [point("log.000008", 501), point("log.000009", 4)] {
            assert!(standing("primary", "1").resumption(&past).is_err());
        }
    }
}
