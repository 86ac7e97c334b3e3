//! What an operator can do about a feed without a worker.

use secrecy::ExposeSecret;

use super::Bookmark;
use crate::{
    feeds::{self, Position, Start},
    outbox::{Source, spec},
    platform::{Error, Result, lease::Tenure, settings::Settings},
};

/// Has a feed go on from another place in its log. A relay that is running follows at once.
pub async fn set_position(
    settings: &Settings,
    name: &str,
    start: Start,
    owes_existing_rows: bool,
) -> Result<Position> {
    let source = Source::configured(name, settings)?;
    let Some(log) = &source.log else {
        let why = format!("{name} is read from its table, and has no position");
        return Err(Error::invalid("--source", why));
    };
    let position = log.mark(start).await?;

    source.enrol().await?;
    let mut fenced = Tenure::usurp(source.fence_row()).await?;
    let (seq,) = source
        .rows("SELECT seq FROM {relay} WHERE {ours}")
        .fetch_one(fenced.connection())
        .await?;
    // These are of a copy that was never finished.
    source
        .query("DELETE FROM {outbox} WHERE {ours} AND seq > $1")
        .bind(seq)
        .execute(fenced.connection())
        .await?;
    let bookmark = Bookmark {
        position,
        seq,
        seq_at_headway: seq,
        owes_existing_rows,
    };
    bookmark.store(&source, &mut fenced).await?;
    fenced.commit().await?;
    Ok(bookmark.position)
}

/// Drops the slot of a source, which need not be in the settings any more. Returns the slot's name
/// if it was there.
pub async fn drop_slot(
    settings: &Settings,
    name: &str,
    url: Option<&str>,
) -> Result<Option<String>> {
    let source = settings.outbox.sources.get(name);
    let configured = source.and_then(|source| source.database_url.as_ref());
    let (setting, url) = match (url, configured, &settings.database_url) {
        (Some(url), ..) => ("--url".into(), url),
        (None, Some(url), _) => (
            format!("outbox.sources.{name}.database_url"),
            url.expose_secret(),
        ),
        (None, None, Some(own)) => ("database_url".into(), own.expose_secret()),
        (None, None, None) => {
            return Err(Error::invalid("--url", "say which database has the slot"));
        }
    };
    if feeds::is_mysql(url) {
        return Err(Error::invalid(
            "--source",
            "MySQL keeps nothing for a reader, so there is no slot",
        ));
    }
    feeds::drop_slot(&setting, url, &spec::reader(name, settings)).await
}
