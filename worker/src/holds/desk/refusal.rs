//! Words the reason that a hold was refused.

use serde::Serialize;
use serde_json::json;
use waypost_shared::{Instant, holds::Sale};

use crate::{
    holds::gate::{Obstacle, ObstacleKind},
    platform::{Code, Error, redis::instant, settings::Settings},
};

/// A mistake in the request is reported ahead of what is merely taken.
const PRECEDENCE: [Code; 8] = [
    Code::UnknownSeat,
    Code::SaleStopped,
    Code::DatePassed,
    Code::SaleClosed,
    Code::NotOnSaleYet,
    Code::HolderLimit,
    Code::NotTogether,
    Code::Taken,
];

/// One of the `items` in a problem document.
#[derive(Serialize)]
struct Item<'a> {
    sku_id: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    seats: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    free: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sale_from: Option<Instant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sale_until: Option<Instant>,
}

/// Reports every obstacle that has the code which comes first, and leaves out the others.
pub fn refusal(mut obstacles: Vec<Obstacle>, settings: &Settings) -> Error {
    let is_met = |wanted: &Code| obstacles.iter().any(|it| code(it) == *wanted);
    let first = PRECEDENCE.into_iter().find(is_met).unwrap_or(Code::Taken);
    obstacles.retain(|obstacle| code(obstacle) == first);
    metrics::counter!("waypost_holds_refused_total", "code" => first.as_str()).increment(1);

    let items: Vec<_> = obstacles.iter().map(item).collect();
    let mut members = json!({ "items": items });
    if let Some(last_opening) = items.iter().filter_map(|item| item.sale_from).max() {
        members["sale_from"] = json!(last_opening);
    }
    let reasons: Vec<_> = obstacles.iter().map(|it| reason(it, settings)).collect();
    Error::new(first, reasons.join("; ")).with(members)
}

fn code(obstacle: &Obstacle) -> Code {
    match obstacle.kind {
        ObstacleKind::UnknownSeat => Code::UnknownSeat,
        ObstacleKind::NotOnSale(Sale::DatePassed) => Code::DatePassed,
        ObstacleKind::NotOnSale(Sale::Closed) => Code::SaleClosed,
        ObstacleKind::NotOnSale(Sale::NotYet) => Code::NotOnSaleYet,
        ObstacleKind::NotOnSale(_) => Code::SaleStopped,
        ObstacleKind::HolderLimit | ObstacleKind::ShowingLimit => Code::HolderLimit,
        ObstacleKind::NotTogether => Code::NotTogether,
        ObstacleKind::Taken | ObstacleKind::ChooseSeats => Code::Taken,
    }
}

fn item(obstacle: &Obstacle) -> Item<'_> {
    let if_refused_as =
        |wanted, millis: Option<i64>| millis.filter(|_| code(obstacle) == wanted).map(instant);
    Item {
        sku_id: &obstacle.sku_id,
        seats: &obstacle.seats,
        free: obstacle.free,
        limit: obstacle.limit,
        sale_from: if_refused_as(Code::NotOnSaleYet, obstacle.opens),
        sale_until: if_refused_as(Code::SaleClosed, obstacle.closes),
    }
}

fn reason(obstacle: &Obstacle, settings: &Settings) -> String {
    let sku = &obstacle.sku_id;
    let seats = obstacle.seats.join(", ");
    let free = obstacle.free.unwrap_or(0);
    let limit = obstacle.limit.unwrap_or(0);
    let time = |millis: Option<i64>| {
        let local = settings.local_time(instant(millis.unwrap_or(0)));
        format!("{local} ({})", settings.time_zone)
    };
    match obstacle.kind {
        ObstacleKind::UnknownSeat => format!("seats: {sku} has no seat {seats}"),
        ObstacleKind::NotOnSale(sale) => match sale {
            Sale::NotYet => format!("the sale of {sku} opens at {}", time(obstacle.opens)),
            Sale::Closed => format!("the sale of {sku} closed at {}", time(obstacle.closes)),
            Sale::DatePassed => format!("the date of {sku} has passed"),
            Sale::Stopped => format!("the sale of {sku} is stopped"),
            Sale::Cancelled => format!("the showing of {sku} is cancelled"),
            Sale::OffSale | Sale::Open => format!("{sku} is off sale"),
        },
        ObstacleKind::HolderLimit => {
            format!("one holder may have {limit} of {sku}, so {free} more")
        }
        ObstacleKind::ShowingLimit => {
            format!("one holder may have {limit} for the showing of {sku}, so {free} more")
        }
        ObstacleKind::NotTogether => {
            format!("{sku} has {free} seats free, but not enough side by side")
        }
        ObstacleKind::Taken if !seats.is_empty() => format!("{sku}: {seats} taken"),
        ObstacleKind::Taken | ObstacleKind::ChooseSeats => format!("{sku} has only {free} free"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(obstacles: serde_json::Value) -> Error {
        let obstacles = serde_json::from_value(obstacles).unwrap();
        refusal(obstacles, &Settings::default())
    }

    #[test]
    fn a_mistake_in_the_request_is_reported_ahead_of_what_is_taken() {
        let error = refused(json!([
            { "kind": "taken", "sku_id": "room", "free": 1 },
            { "kind": "unknown_seat", "sku_id": "show", "seats": ["Z-9"] },
        ]));

        assert_eq!(error.code(), Code::UnknownSeat);
        assert_eq!(error.to_string(), "seats: show has no seat Z-9");
        let items = json!({ "items": [{ "sku_id": "show", "seats": ["Z-9"] }] });
        assert_eq!(error.members(), Some(&items));
    }

    #[test]
    fn an_early_buyer_is_told_the_opening_in_the_shops_time() {
        let opens: Instant = "2027-08-14T11:00:00Z".parse().unwrap();
        let error = refused(json!([
            { "kind": "not_on_sale_yet", "sku_id": "show", "opens": opens.timestamp_millis() },
        ]));
        assert_eq!(
            error.to_string(),
            "the sale of show opens at 2027-08-14 20:00:00 (Asia/Seoul)"
        );
        assert_eq!(error.members().unwrap()["sale_from"], json!(opens));
    }
}
