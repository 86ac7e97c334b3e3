//! Finds the holds that payments are for, and whether those payments have been settled before.

use sqlx::{FromRow, Row, postgres::PgRow};
use uuid::Uuid;

use super::payment::RefundReason;
use crate::{
    holds::{ids::PaymentRef, record::Record, recoveries::Recoveries},
    platform::{
        Result,
        postgres::{Db, column},
        together::Together,
    },
};

const LARGEST_BATCH: usize = 1000;

/// It locks nothing, and uses one connection however many payments arrive.
#[derive(Clone)]
pub struct Lookup(Together<(), Question, Result<Found>>);

struct Question {
    hold_id: Option<Uuid>,
    payment_ref: PaymentRef,
}

pub struct Found {
    /// The journal may not have written it yet.
    pub hold: Option<Record>,
    pub payment: StoredPayment,
}

#[derive(FromRow)]
pub struct StoredPayment {
    /// `None` if there is no such payment.
    pub paid_for: Option<String>,
    pub refund_reason: Option<RefundReason>,
    /// The count that its settling must find unchanged.
    pub recoveries: Recoveries,
}

impl Lookup {
    pub fn new(db: &Db) -> Self {
        Self(Together::new(LARGEST_BATCH, db.clone(), |db, (), all| {
            find_all(db, all)
        }))
    }

    pub async fn find(&self, hold_id: Option<Uuid>, payment_ref: &PaymentRef) -> Result<Found> {
        let question = Question {
            hold_id,
            payment_ref: payment_ref.clone(),
        };
        self.0.ask((), question).await?
    }
}

async fn find_all(db: Db, questions: Vec<Question>) -> Result<Vec<Result<Found>>> {
    let rows = db
        .query(
            "SELECT hold.*, paid.hold_id AS paid_for, paid.refund_reason, recoveries
             FROM unnest($1::uuid[], $2::text[]) WITH ORDINALITY AS asked (id, payment_ref, number)
             CROSS JOIN @hold_recovery
             LEFT JOIN LATERAL (SELECT * FROM @hold WHERE id = asked.id LIMIT 1) AS hold ON true
             LEFT JOIN LATERAL (
                 SELECT * FROM @payment WHERE payment_ref = asked.payment_ref LIMIT 1
             ) AS paid ON true
             ORDER BY number",
        )
        .bind(column(&questions, |it| it.hold_id))
        .bind(column(&questions, |it| it.payment_ref.as_str()))
        .fetch_all(&db.pool)
        .await?;
    Ok(rows.iter().map(read).collect())
}

fn read(row: &PgRow) -> Result<Found> {
    let id: Option<Uuid> = row.try_get("id")?;
    Ok(Found {
        hold: id.map(|_| Record::from_row(row)).transpose()?,
        payment: StoredPayment::from_row(row)?,
    })
}
