//! A generated, fictional catalog. The same call always makes the same products.

use chrono::NaiveDate;
use serde::Deserialize;
use serde_json::{Value, json};
use waypost_shared::search::Category;

use super::hours::Weekday;
use crate::platform::{Result, postgres::Db};

const SEAT_ROWS: [char; 5] = ['A', 'B', 'C', 'D', 'E'];
const SEATS_IN_A_ROW: u32 = 12;

pub struct SeedSize {
    /// Empty is all six.
    pub regions: Vec<String>,
    /// Multiplies the 150 products of a region.
    pub scale: u32,
    pub days: u32,
}

#[derive(Deserialize)]
struct Parts {
    names: Vec<String>,
    regions: Vec<String>,
    lodging: Vec<String>,
    food: Vec<String>,
    activity: Vec<String>,
    performance: Vec<String>,
}

/// Adds what is missing and changes nothing that exists. Returns how many products and SKUs were added.
pub async fn seed(db: &Db, today: NaiveDate, size: &SeedSize) -> Result<(u64, u64)> {
    let (mut products, mut skus) = (0, 0);
    for batch in generate(size).chunks(150) {
        let (batch, mut tx) = (json!(batch), db.begin_patiently().await?);
        let insert = db.query(
            "INSERT INTO @product SELECT * FROM jsonb_populate_recordset(NULL::@product, $1) ON CONFLICT DO NOTHING",
        );
        products += insert.bind(&batch).execute(&mut *tx).await?.rows_affected();
        let insert = db
            .query(include_str!("seed.sql"))
            .bind(&batch)
            .bind(today)
            .bind(size.days as i32);
        skus += insert.execute(&mut *tx).await?.rows_affected();
        tx.commit().await?;
    }
    db.query("ANALYZE @product, @sku").execute(&db.pool).await?;
    Ok((products, skus))
}

fn generate(size: &SeedSize) -> Vec<Value> {
    let parts: Parts = toml::from_str(include_str!("data/seed.toml")).expect("tested");
    let kinds = [
        &parts.lodging,
        &parts.food,
        &parts.activity,
        &parts.performance,
    ];
    let mut products = Vec::new();
    for (region_number, region) in parts.regions.iter().enumerate() {
        let region: Vec<_> = region.split('|').collect();
        if !size.regions.is_empty()
            && !size
                .regions
                .iter()
                .any(|wanted| super::places::usual_name(wanted) == region[0])
        {
            continue;
        }
        let mut random = fastrand::Rng::with_seed(region_number as u64);
        let mut number = 0;
        for _ in 0..size.scale {
            for (category, kind) in Category::ALL
                .iter()
                .zip(kinds)
                .flat_map(|(c, all)| all.iter().map(move |k| (c, k)))
            {
                let kind: Vec<_> = kind.split('|').collect();
                for copy in 0..whole(kind[0]) {
                    number += 1;
                    let name = &parts.names[(number * 7 + region_number * 3) % parts.names.len()];
                    products.push(product(
                        &region,
                        number,
                        *category,
                        &kind,
                        name,
                        copy == 0,
                        &mut random,
                    ));
                }
            }
        }
    }
    products
}

fn whole(text: &str) -> i64 {
    text.parse().expect("tested")
}

/// The first of each kind never closes, so that every concept can be had on any date.
fn product(
    region: &[&str],
    number: usize,
    category: Category,
    kind: &[&str],
    name: &str,
    first_of_kind: bool,
    random: &mut fastrand::Rng,
) -> Value {
    let place: Vec<_> = region[2 + number % (region.len() - 2)].split(',').collect();
    let mut near = |degrees: &str| {
        ((degrees.parse::<f64>().expect("tested") + (random.f64() - 0.5) * 0.012) * 1e5).round()
            / 1e5
    };
    let (lat, lng) = (near(place[2]), near(place[3]));
    let seated = category == Category::Performance;
    let closed = if first_of_kind || category == Category::Lodging {
        7
    } else {
        random.usize(..12)
    };
    let open_days = || {
        Weekday::ALL
            .iter()
            .enumerate()
            .filter(|(index, _)| *index != closed || closed == 5 || closed == 6)
    };
    let spans: Vec<Vec<_>> = kind[7]
        .split_whitespace()
        .map(|span| span.split('-').collect())
        .collect();
    let hours: serde_json::Map<_, _> = match category {
        Category::Performance => open_days()
            .map(|(_, day)| (day.to_string(), json!([["14:00", "22:30"]])))
            .collect(),
        _ => open_days()
            .map(|(_, day)| (day.to_string(), json!(spans)))
            .collect(),
    };
    let seats = SEAT_ROWS
        .iter()
        .flat_map(|row| (1..=SEATS_IN_A_ROW).map(move |seat| format!("{row}-{seat}")));
    json!({
        "id": format!("demo-{}-{number:03}", region[1]),
        "category": category,
        "name": format!("{} {name} {}", place[1], kind[1]),
        "description": format!("{} (가상의 상품, fictional)", kind[2]),
        "region": region[0],
        "district": place[0],
        "lat": lat,
        "lng": lng,
        "tags": kind[3].split(',').collect::<Vec<_>>(),
        "duration_min": (category != Category::Lodging).then(|| whole(kind[5])),
        "min_age": whole(kind[6]),
        "hours": (category != Category::Lodging).then_some(hours),
        "weekdays": open_days().map(|(index, _)| index + 1).collect::<Vec<_>>(),
        "price": whole(kind[4]) * random.i64(85..=120) / 50_000 * 500,
        "weekend_percent": if category == Category::Lodging { 120 } else { 100 },
        "guests": whole(kind[8]),
        "capacity": if category == Category::Lodging { random.u32(12..=30) } else { random.u32(30..=120) },
        "start": seated.then_some(kind[7]),
        "seats": seated.then(|| seats.collect::<Vec<_>>()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::concepts;

    #[test]
    fn every_region_has_every_concept() {
        let products = generate(&SeedSize {
            regions: Vec::new(),
            scale: 1,
            days: 1,
        });
        assert_eq!(products.len(), 900);
        for region in products.chunks(150) {
            let found = region.iter().flat_map(|product| {
                let text = ["name", "tags", "description"]
                    .map(|field| product[field].to_string())
                    .join("\n");
                concepts::recognise(
                    product["category"].as_str().unwrap().parse().unwrap(),
                    &text,
                )
            });
            let found: std::collections::HashSet<_> = found.collect();
            for concept in concepts::all() {
                assert!(
                    found.contains(concept.name.as_str()),
                    "{} has no {}",
                    region[0]["region"],
                    concept.name
                );
            }
        }
    }
}
