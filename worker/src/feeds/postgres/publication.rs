//! The publication that a slot reads through, and the grants around it.

use std::collections::BTreeSet;

use sqlx::FromRow;

use super::{Slot, schema_of, table_sql};
use crate::{
    feeds::Interest,
    platform::{
        Error, Result,
        postgres::{column, quoted},
    },
};

/// A table or a partition whose updates and deletes would be logged without a wanted column.
#[derive(FromRow)]
pub(super) struct Unidentified {
    /// As SQL.
    pub name: String,
    /// Without one, PostgreSQL refuses its updates and deletes once they are published.
    pub has_identity: bool,
}

impl Slot {
    /// Publishing only inserts asks no replica identity of a table, so its writers go on as before.
    fn publication_sql(&self) -> String {
        let name = &self.name;
        let tables = self.tables().join(", ");
        let changes = match self.wanted.interest {
            Interest::Inserts => "insert",
            Interest::Changes => "insert, update, delete, truncate",
        };
        format!(
            "DROP PUBLICATION IF EXISTS {name};\n\
             CREATE PUBLICATION {name} FOR TABLE {tables}\n    \
             WITH (publish = '{changes}', publish_via_partition_root = true);"
        )
    }

    pub(in crate::feeds) fn setup_sql(&self, user: Option<&str>) -> String {
        let role = quoted(user.unwrap_or(self.db.options().get_username()));
        let name = &self.name;
        let schemas = self.wanted.tables.iter().map(|it| quoted(schema_of(it)));
        let schemas = Vec::from_iter(BTreeSet::from_iter(schemas)).join(", ");
        let tables = self.tables().join(", ");
        let mut sql = format!(
            "-- The server needs wal_level = logical. The worker makes the slot {name}.\n\
             ALTER ROLE {role} REPLICATION;  -- On Amazon RDS: GRANT rds_replication TO {role};\n\
             GRANT USAGE ON SCHEMA {schemas} TO {role};\n\
             GRANT SELECT ON {tables} TO {role};\n"
        );
        if self.wanted.interest == Interest::Changes {
            sql += "-- A table with no primary key needs this, or its writers would fail. With it, any\n\
                    -- table's log has the old values, so a row that moves or goes is followed at once.\n";
            for table in self.tables() {
                sql += &format!("ALTER TABLE {table} REPLICA IDENTITY FULL;\n");
            }
            let partitions = include_str!("identify_partitions.sql");
            sql += &partitions.replace("{tables}", &self.tables_as_literals());
        }

        let count = self.wanted.tables.len();
        let publication = self.publication_sql().replace('\n', "\n        ");
        sql + &format!(
            "DO $$ BEGIN\n    \
             IF (SELECT count(*) FROM pg_publication_tables\n        \
                 WHERE pubname = '{name}' AND format('%I.%I', schemaname, tablename)::regclass IN ({})\n    \
             ) < {count} THEN\n        \
             {publication}\n    \
             END IF;\n\
             END $$;\n",
            self.tables_as_literals()
        )
    }

    fn tables_as_literals(&self) -> String {
        let literal = |table: &String| format!("'{table}'::regclass");
        Vec::from_iter(self.tables().iter().map(literal)).join(", ")
    }

    pub(super) async fn publish(&self) -> Result<()> {
        self.demand_identities().await?;
        let published = self.db.rehearse(&self.publication_sql()).await;
        published.map_err(|error| self.blame(error))
    }

    /// Returns the tables whose identity lacks a wanted column, and fails if one has none at all.
    pub(super) async fn demand_identities(&self) -> Result<Vec<Unidentified>> {
        let mut all = Vec::new();
        if self.wanted.interest == Interest::Inserts {
            return Ok(all);
        }
        for table in &self.wanted.tables {
            let asking = self
                .db
                .rows::<Unidentified>(include_str!("unidentified.sql"))
                .bind(table_sql(table))
                .bind(column(&table.columns, |column| column.name.as_str()));
            let found = asking.fetch_all(&self.db.pool).await;
            all.extend(found.map_err(|error| self.blame(error))?);
        }
        match all.iter().find(|table| !table.has_identity) {
            Some(Unidentified { name, .. }) => Err(Error::fault(format!(
                "table {name} has no primary key, so publishing it would stop its writers; \
                 run ALTER TABLE {name} REPLICA IDENTITY FULL"
            ))),
            None => Ok(all),
        }
    }
}
