//! Words the reason that a hold was refused.

use serde_json::json;

use crate::{
    holds::gate::{Obstacle, ObstacleKind},
    platform::{Code, Error},
};

/// Reports every obstacle of the kind that comes first, and leaves out the other kinds.
pub fn refusal(mut obstacles: Vec<Obstacle>) -> Error {
    let kinds = obstacles.iter().map(|obstacle| obstacle.kind);
    let kind = kinds.min().unwrap_or(ObstacleKind::Taken);
    obstacles.retain(|obstacle| obstacle.kind == kind);

    let code = match kind {
        ObstacleKind::UnknownSeat => Code::UnknownSeat,
        ObstacleKind::OffSale => Code::SaleStopped,
        ObstacleKind::DatePassed => Code::DatePassed,
        ObstacleKind::HolderLimit => Code::HolderLimit,
        ObstacleKind::NotTogether => Code::NotTogether,
        ObstacleKind::Taken | ObstacleKind::ChooseSeats => Code::Taken,
    };
    metrics::counter!("waypost_holds_refused_total", "code" => code.as_str()).increment(1);

    let reasons: Vec<_> = obstacles.iter().map(reason).collect();
    Error::new(code, reasons.join("; ")).with(json!({ "items": obstacles }))
}

fn reason(obstacle: &Obstacle) -> String {
    let sku = &obstacle.sku_id;
    let seats = obstacle.seats.join(", ");
    let free = obstacle.free.unwrap_or(0);
    let limit = obstacle.limit.unwrap_or(0);
    match obstacle.kind {
        ObstacleKind::UnknownSeat => format!("seats: {sku} has no seat {seats}"),
        ObstacleKind::OffSale => format!("{sku} is off sale"),
        ObstacleKind::DatePassed => format!("the date of {sku} has passed"),
        ObstacleKind::HolderLimit => {
            format!("one holder may have {limit} of {sku}, so {free} more")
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

    #[test]
    fn a_mistake_in_the_request_is_reported_ahead_of_what_is_taken() {
        let obstacles = json!([
            { "kind": "taken", "sku_id": "room", "free": 1 },
            { "kind": "unknown_seat", "sku_id": "show", "seats": ["Z-9"] },
        ]);
        let error = refusal(serde_json::from_value(obstacles).unwrap());

        assert_eq!(error.code(), Code::UnknownSeat);
        assert_eq!(error.to_string(), "seats: show has no seat Z-9");
        let items = json!({ "items": [{ "sku_id": "show", "seats": ["Z-9"] }] });
        assert_eq!(error.members(), Some(&items));
    }
}
