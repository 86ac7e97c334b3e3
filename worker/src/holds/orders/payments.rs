//! Payments and refunds as one list, and its totals.
//!
//! A payment that bought nothing is there as its refund. One for several showings is listed under
//! each of them, and summed under its first SKU's.

use std::sync::Arc;

use chrono::TimeDelta;
use serde::Deserialize;
use sqlx::types::Json;
use waypost_shared::{
    Instant,
    payments::{Grouping, PaymentFilter, PaymentLine, PaymentPage, Scope, Total, Totals},
};

use super::page_size;
use crate::{
    holds::Showings,
    platform::{
        Error, Platform, Result, needle,
        postgres::{Db, Limits},
        settings::Settings,
    },
};

const MOST_GROUPS: u32 = 500;

#[derive(Clone)]
pub struct Payments {
    db: Db,
    settings: Arc<Settings>,
    showings: Showings,
}

#[derive(Deserialize)]
struct Listed {
    /// Orders the lines of one instant.
    key: String,
    #[serde(flatten)]
    line: PaymentLine,
}

#[derive(Deserialize)]
struct Group {
    is_all: bool,
    outcome: Option<String>,
    sku_id: Option<String>,
    since: Option<Instant>,
    #[serde(flatten)]
    total: Total,
}

impl Payments {
    pub fn new(platform: &Platform, showings: &Showings) -> Self {
        Self {
            db: platform.db.clone(),
            settings: platform.settings.clone(),
            showings: showings.clone(),
        }
    }

    pub async fn page(
        &self,
        filter: &PaymentFilter,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<PaymentPage> {
        let limit = page_size(limit)?;
        let is_a_cursor = |cursor: &str| {
            let time = cursor.split_once(' ').map(|(time, _)| time);
            time.is_some_and(|time| time.parse::<Instant>().is_ok())
        };
        if !cursor.is_none_or(is_a_cursor) {
            let why = "expected the `next` of an earlier page";
            return Err(Error::invalid("cursor", why));
        }

        let select = format!(
            "SELECT to_json(found) FROM (
                 SELECT page.*, @showing_title(name, date, start) AS showing
                 FROM (
                     SELECT * FROM line
                     WHERE $6 IS NULL
                        OR (at, key) < (split_part($6, ' ', 1)::timestamptz, substr($6, strpos($6, ' ') + 1))
                     ORDER BY at DESC, key DESC
                     LIMIT {limit} + 1
                 ) AS page
                 LEFT JOIN @sku AS sku ON sku.id = page.sku_id
                 LEFT JOIN @product AS product ON product.id = product_id
                 ORDER BY at DESC, key DESC
             ) AS found"
        );
        let mut rows: Vec<Listed> = self.fetch(filter, &select, cursor).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let last = rows.last().filter(|_| has_more);
        Ok(PaymentPage {
            next: last.map(|it| format!("{} {}", it.line.at.to_rfc3339(), it.key)),
            payments: rows.into_iter().map(|row| row.line).collect(),
        })
    }

    pub async fn totals(&self, filter: &PaymentFilter, by: Grouping) -> Result<Totals> {
        let of_time = |unit: &str| format!("date_trunc('{unit}', at, $6)");
        let (key, span) = match by {
            Grouping::Reason => ("outcome".into(), None),
            Grouping::Showing => ("ROW(product_id, date, start)".into(), None),
            Grouping::Minute => (of_time("minute"), Some(TimeDelta::minutes(1))),
            Grouping::Hour => (of_time("hour"), Some(TimeDelta::hours(1))),
            Grouping::Day => (of_time("day"), Some(TimeDelta::days(1))),
        };
        let time_format = match by {
            Grouping::Day => "YYYY-MM-DD",
            _ => "YYYY-MM-DD HH24:MI",
        };
        let (named, order) = match by {
            Grouping::Reason => ("outcome AS label, outcome".into(), "count(*)"),
            Grouping::Showing => (
                "coalesce(min(@showing_title(name, date, start)), 'unknown') AS label,
                 min(sku.id) AS sku_id"
                    .into(),
                "count(*)",
            ),
            _ => (
                format!("to_char({key} AT TIME ZONE $6, '{time_format}') AS label, {key} AS since"),
                key.as_str(),
            ),
        };
        let sum = |condition: &str| {
            format!(
                "json_build_object(
                     'count', count(*) FILTER (WHERE {condition}),
                     'amount', least(coalesce(sum(amount) FILTER (WHERE {condition}), 0), 9e18)::bigint)"
            )
        };
        let confirmed = sum("refund_id IS NULL");
        let refunds = sum("refund_id IS NOT NULL");
        let owed = sum("refund_id IS NOT NULL AND refunded_at IS NULL AND amount > 0");

        // PostgreSQL leaves out the joins that a grouping has no use for.
        let select = format!(
            "SELECT json_strip_nulls(to_json(summed)) FROM (
                 SELECT grouping({key}) = 1 AS is_all, {named},
                        {confirmed} AS confirmed, {refunds} AS refunds, {owed} AS owed
                 FROM line
                 LEFT JOIN @sku AS sku ON sku.id = line.sku_id
                 LEFT JOIN @product AS product ON product.id = product_id
                 GROUP BY ROLLUP ({key})
                 ORDER BY is_all DESC, {order} DESC, label
                 LIMIT {MOST_GROUPS} + 1
             ) AS summed"
        );
        let zone = self.settings.time_zone.name();
        let groups: Vec<Group> = self.fetch(filter, &select, Some(zone)).await?;

        let mut totals = Totals::default();
        for group in groups {
            if group.is_all {
                totals.all = Total {
                    label: "all".into(),
                    filter: filter.clone(),
                    ..group.total
                };
                continue;
            }
            let end = group.since.zip(span).map(|(since, span)| since + span);
            let filter = PaymentFilter {
                outcome: group.outcome.or(filter.outcome.clone()),
                sku_id: group.sku_id.or(filter.sku_id.clone()),
                since: group.since.max(filter.since),
                until: end.into_iter().chain(filter.until).min(),
                ..filter.clone()
            };
            totals.groups.push(Total {
                filter,
                ..group.total
            });
        }
        Ok(totals)
    }

    /// Runs a statement that reads the filter's lines as `line`, and `extra` as `$6`.
    async fn fetch<T>(
        &self,
        filter: &PaymentFilter,
        select: &str,
        extra: Option<&str>,
    ) -> Result<Vec<T>>
    where
        T: serde::de::DeserializeOwned + Send + Unpin + 'static,
    {
        let skus = match &filter.sku_id {
            Some(sku_id) => self.showings.mates(sku_id).await?,
            None => Vec::new(),
        };
        let mut tx = self.db.begin_under(Limits::SLOW).await?;
        let rows: Vec<Json<T>> = self
            .db
            .value(&format!("WITH line AS ({}) {select}", lines(filter)))
            .bind(skus)
            .bind(&filter.outcome)
            .bind(filter.since)
            .bind(filter.until)
            .bind(needle("text", &filter.text)?)
            .bind(extra)
            .fetch_all(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(rows.into_iter().map(|Json(row)| row).collect())
    }
}

/// The SQL for the lines that a filter picks. [`Payments::fetch`] binds its values.
fn lines(filter: &PaymentFilter) -> String {
    let (of_refunds, of_orders) = match filter.scope {
        Scope::All => ("true", "true"),
        Scope::Refunds => ("true", "false"),
        Scope::Owed => ("refunded_at IS NULL AND amount > 0", "false"),
    };
    let (refund_is_for_showing, order_is_for_showing) = match filter.sku_id {
        Some(_) => (
            "sku_ids && $1",
            "order_no IN (SELECT order_no FROM @order_item WHERE sku_id = ANY ($1))",
        ),
        None => ("true", "true"),
    };
    format!(
        r#"SELECT * FROM (
               SELECT 'refund ' || id AS key, id AS refund_id, at, reason AS outcome, amount,
                      payment_ref, order_no, hold_id, payer, refunded_at,
                      sku_ids[1] COLLATE "C" AS sku_id
               FROM @refund
               WHERE {of_refunds} AND {refund_is_for_showing}
               UNION ALL
               SELECT 'order ' || order_no, NULL, created_at, 'confirmed', total,
                      payment_ref, order_no, hold_id::text, payer, NULL,
                      (SELECT min(sku_id) FROM @order_item AS item WHERE item.order_no = orders.order_no)
               FROM @orders AS orders
               WHERE {of_orders} AND {order_is_for_showing}
           ) AS any_line
           WHERE ($2::text IS NULL OR outcome = $2)
             AND at >= coalesce($3::timestamptz, '1970-01-01Z')
             AND at < coalesce($4::timestamptz, '9999-01-01Z')
             AND ($5 = ''
                  OR strpos(lower(concat_ws(' ', order_no, payment_ref, payer)), $5) > 0
                  OR EXISTS (
                      SELECT FROM @sku AS sku JOIN @product AS product ON product.id = product_id
                      WHERE sku.id = sku_id AND strpos(lower(name), $5) > 0
                  ))"#
    )
}
