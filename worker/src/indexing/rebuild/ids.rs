//! The names of runs and of their parts.

use std::fmt;

/// A run's number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(transparent)]
pub struct RebuildId(pub i64);

impl fmt::Display for RebuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One part of one run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PartId {
    pub run: RebuildId,
    pub number: i32,
}

impl PartId {
    /// The key of the Kafka message that announces the part.
    pub fn key(self) -> String {
        format!("{}/{}", self.run, self.number)
    }

    /// `None` for a message that is not an announcement.
    pub fn from_key(key: &str) -> Option<Self> {
        let (run, number) = key.split_once('/')?;
        Some(Self {
            run: RebuildId(run.parse().ok()?),
            number: number.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_names_its_part_and_a_strangers_key_names_none() {
        let part = PartId {
            run: RebuildId(7),
            number: 12,
        };
        assert_eq!(part.key(), "7/12");
        assert_eq!(PartId::from_key("7/12"), Some(part));
        assert_eq!(PartId::from_key("7"), None);
        assert_eq!(PartId::from_key("7/x"), None);
    }
}
