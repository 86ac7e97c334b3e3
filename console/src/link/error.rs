//! Why a command has no answer.

use redis::{ErrorKind, RedisError};
use waypost_shared::{command::Failure, ids::Namespace};

#[derive(Debug, Clone, thiserror::Error)]
pub enum LinkError {
    #[error("Redis (WAYPOST_REDIS_URL) is unreachable: {0}")]
    Unreachable(String),
    #[error("Redis (WAYPOST_REDIS_URL) gives no permission to this user and password: {0}")]
    NotLoggedIn(String),
    #[error("Redis (WAYPOST_REDIS_URL) is full, so it takes no commands or holds: {0}")]
    Full(String),
    /// Nothing in Redis shows that it is in use.
    #[error("{0}")]
    UnknownNamespace(String),
    #[error("{0}")]
    NoWorker(String),
    #[error("no answer within {0} seconds, so the outcome is unknown")]
    TimedOut(u64),
    #[error("{}", .0.message)]
    Failed(Failure),
}

impl LinkError {
    /// For JSON that is not in the form that this release knows.
    pub fn unreadable(error: serde_json::Error) -> Self {
        let message =
            format!("this console cannot read the worker's reply ({error}); upgrade waypost");
        Self::Failed(Failure {
            code: "version_mismatch".into(),
            message,
            refused: false,
        })
    }

    /// `place` names the server.
    pub(super) fn from_redis(error: &RedisError, place: &str, namespace: &Namespace) -> Self {
        let said = format!("{place}: {error}");
        match error.code() {
            Some("NOPERM") => Self::Failed(Failure {
                code: "forbidden".into(),
                message: format!(
                    "this Redis user does not have the permission for that in namespace {namespace}"
                ),
                refused: true,
            }),
            Some("OOM") => Self::Full(said),
            Some("NOAUTH" | "WRONGPASS") => Self::NotLoggedIn(said),
            _ if error.kind() == ErrorKind::AuthenticationFailed => Self::NotLoggedIn(said),
            _ => Self::Unreachable(said),
        }
    }

    /// `others` are the namespaces that were found in use.
    pub(super) fn unknown_namespace(namespace: &Namespace, others: &[String]) -> Self {
        let hint = match others {
            [] => "or start one with `waypost-worker run`".into(),
            _ => format!("since it has these: {}", others.join(", ")),
        };
        Self::UnknownNamespace(format!(
            "no worker is running in namespace {namespace}, and this Redis knows no such \
             namespace; check --namespace (WAYPOST_NAMESPACE), {hint}"
        ))
    }

    /// What the console's top line says while it lasts.
    pub fn headline(&self) -> &'static str {
        match self {
            Self::Unreachable(_) | Self::TimedOut(_) => "REDIS UNREACHABLE",
            Self::NotLoggedIn(_) => "NO PERMISSION",
            Self::Full(_) => "REDIS FULL",
            Self::UnknownNamespace(_) => "UNKNOWN NAMESPACE",
            Self::NoWorker(_) => "NO WORKER",
            Self::Failed(failure) if failure.refused => "NO PERMISSION",
            Self::Failed(_) => "upgrade waypost",
        }
    }
}
