//! Sorts the errors of PostgreSQL, Redis and Kafka into the passing and the lasting.
//!
//! An error is lasting if it is about what was sent or stored, so that the same call will fail the
//! same way. A lost grant or a full disk is passing: it takes a person to mend, but it says nothing
//! against the item, which must then be tried again.

use redis::RedisError;
use sqlx::postgres::{PgDatabaseError, PgSeverity};

use super::{Code, Dependency, Error};

/// The classes of SQLSTATE that blame the statement or its data: a feature, a cardinality, a value,
/// a constraint, a name or a program limit.
const LASTING_CLASSES: [&str; 7] = ["0A", "21", "22", "23", "42", "44", "54"];

/// The states of PostgreSQL's that Waypost tells apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
pub enum SqlState {
    #[strum(serialize = "3F000")]
    UndefinedSchema,
    #[strum(serialize = "42P01")]
    UndefinedTable,
    #[strum(serialize = "42703")]
    UndefinedColumn,
    /// In a text value, or escaped in JSON.
    #[strum(serialize = "22021", serialize = "22P05")]
    NulCharacter,
    #[strum(serialize = "42501", serialize = "28000", serialize = "28P01")]
    NotGranted,
    #[strum(serialize = "25006")]
    ReadOnly,
    /// As of a published table that has no replica identity.
    #[strum(serialize = "55000")]
    NotPrepared,
    #[strum(serialize = "55P03")]
    LockNotAvailable,
    #[strum(serialize = "53100")]
    DiskFull,
    /// By a shutdown, a crash or an administrator.
    #[strum(serialize = "57P01", serialize = "57P02", serialize = "57P05")]
    ConnectionEnded,
}

impl SqlState {
    pub fn of(error: &sqlx::Error) -> Option<Self> {
        let refusal = error.as_database_error()?;
        let state = refusal.code()?.parse().ok()?;
        // A database that accepts no connections answers with this code too.
        let is_fatal = || refusal.downcast_ref::<PgDatabaseError>().severity() == PgSeverity::Fatal;
        Some(if state == Self::NotPrepared && is_fatal() {
            Self::ConnectionEnded
        } else {
            state
        })
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let cause = match &error {
            sqlx::Error::Database(refusal) => refusal.message().to_owned(),
            sqlx::Error::Io(cause) => cause.to_string(),
            sqlx::Error::PoolTimedOut => "all of this worker's connections are busy".into(),
            other => other.to_string(),
        };
        let said = |code| Self::new(code, format!("PostgreSQL (WAYPOST_DATABASE_URL): {cause}"));
        let ours = match SqlState::of(&error) {
            Some(SqlState::UndefinedSchema | SqlState::UndefinedTable) => {
                Self::new(Code::NotMigrated, format!("PostgreSQL: {cause}"))
            }
            Some(SqlState::NulCharacter) => {
                Self::invalid("text", "it holds a NUL character, which cannot be stored")
            }
            Some(SqlState::NotGranted) => said(Code::NotGranted),
            Some(SqlState::ReadOnly) => said(Code::ReadOnly),
            Some(SqlState::DiskFull) => said(Code::DiskFull),
            _ if is_lasting(&error) => said(Code::Fault),
            _ => said(Code::Unavailable),
        };
        ours.at(Dependency::Postgres).caused_by(error)
    }
}

fn is_lasting(error: &sqlx::Error) -> bool {
    use sqlx::Error::*;
    match error {
        Database(refusal) => {
            let state = refusal.code().unwrap_or_default();
            LASTING_CLASSES.iter().any(|class| state.starts_with(class))
        }
        ColumnDecode { .. } | Decode(_) | Encode(_) => true,
        ColumnIndexOutOfBounds { .. } | ColumnNotFound(_) | RowNotFound => true,
        _ => false,
    }
}

impl From<RedisError> for Error {
    fn from(error: RedisError) -> Self {
        let code = redis_code(&error);
        let message = match code {
            Code::RedisFull => format!("Redis (WAYPOST_REDIS_URL) is full: {error}"),
            _ => format!("Redis (WAYPOST_REDIS_URL): {error}"),
        };
        Self::new(code, message)
            .at(Dependency::Redis)
            .caused_by(error)
    }
}

fn redis_code(error: &RedisError) -> Code {
    let detail = error.detail().unwrap_or_default();
    match error.code() {
        Some("OOM") => Code::RedisFull,
        Some("MISCONF") => Code::DiskFull,
        Some("READONLY") => Code::ReadOnly,
        Some("NOPERM" | "NOAUTH" | "WRONGPASS") => Code::NotGranted,
        Some("WRONGTYPE") => Code::Fault,
        // What goes wrong inside a script has no code of its own.
        Some("ERR") if detail.contains("ACL") || detail.contains("The user executing") => {
            Code::NotGranted
        }
        Some("ERR") if detail.contains("user_script") => Code::Fault,
        None if error.kind() == redis::ErrorKind::UnexpectedReturnType => Code::Fault,
        _ => Code::Unavailable,
    }
}

impl From<rdkafka::error::KafkaError> for Error {
    fn from(error: rdkafka::error::KafkaError) -> Self {
        Self::outage(format!("Kafka (WAYPOST_KAFKA_BROKERS): {error}"))
            .at(Dependency::Kafka)
            .caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_redis(reply: &str) -> Error {
        let value = redis::parse_redis_value(format!("-{reply}\r\n").as_bytes()).unwrap();
        value.extract_error().unwrap_err().into()
    }

    #[test]
    fn a_script_that_is_wrong_is_lasting_and_one_that_was_stopped_is_not() {
        let place = "script: 1a2b, on @user_script:7.";
        let is_passing = |reply| from_redis(&format!("{reply} {place}")).is_passing();
        assert!(!is_passing(
            "ERR user_script:7: attempt to index a nil value"
        ));
        assert!(!is_passing("WRONGTYPE Operation against a key"));
        assert!(is_passing("OOM command not allowed"));
        assert!(is_passing("ERR ACL failure in script: no permissions"));
        assert!(from_redis("LOADING Redis is loading").is_passing());
        assert!(from_redis("ERR max number of clients reached").is_passing());
    }

    #[test]
    fn a_row_that_cannot_be_read_is_lasting() {
        let error = Error::from(sqlx::Error::Decode("out of range".into()));
        assert!(!error.is_passing());
        assert_eq!(error.server(), Some(Dependency::Postgres));
    }
}
