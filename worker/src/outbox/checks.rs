//! What `doctor` checks of a source.

use super::{Source, log::Bookmark};
use crate::{
    feeds::Log,
    platform::{
        Error,
        checkup::{Check, Finding},
    },
};

/// The first of the relay's tables, or of their partitions, that it could not work on, and why.
const UNFIT: &str = "
    WITH RECURSIVE ours (oid) AS (
        SELECT unnest(ARRAY['{outbox}', '{parked}', '{sent}', '{relay}']::regclass[])::oid
    ), tree (oid) AS (
        TABLE ours UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid
    )
    SELECT format('this role may not %s %s', action, oid::regclass)
    FROM ours, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS action
    WHERE NOT has_table_privilege(oid, action) AND (action <> 'UPDATE' OR oid = '{relay}'::regclass)
    UNION ALL
    SELECT format('%s is published and has no replica identity, so no row can be deleted', oid::regclass)
    FROM tree JOIN pg_class USING (oid)
    WHERE relkind = 'r'
        AND (relreplident = 'n' OR relreplident = 'd'
            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = oid AND indisprimary))
        AND EXISTS (
            SELECT FROM pg_publication AS publication
            WHERE pubdelete AND (puballtables OR EXISTS (
                SELECT FROM pg_publication_rel
                WHERE prpubid = publication.oid AND prrelid IN (pg_class.oid, '{outbox}'::regclass)
                    AND (prrelid = pg_class.oid OR relispartition)
            ))
        )
    LIMIT 1";

impl Source {
    pub async fn checks(&self) -> Vec<Check> {
        let checks = match &self.log {
            Some(log) => self.check_log(log).await,
            None => {
                let advice = "Check its database_url, table and columns, and run what \
                              `waypost-worker outbox-sql --source NAME` prints.";
                vec![Check::new("", self.check_table().await, advice)]
            }
        };
        let named = |check: Check| Check {
            name: format!("{} {}", self.job(), check.name).trim_end().into(),
            finding: check.finding.map_err(|error| self.blame(error)),
            advice: check.advice.replace("NAME", self.name.as_str()),
        };
        checks.into_iter().map(named).collect()
    }

    async fn check_table(&self) -> Finding {
        self.demand_all_rows().await?;
        let unfit: Option<(String,)> = self.rows(UNFIT).fetch_optional(&self.db.pool).await?;
        if let Some((why,)) = unfit {
            return Err(Error::fault(why));
        }
        self.look().await.map(|_| None)
    }

    async fn check_log(&self, log: &Log) -> Vec<Check> {
        let mut checks = log.checks().await;
        // Whatever else has failed would only fail again here.
        if checks.iter().all(|check| check.finding.is_ok())
            && let Ok(Some(bookmark)) = Bookmark::load(self).await
        {
            let finding = log.lag(&bookmark.position).await.map(|_| None);
            checks.push(Check::new(
                "position",
                finding,
                "Nothing is read until a position is set.",
            ));
        }
        checks
    }
}
