//! Columns that a source does not have, and that therefore keep their stored values.

use std::ops::RangeInclusive;

use super::Origin;
use crate::catalog::table::{IfOmitted, Table};

/// Says that some records came from a source without these columns.
pub struct Omission {
    pub origins: RangeInclusive<Origin>,
    /// A name is ignored unless it is that of a column which may be omitted.
    pub columns: Vec<&'static str>,
    /// The records only change stored rows of this table, so any column may be omitted.
    pub amends: Option<Table>,
}

impl Omission {
    /// The query for the records that would change a row which is not there, as refusals.
    pub(super) fn not_stored_sql(&self) -> Option<String> {
        let table = self.amends?;
        let needed = table.columns().into_iter();
        let needed = needed.filter(|it| it.if_omitted == IfOmitted::Never);
        let lacking = needed.filter(|it| self.columns.contains(&it.name));
        let lacking = Vec::from_iter(lacking.map(|it| format!("'{}'", it.name))).join(", ");
        let Origin(first) = self.origins.start();
        let Origin(last) = self.origins.end();
        Some(format!(
            "SELECT origin,
                    json_build_object(
                        'kind', 'not_stored', 'table', '{table}', 'id', id,
                        'lacking', json_build_array({lacking})
                    ) AS conflict
             FROM pg_temp.new_{table} AS n
             WHERE origin BETWEEN {first} AND {last}
               AND NOT EXISTS (SELECT FROM @{table} WHERE id = n.id)"
        ))
    }

    /// The statement that copies the stored values into the staged rows, if any of the omitted
    /// columns is in this table.
    pub(super) fn restoring_sql(&self, table: Table) -> Option<String> {
        let mut assignments = Vec::new();
        let mut differences = Vec::new();
        for column in table.columns() {
            let name = column.name;
            if !self.columns.contains(&table.field_of(name)) {
                continue;
            }
            let value = match column.if_omitted {
                IfOmitted::Never if self.amends.is_none() => continue,
                IfOmitted::Never | IfOmitted::Keep => format!("t.{name}"),
                IfOmitted::FillIn => format!("coalesce(n.{name}, t.{name})"),
                IfOmitted::Guess => format!("coalesce(t.{name}, n.{name})"),
            };
            assignments.push(format!("{name} = {value}"));
            differences.push(format!("n.{name} IS DISTINCT FROM t.{name}"));
        }
        if assignments.is_empty() {
            return None;
        }

        let assignments = assignments.join(", ");
        let any_differs = differences.join(" OR ");
        let Origin(first) = self.origins.start();
        let Origin(last) = self.origins.end();
        Some(format!(
            "UPDATE pg_temp.new_{table} AS n
             SET {assignments}
             FROM @{table} AS t
             WHERE t.id = n.id
               AND n.origin BETWEEN {first} AND {last}
               AND ({any_differs})"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn omitting(columns: &[&'static str]) -> Omission {
        Omission {
            origins: Origin(0)..=Origin(9),
            columns: columns.to_vec(),
            amends: None,
        }
    }

    #[test]
    fn a_column_that_was_worked_out_from_another_is_not_restored() {
        let omission = omitting(&["region", "capacity", "address"]);
        assert_eq!(omission.restoring_sql(Table::Product), None);
        assert_eq!(omission.restoring_sql(Table::Sku), None);
    }

    #[test]
    fn a_start_that_came_with_the_date_wins_over_the_stored_one() {
        let omission = omitting(&["start", "guests", "tags"]);
        let sql = omission.restoring_sql(Table::Sku).unwrap();
        assert!(sql.contains("SET start = coalesce(n.start, t.start), guests = t.guests\n"));
    }
}
