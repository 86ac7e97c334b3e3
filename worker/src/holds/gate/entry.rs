//! An entry of the journal, as Redis has it and as it is meant.

use serde::Deserialize;
use sqlx::FromRow;
use waypost_shared::Instant;

use crate::{
    holds::record::{Happening, Record},
    platform::{Error, Result, redis::instant},
};

/// An entry that has not been read yet, so that one which cannot be read stops no other.
#[derive(Clone, FromRow)]
pub struct RawEntry {
    /// Its id in the stream.
    pub id: String,
    /// Names and values, as `journal` in claims.lua adds them. A later release may add more.
    pub fields: Vec<String>,
}

/// One change to a hold, on its way to PostgreSQL.
pub struct JournalEntry {
    pub happening: Happening,
    pub at: Instant,
    pub note: String,
    /// The hold after the change.
    pub hold: Record,
}

impl RawEntry {
    /// The id of its hold, or its own if it names none.
    pub fn hold_id(&self) -> String {
        #[derive(Deserialize)]
        struct Named {
            id: String,
        }
        let hold = self.field("hold").unwrap_or_default();
        serde_json::from_str::<Named>(hold).map_or_else(|_| self.id.clone(), |hold| hold.id)
    }

    fn field(&self, name: &str) -> Result<&str> {
        let (pairs, _) = self.fields.as_chunks();
        let found = pairs.iter().find(|[own, _]| own == name);
        let lacking = || {
            Error::fault(format!(
                "journal entry {} is not a change to a hold",
                self.id
            ))
        };
        found.map(|[_, value]| value.as_str()).ok_or_else(lacking)
    }

    pub fn decode(&self) -> Result<JournalEntry> {
        let event = self.field("event")?;
        Ok(JournalEntry {
            happening: event
                .parse()
                .map_err(|error| Error::fault_in(format!("journal event {event:?}"), error))?,
            at: instant(serde_json::from_str(self.field("at")?)?),
            note: self.field("note")?.into(),
            hold: serde_json::from_str(self.field("hold")?)?,
        })
    }
}
