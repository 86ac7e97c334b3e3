//! What staged records would do that is allowed, but that their author should be told of.

use serde::Deserialize;
use sqlx::{FromRow, types::Json};

use super::{check::PLACED, stage::Stage};
use crate::platform::Result;

pub struct Remarks {
    pub sharing: Vec<Sharing>,
    pub cautions: Vec<Caution>,
}

/// SKUs of one showing and section that would draw on the same stock.
#[derive(Debug, FromRow)]
pub struct Sharing {
    pub skus: Vec<String>,
    /// How many seats all of them name.
    pub seats: i64,
    /// `None` if they are counted.
    pub first_seat: Option<String>,
    pub capacity: i32,
    /// They were stored before seats could be shared, and so still do not share.
    pub is_kept_apart: bool,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Caution {
    /// So many SKUs change their time, with so many units sold.
    Moved {
        skus: u64,
        example: String,
        sold: u64,
    },
    /// These two, and perhaps others, have sold from one stock and would no longer share it.
    Parted { skus: [String; 2] },
    /// The grades of this product, and perhaps of others, each have a limit, but it has none.
    LimitByGrade { product: String },
}

pub async fn find(stage: &mut Stage) -> Result<Remarks> {
    let sharing = [PLACED, include_str!("sharing.sql")].concat();
    let cautions: Vec<(Json<Caution>,)> = stage.rows(include_str!("cautions.sql")).await?;
    Ok(Remarks {
        sharing: stage.rows(&sharing).await?,
        cautions: cautions.into_iter().map(|(json,)| json.0).collect(),
    })
}
