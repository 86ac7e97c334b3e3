//! What `doctor` checks of a source.

use std::sync::Arc;

use super::{
    Source,
    reader::{Reader, Server},
    shape::Shape,
    watch::Watch,
};
use crate::{
    feeds::{Cell, Database},
    platform::{
        Result,
        checkup::{Check, Finding},
    },
};

impl Source {
    pub async fn checks(self: &Arc<Self>) -> Vec<Check> {
        let mut checks = Box::pin(self.check_queries()).await;
        if checks[0].finding.is_ok() {
            checks.extend(self.check_log().await);
        }
        if let Some(replica) = &self.replica {
            checks.push(Check::new(
                "replica",
                Box::pin(Shape::of(self, replica)).await.map(|_| None),
                "Check its address, user, password and grants.",
            ));
        }
        let named = |check: Check| Check {
            name: format!("{} {}", self.job(), check.name),
            advice: check.advice.replace("NAME", &self.name),
            ..check
        };
        checks.into_iter().map(named).collect()
    }

    /// The first says whether the two queries can be used at all.
    pub(super) async fn check_queries(self: &Arc<Self>) -> Vec<Check> {
        let reader = Reader::new(self, Server::Primary);
        let shape = reader.shape().await;
        let mut checks = vec![Check::new(
            "queries",
            shape.as_deref().map(unused_columns).map_err(Clone::clone),
            "Run each query by hand, as the user in database_url, and name its columns as the \
             catalog's fields are named.",
        )];
        let Ok(shape) = shape else {
            return checks;
        };
        checks.push(Check::new(
            "indexes",
            scans_by_id(&reader, &shape).await,
            "Index the column that holds the product's id, and select that column as it is.",
        ));
        for watch in &self.watches {
            checks.push(Check::new(
                format!("watch {}", watch.table),
                check_watch(watch, &self.primary).await,
                "Name a column of that table, or a query for ids that an index can answer.",
            ));
        }
        checks
    }

    /// A source works without its log, so what keeps that from being read is only a warning.
    async fn check_log(&self) -> Vec<Check> {
        let Some(log) = &self.log else {
            return Vec::new();
        };
        let softened = |check: Check| Check {
            finding: check.finding.or_else(|error| {
                let why = error.message();
                Ok(Some(format!(
                    "{why}. Until then, only comparisons find changes"
                )))
            }),
            ..check
        };
        log.checks().await.into_iter().map(softened).collect()
    }
}

fn unused_columns(shape: &Shape) -> Option<String> {
    let unused = Vec::from_iter(shape.skus.as_ref()?.others()).join(", ");
    (!unused.is_empty()).then(|| format!("skus has columns that are no field of a SKU: {unused}"))
}

async fn scans_by_id(reader: &Reader, shape: &Shape) -> Finding {
    let database = reader.database();
    let products = &shape.products;
    // Given an id that no row has, a server may not plan the rest of the query.
    let sample = database.sample(&products.query).await?;
    let Some(id) = sample.and_then(|row| products.product_id(&row)) else {
        return Ok(Some("products gives no row with an id".into()));
    };

    let mut warnings = Vec::new();
    for (name, selection) in [("products", Some(products)), ("skus", shape.skus.as_ref())] {
        if let Some(selection) = selection {
            let by_id = Some((selection.key(), id.as_str()));
            let tables = database.scanned_tables(&selection.query, by_id).await?;
            if !tables.is_empty() {
                let tables = tables.join(", ");
                warnings.push(format!(
                    "for one product, {name} scans the whole of {tables}"
                ));
            }
        }
    }
    Ok((!warnings.is_empty()).then(|| warnings.join("; ")))
}

async fn check_watch(watch: &Watch, database: &Database) -> Finding {
    let values = sample_values(watch, database).await?;
    let Some(values) = values.filter(|_| watch.is_query()) else {
        return Ok(None);
    };
    let mut lookup = watch.lookup(database).await?;
    let Some(query) = lookup.query(database, &values).await? else {
        return Ok(None);
    };
    let tables = database.scanned_tables(&query, None).await?.join(", ");
    Ok(
        (!tables.is_empty())
            .then(|| format!("for one changed row, it scans the whole of {tables}")),
    )
}

/// What the watch would take of some row of its table. `None` if there is no row.
async fn sample_values(watch: &Watch, database: &Database) -> Result<Option<Vec<Option<String>>>> {
    let Some(table) = watch.describe(database).await? else {
        return Ok(Some(Vec::new()));
    };
    let values_of = |row: Vec<Cell>| {
        let value = |name: &String| {
            let mut columns = table.columns.iter();
            let place = columns.position(|it| it.name.eq_ignore_ascii_case(name))?;
            row[place].clone().into_id()
        };
        watch.columns.iter().map(value).collect()
    };
    Ok(database.sample(&table).await?.map(values_of))
}
