//! When a SKU is on sale, and what of it is unsold.
//!
//! The gate and the planner both take their terms from the SQL here, so they cannot disagree. In
//! it, `s` is a SKU, `p` is its product, `$1` is the shop's time zone and `$2` is the moment.

use chrono::{NaiveDate, Utc};
use chrono_tz::Tz;
use sqlx::FromRow;
use waypost_shared::{Instant, text::counted};

use super::Sku;
use crate::platform::{Result, checkup::Finding, postgres::Db};

/// Why the SKU is off sale whatever the time, or NULL.
pub const HALT: &str = "
    CASE
        WHEN s.cancelled THEN 'cancelled'
        WHEN s.withdrawn OR p.withdrawn OR p.hidden THEN 'off_sale'
        WHEN s.sale_stopped OR p.sale_stopped THEN 'sale_stopped'
    END";

/// When its sale closes: as stated, or else at the start on its last day, or else with that day.
/// A show or a night is never sold once that day is over, whatever a whole season's sale says.
pub const CLOSES: &str = "
    least(
        coalesce(
            s.sale_until,
            (coalesce(s.valid_until, s.date) + coalesce(s.start, '24:00')) AT TIME ZONE $1
        ),
        CASE WHEN s.start IS NOT NULL OR p.category = 'lodging' THEN
            (coalesce(s.valid_until, s.date) + time '24:00') AT TIME ZONE $1
        END
    )";

/// The local time after which a buyer has no use for it. An open ticket serves while it is sold.
pub const TOO_LATE: &str = "
    greatest(
        coalesce(s.valid_until, s.date) + coalesce(s.start, '24:00'),
        CASE WHEN s.start IS NULL AND p.category <> 'lodging' THEN s.sale_until AT TIME ZONE $1 END
    )";

const MOST_NAMED: usize = 50;

/// The moment for which a question about the sale is asked.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub zone: Tz,
    pub at: Instant,
}

impl Moment {
    pub fn now(zone: Tz) -> Self {
        let at = Utc::now();
        Self { zone, at }
    }

    /// The date at the shop.
    pub fn date(self) -> NaiveDate {
        self.at.with_timezone(&self.zone).date_naive()
    }

    /// The same time of day on another date.
    pub fn on(self, date: NaiveDate) -> Self {
        let at = self.at.checked_add_signed(date - self.date());
        Self {
            at: at.unwrap_or(self.at),
            ..self
        }
    }
}

/// A SKU that is on sale, on one of the days on which it is valid.
#[derive(FromRow)]
pub struct Offer {
    #[sqlx(flatten)]
    pub sku: Sku,
    /// The other SKUs that draw on its stock.
    pub peers: Vec<String>,
    /// What is unsold of the stock that it shares, or of its seats that are not withheld.
    pub shared_unsold: Option<i32>,
    /// The lower of its own limit per holder and its product's.
    pub holder_limit: Option<i32>,
}

/// The condition that `s` is on sale.
pub fn on_sale() -> String {
    format!("({HALT} IS NULL AND coalesce(s.sale_from <= $2, true) AND $2 < {CLOSES})")
}

/// The offers of these products from `first` to `last`, both included, in no order.
/// `default_limit` is what one holder may have of a SKU that has no limit of its own, or 0.
pub async fn offers(
    db: &Db,
    products: &[String],
    first: NaiveDate,
    last: NaiveDate,
    moment: Moment,
    default_limit: u32,
) -> Result<Vec<Offer>> {
    let offers = db
        .rows(&include_str!("offers.sql").replace("{on_sale}", &on_sale()))
        .bind(moment.zone.name())
        .bind(moment.at)
        .bind(products)
        .bind(first)
        .bind(last)
        .bind(i32::try_from(default_limit).unwrap_or(i32::MAX))
        .fetch_all(&db.pool)
        .await?;
    Ok(offers)
}

/// Warns of the SKUs from `today` on that name the same seats as another and sell them apart.
pub async fn seats_kept_apart(db: &Db, today: NaiveDate) -> Finding {
    let showings: Vec<String> = db
        .value(
            "SELECT format('%s on %s (%s)', product_id, concat_ws(' ', date, to_char(start, 'HH24:MI')),
                           string_agg(id, ', ' ORDER BY id))
             FROM @sku
             WHERE kept_apart AND coalesce(valid_until, date) >= $1
             GROUP BY product_id, date, start
             ORDER BY date, start, product_id",
        )
        .bind(today)
        .fetch_all(&db.pool)
        .await?;
    if showings.is_empty() {
        return Ok(None);
    }
    let count = counted(showings.len() as u64, "showing");
    let named = showings[..showings.len().min(MOST_NAMED)].join("; ");
    let rest = match showings.len() {
        ..=MOST_NAMED => "",
        _ => "; the rest have sku.kept_apart set",
    };
    Ok(Some(format!(
        "in {count}, SKUs have seats of the same name and each sells its own: {named}{rest}"
    )))
}
