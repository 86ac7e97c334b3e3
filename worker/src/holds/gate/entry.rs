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
    /// Names and values, in the order that `journal` in the prelude adds them.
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
        let hold = self.fields.last().map_or("", String::as_str);
        serde_json::from_str::<Named>(hold).map_or_else(|_| self.id.clone(), |hold| hold.id)
    }

    pub fn decode(&self) -> Result<JournalEntry> {
        let [_, event, _, at, _, note, _, hold] = &self.fields[..] else {
            let id = &self.id;
            return Err(Error::fault(format!(
                "journal entry {id} is not a change to a hold"
            )));
        };
        Ok(JournalEntry {
            happening: event
                .parse()
                .map_err(|error| Error::fault_in(format!("journal event {event:?}"), error))?,
            at: instant(serde_json::from_str(at)?),
            note: note.clone(),
            hold: serde_json::from_str(hold)?,
        })
    }
}
