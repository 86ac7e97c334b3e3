//! Moving from one release to the next.

mod first_release;
mod rolling;
mod schema;

use std::path::PathBuf;

use rig::{DATE, Shop};
use serde_json::json;

/// The folder of another release's programs, which `scripts/prove` has built.
fn other_release() -> PathBuf {
    std::env::var_os("OTHER_RELEASE")
        .expect("scripts/prove sets OTHER_RELEASE")
        .into()
}

/// The product `musical`, with seats S-1 to S-20000 as `seats`, and as many places as `standing`.
async fn add_musical(shop: &Shop) {
    let seats = Vec::from_iter((1..=20_000).map(|number| format!("S-{number}")));
    let musical = json!({
        "id": "musical",
        "category": "performance",
        "name": "달빛 뮤지컬",
        "region": "부산",
        "skus": [
            {"id": "seats", "date": DATE, "price": 1000, "seats": seats},
            {"id": "standing", "date": DATE, "price": 500, "capacity": 20_000},
        ],
    });
    shop.import(&[musical]).await.exits(0);
}

/// Does what a later release's `migrate` would: it runs `sql`, and says whose workers may go on.
async fn migrate_as_a_later_release(
    shop: &Shop,
    sql: &str,
    oldest_worker: &str,
) -> sqlx::Result<()> {
    shop.try_sql(&format!(
        "SET LOCAL lock_timeout = '100ms';
         {sql};
         INSERT INTO schema_compatibility SELECT max(version) + 1, {oldest_worker} FROM _sqlx_migrations;
         INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
         SELECT max(version) + 1, 'later', true, '', 0 FROM _sqlx_migrations"
    ))
    .await
}
