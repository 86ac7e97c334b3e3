//! How a subcommand ends. Scripts rely on the statuses, and on the codes that `--json` prints.

use std::{fmt::Display, path::Path, process::ExitCode};

use waypost_shared::command::Blame;

use crate::link::LinkError;

/// The exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    Failed = 1,
    /// The command is wrong as written. Clap exits with the same number.
    Usage = 2,
    /// The command was understood, and the answer is no.
    Refused = 3,
    /// It may or may not have been carried out.
    Unknown = 4,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// An ending with an error to show.
#[derive(Debug)]
pub struct Stop {
    pub status: Status,
    /// Stable, for programs. It is text, since a worker's codes pass through unchanged.
    pub code: String,
    pub message: String,
}

impl Stop {
    pub fn new(status: Status, code: &str, message: impl Into<String>) -> Self {
        Self {
            status,
            code: code.into(),
            message: message.into(),
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Status::Usage, "usage", message)
    }

    pub fn bad_setting(message: impl Into<String>) -> Self {
        Self::new(Status::Failed, "bad_setting", message)
    }

    pub fn bad_file(path: &Path, why: impl Display) -> Self {
        let message = format!("{}: {why}", path.display());
        Self::new(Status::Failed, "bad_file", message)
    }

    pub fn timed_out(message: impl Into<String>) -> Self {
        Self::new(Status::Unknown, "timed_out", message)
    }
}

impl From<LinkError> for Stop {
    fn from(error: LinkError) -> Self {
        let message = error.to_string();
        match error {
            LinkError::Unreachable(_) => Self::new(Status::Failed, "redis_unreachable", message),
            LinkError::NotLoggedIn(_) => Self::new(Status::Failed, "redis_unauthorized", message),
            LinkError::Full(_) => Self::new(Status::Failed, "redis_full", message),
            LinkError::NoWorker(_) | LinkError::UnknownNamespace(_) => {
                Self::new(Status::Failed, "no_worker", message)
            }
            LinkError::TimedOut(_) => Self::timed_out(message),
            LinkError::Failed(failure) => {
                let status = match failure.blame() {
                    Blame::Refused => Status::Refused,
                    Blame::BadRequest => Status::Usage,
                    Blame::UnknownThing | Blame::Service => Status::Failed,
                };
                Self::new(status, &failure.code, message)
            }
        }
    }
}

/// For a worker's reply. JSON that comes from a file needs [`Stop::bad_file`] instead.
impl From<serde_json::Error> for Stop {
    fn from(error: serde_json::Error) -> Self {
        LinkError::unreadable(error).into()
    }
}
