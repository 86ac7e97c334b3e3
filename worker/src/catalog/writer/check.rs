//! Finds the staged records that cannot be written, and takes them out.

use serde::Deserialize;
use sqlx::FromRow;

use super::{
    Omission, Origin,
    stage::{Stage, values_of},
};
use crate::{catalog::table::Table, platform::Result};

/// Past this many, a list of refusals helps nobody and only fills memory.
pub const MOST_REFUSALS: usize = 100_000;

/// Autovacuum cannot see temporary tables, so nothing else gives the planner their statistics.
const ANALYZE: &str = "ANALYZE pg_temp.new_product (id, origin),
                               pg_temp.new_sku (id, product_id, origin)";

pub const PLACED: &str = include_str!("placed.sql");

/// A record that cannot be written.
#[derive(Debug, FromRow)]
pub struct Refusal {
    pub origin: Origin,
    #[sqlx(json)]
    pub conflict: Conflict,
}

/// What a record disagrees with. The queries of the checks build these as JSON.
#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Conflict {
    /// The record can only change a stored row, for lack of these columns, and there is none.
    NotStored {
        table: Table,
        id: String,
        lacking: Vec<String>,
    },
    /// The record from `first` has the same id and other values.
    Repeated {
        table: Table,
        id: String,
        first: Origin,
    },
    /// The stored row with this id belongs to a catalog source.
    Claimed {
        table: Table,
        id: String,
        source: String,
    },
    /// The SKU is stored under another product, its `owner`.
    OtherProduct {
        sku: String,
        owner: String,
    },
    /// More is sold than the new capacity.
    BelowSold {
        sku: String,
        capacity: i64,
        sold: i64,
    },
    /// A SKU with sales would change from named seats to a count, or back.
    SeatingSwitched {
        sku: String,
    },
    /// A seat that is sold is not among the new ones.
    SoldSeatRemoved {
        sku: String,
        seat: String,
    },
    /// The capacity is not the number of the seats, which the SKU may have kept from before.
    CapacityNotSeats {
        sku: String,
        capacity: i64,
    },
    /// The last day of a pass, which it has kept from before, is not within a year from its date.
    OutsideValidity {
        sku: String,
        last: String,
    },
    ClosesBeforeOpening {
        sku: String,
    },
    /// SKUs that would share their seats have each sold this one.
    SeatSoldTwice {
        skus: Vec<String>,
        seat: String,
    },
    /// SKUs that would share one capacity have sold more than it between them.
    SectionOversold {
        skus: Vec<String>,
        capacity: i64,
        sold: i64,
    },
    /// The SKU's product is neither stored nor staged.
    NoProduct {
        product: String,
    },
}

/// How the checks ended.
pub enum Checked {
    /// What is still staged can be merged, and has each id once.
    Done(Vec<Refusal>),
    /// One check found more than [`MOST_REFUSALS`].
    GivenUp { first: Refusal },
}

enum Check {
    /// A change to a stored row must have one to change. It holds the query.
    Stored(String),
    /// Records that share an id must agree.
    Repeats(Table),
    /// A record must not replace a row of a catalog source.
    Claims(Table),
    /// A SKU must not break what is stored or sold.
    Conflicts,
    /// SKUs must not come to share what they have sold apart.
    Joinings,
    /// A SKU must have a product.
    Orphans,
}

/// Each check sees only what those before it left. Orphans come last, since a product that is
/// refused can leave SKUs of other origins without one.
const CHECKS: [Check; 7] = [
    Check::Repeats(Table::Product),
    Check::Repeats(Table::Sku),
    Check::Claims(Table::Product),
    Check::Claims(Table::Sku),
    Check::Conflicts,
    Check::Joinings,
    Check::Orphans,
];

/// Completes the staged records with the stored values that they omit, and runs every check.
pub async fn run(stage: &mut Stage, omissions: &[Omission]) -> Result<Checked> {
    stage.execute(ANALYZE).await?;
    // This comes before the checks, so that they judge each record as it would be stored.
    restore_omitted(stage, omissions).await?;

    let mut refusals = Vec::new();
    let amendments = omissions.iter().filter_map(Omission::not_stored_sql);
    for check in Vec::from_iter(amendments.map(Check::Stored).chain(CHECKS)) {
        let mut found = check.find(stage).await?;
        if found.len() > MOST_REFUSALS {
            let first = found.swap_remove(0);
            return Ok(Checked::GivenUp { first });
        }
        let origins: Vec<_> = found.iter().map(|refusal| refusal.origin).collect();
        stage.remove(&origins).await?;
        refusals.append(&mut found);
    }

    // Copies are dropped only now, because the one that stayed might have been refused later.
    for table in Table::ALL {
        drop_copies(stage, table).await?;
    }
    Ok(Checked::Done(refusals))
}

async fn restore_omitted(stage: &mut Stage, omissions: &[Omission]) -> Result<()> {
    for table in Table::ALL {
        for omission in omissions {
            if let Some(update) = omission.restoring_sql(table) {
                stage.execute(&update).await?;
            }
        }
    }
    Ok(())
}

impl Check {
    /// What it refuses, in the order of their origins, up to one more than [`MOST_REFUSALS`].
    async fn find(self, stage: &mut Stage) -> Result<Vec<Refusal>> {
        let query = match self {
            Self::Stored(query) => query,
            Self::Repeats(table) => {
                note_repeats(stage, table).await?;
                differing_repeats_sql(table)
            }
            Self::Claims(table) => claims_sql(table),
            Self::Conflicts => include_str!("conflicts.sql").to_owned(),
            Self::Joinings => [PLACED, include_str!("joinings.sql")].concat(),
            Self::Orphans => include_str!("orphans.sql").to_owned(),
        };
        let limit = MOST_REFUSALS + 1;
        // Under a plain LIMIT the planner would bet on finding bad rows early.
        let first_few = format!(
            "WITH refused AS MATERIALIZED ({query})
             SELECT origin, conflict
             FROM refused
             ORDER BY origin
             LIMIT {limit}"
        );
        stage.rows(&first_few).await
    }
}

/// Lists in `repeated_product` or `repeated_sku` each row whose id an earlier row has. Rows are
/// told apart by `ctid`, since two of them may have the same origin.
async fn note_repeats(stage: &mut Stage, table: Table) -> Result<()> {
    let later_values = values_of(table, "later");
    let first_values = values_of(table, "first");
    let create = format!(
        "CREATE TEMP TABLE repeated_{table} ON COMMIT DROP AS
         SELECT later.origin,
                later.id,
                first.origin AS first_origin,
                {later_values} IS DISTINCT FROM {first_values} AS differs
         FROM (
             SELECT id, min(ctid) AS first_ctid
             FROM pg_temp.new_{table}
             -- Counting costs far less than grouping, and most files repeat nothing.
             WHERE (SELECT count(DISTINCT id COLLATE \"C\") < count(*) FROM pg_temp.new_{table})
             GROUP BY id
             HAVING count(*) > 1
         ) AS repeated
         JOIN pg_temp.new_{table} AS first
           ON first.ctid = repeated.first_ctid
         JOIN pg_temp.new_{table} AS later
           ON later.id = repeated.id AND later.ctid <> repeated.first_ctid"
    );
    stage.execute(&create).await?;
    Ok(())
}

fn differing_repeats_sql(table: Table) -> String {
    format!(
        "SELECT origin,
                json_build_object(
                    'kind', 'repeated', 'table', '{table}', 'id', id, 'first', first_origin
                ) AS conflict
         FROM pg_temp.repeated_{table}
         WHERE differs"
    )
}

fn claims_sql(table: Table) -> String {
    format!(
        "SELECT origin,
                json_build_object(
                    'kind', 'claimed', 'table', '{table}', 'id', id, 'source', t.source
                ) AS conflict
         FROM pg_temp.new_{table}
         JOIN @{table} AS t USING (id)
         WHERE t.source IS NOT NULL"
    )
}

/// The rows that still share an id all say the same, so one of them is enough.
async fn drop_copies(stage: &mut Stage, table: Table) -> Result<()> {
    let delete = format!(
        "DELETE FROM pg_temp.new_{table}
         WHERE ctid = ANY (ARRAY(
             SELECT unnest((array_agg(ctid))[2:])
             FROM pg_temp.new_{table}
             WHERE id IN (SELECT id FROM pg_temp.repeated_{table})
             GROUP BY id
         ))"
    );
    stage.execute(&delete).await?;
    Ok(())
}
