//! What an operator can do about a source.

use secrecy::ExposeSecret;
use waypost_shared::text::counted;

use super::{
    Mirrors,
    comparison::{Request, Urgency},
    ledger::Ledger,
    source::{log_reader, unknown},
};
use crate::{
    catalog::writer,
    feeds,
    platform::{
        Code, Error, Result,
        postgres::{Db, Tx},
        settings::Settings,
    },
};

impl Mirrors {
    /// Asks for a comparison, and returns the number that it will have.
    pub async fn compare(
        &self,
        tx: &mut Tx,
        name: &str,
        actor: &str,
        allows_removals: bool,
    ) -> Result<u64> {
        let names = self.names().await?;
        if !names.iter().any(|known| known == name) {
            return Err(unknown(name, &names));
        }
        let ledger = Ledger::new(&self.db, name);
        ledger.enrol().await?;

        let mut request = Request::new(format!("{actor} asked for it"), Urgency::Now);
        if allows_removals {
            let last = ledger.lock(tx).await?.report;
            request.allowed = last.and_then(|it| it.withheld).ok_or_else(|| {
                let why = "the last comparison did not stop short of anything";
                Error::invalid("--allow-removals", why)
            })?;
        }
        ledger.request(tx, request).await
    }
}

/// Makes a source's products ordinary ones, and forgets the source. `url` is of the PostgreSQL
/// that has its slot, if the settings no longer say. Returns what was done, as sentences.
pub async fn release(
    db: &Db,
    settings: &Settings,
    name: &str,
    url: Option<&str>,
) -> Result<String> {
    let mut tx = writer::begin_alone(db).await?;
    let is_followed: Option<bool> = db
        .value(
            "DELETE FROM @catalog_source WHERE source = $1
             RETURNING coalesce(lease_until > now(), false)",
        )
        .bind(name)
        .fetch_optional(&mut *tx)
        .await?;
    match is_followed {
        Some(false) => {}
        Some(true) => {
            let why =
                format!("a worker follows {name}; first take it out of the workers' settings");
            return Err(Error::new(Code::LockHeld, why));
        }
        None => {
            let names = db.value("SELECT source FROM @catalog_source ORDER BY source");
            let names: Vec<String> = names.fetch_all(&mut *tx).await?;
            return Err(unknown(name, &names));
        }
    }

    let mut products = 0;
    for statement in [
        "DELETE FROM @catalog_change",
        "DELETE FROM @catalog_parked",
        "UPDATE @sku SET source = NULL",
        "UPDATE @product SET source = NULL",
    ] {
        let query = db.query(&format!("{statement} WHERE source = $1"));
        products = query.bind(name).execute(&mut *tx).await?.rows_affected();
    }
    let products = counted(products, "product");
    let mut done =
        format!("Released {products} of source {name}, which files and SQL may now edit.");

    // This comes before the commit, so that the command can be repeated if it fails.
    let source = settings.catalog.sources.get(name);
    let configured = source.and_then(|source| source.database_url.as_ref());
    let url = url.or(configured.map(|url| url.expose_secret()));
    if let Some(url) = url.filter(|url| !feeds::is_mysql(url))
        && let Some(slot) = feeds::drop_slot("--url", url, &log_reader(name, settings)).await?
    {
        done += &format!(" Dropped the slot {slot}.");
    }
    tx.commit().await?;
    Ok(done)
}
