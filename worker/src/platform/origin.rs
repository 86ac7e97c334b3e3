//! Which API request a piece of work is done for, so that its records and events can say so.

use serde::{Deserialize, Serialize};

tokio::task_local! {
    static CURRENT: Origin;
}

/// It is empty for the work of a job or a console. Absent values are left out, as Lua needs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The name of the request's token, if that has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<String>,
    /// The request's header of W3C Trace Context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<String>,
}

impl Origin {
    /// That of the calling task. Work that is handed to another task must take it along.
    pub fn current() -> Self {
        CURRENT.try_get().unwrap_or_default()
    }

    /// Makes this the [`Self::current`] one while `work` runs.
    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
