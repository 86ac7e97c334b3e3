//! What every API request passes first: its token, the cap on concurrent requests, a deadline, and a
//! count of how it ended.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    extract::{MatchedPath, Request, State},
    http::Method,
    middleware::Next,
    response::{IntoResponse, Response},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Callers, record::traceparent};
use crate::platform::{
    Code, Error, Origin, Result,
    settings::Settings,
    work::{Job, Tallies},
};

/// How many searches a plan counts as, against a token's rate.
const SEARCHES_TO_A_PLAN: u32 = 10;
const DEADLINE: Duration = Duration::from_secs(30);

/// A caller who hangs up after waiting this long was failed, though no error had come yet.
const TOO_SLOW: Duration = Duration::from_secs(3);

/// What [`admit`] checks a request against.
pub struct Guard {
    callers: Callers,
    /// Each has its own cap, since neither searches that wait on a dead engine nor the crowd at an
    /// opening must crowd out payments.
    hold_slots: Semaphore,
    payment_slots: Semaphore,
    discovery_slots: Semaphore,
    /// What a plan may spend waiting for hosted models, on top of the usual deadline.
    model_time: Duration,
    tallies: Tallies,
}

/// What a request asks for, as far as its limits depend on that.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Errand {
    /// Holds, and whatever else needs no search engine.
    Hold,
    Payment,
    Search,
    Plan,
}

impl Errand {
    fn of(path: &str) -> Self {
        match path {
            "/v1/search" | "/v1/suggest" => Self::Search,
            "/v1/plans" => Self::Plan,
            _ if path.ends_with("/revise") => Self::Plan,
            _ if path.ends_with("/confirm") || path.starts_with("/v1/orders/") => Self::Payment,
            _ => Self::Hold,
        }
    }

    fn job(self) -> Job {
        match self {
            Self::Hold => Job::Holds,
            Self::Payment => Job::Payments,
            Self::Search => Job::Search,
            Self::Plan => Job::Plans,
        }
    }
}

/// A request under way. It is dropped unanswered if its caller hangs up.
struct Pending<'a> {
    tallies: &'a Tallies,
    errand: Errand,
    is_read: bool,
    unanswered_since: Option<Instant>,
}

impl Pending<'_> {
    fn answered(mut self, response: &Response) {
        self.unanswered_since = None;
        let error = response.extensions().get::<Error>();
        // Seat maps are read far more often than seats are held, and would hide failing holds.
        let is_glance = self.is_read && matches!(self.errand, Errand::Hold | Errand::Payment);
        if error.is_some() || !is_glance {
            self.tallies.count(&self.errand.job(), error);
        }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        // A plan may rightly take long.
        if let Some(since) = self.unanswered_since
            && since.elapsed() > TOO_SLOW
            && self.errand != Errand::Plan
        {
            let message = format!(
                "callers hang up after {} s with no answer",
                since.elapsed().as_secs()
            );
            self.tallies
                .count(&self.errand.job(), Some(&Error::outage(message)));
        }
    }
}

impl Guard {
    pub fn new(settings: &Settings, callers: &Callers, tallies: &Tallies) -> Self {
        Self {
            callers: callers.clone(),
            hold_slots: Semaphore::new(settings.http.max_concurrent),
            payment_slots: Semaphore::new(settings.http.max_concurrent),
            discovery_slots: Semaphore::new(settings.http.max_concurrent),
            model_time: Duration::from_secs(settings.planning.model_secs),
            tallies: tallies.clone(),
        }
    }

    /// A request that finds no free slot is refused at once, and does not queue.
    fn take_slot(&self, errand: Errand) -> Result<SemaphorePermit<'_>> {
        let slots = match errand {
            Errand::Hold => &self.hold_slots,
            Errand::Payment => &self.payment_slots,
            Errand::Search | Errand::Plan => &self.discovery_slots,
        };
        slots
            .try_acquire()
            .map_err(|_| Error::new(Code::Overloaded, "too many requests are in progress"))
    }

    fn deadline(&self, errand: Errand) -> Duration {
        match errand {
            Errand::Hold | Errand::Payment | Errand::Search => DEADLINE,
            Errand::Plan => DEADLINE + self.model_time,
        }
    }
}

/// The middleware around every route but the probes.
pub async fn admit(
    State(guard): State<Arc<Guard>>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Result<Response> {
    // The token comes first, so that a stranger never occupies a slot.
    let caller = guard.callers.identify(request.headers())?;
    tracing::Span::current().record("caller", caller.name.as_deref());
    caller.check_scope(request.method(), route.as_str())?;
    let errand = Errand::of(request.uri().path());
    match errand {
        Errand::Search => caller.spend(1, Instant::now())?,
        Errand::Plan => caller.spend(SEARCHES_TO_A_PLAN, Instant::now())?,
        Errand::Hold | Errand::Payment => {}
    }
    let origin = Origin {
        caller: caller.name.clone(),
        traceparent: traceparent(request.headers()),
    };

    let pending = Pending {
        tallies: &guard.tallies,
        errand,
        is_read: request.method() == Method::GET,
        unanswered_since: Some(Instant::now()),
    };
    let response = origin
        .around(serve(&guard, errand, request, next))
        .await
        .into_response();
    pending.answered(&response);
    Ok(response)
}

async fn serve(guard: &Guard, errand: Errand, request: Request, next: Next) -> Result<Response> {
    let _slot = guard.take_slot(errand)?;
    let handling = tokio::time::timeout(guard.deadline(errand), next.run(request));
    handling.await.map_err(|_elapsed| {
        Error::outage("the request took too long, and its outcome is unknown; send it again")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn guard_with_one_slot_each() -> Guard {
        Guard {
            callers: Callers::new(&Settings::default()).unwrap(),
            hold_slots: Semaphore::new(1),
            payment_slots: Semaphore::new(1),
            discovery_slots: Semaphore::new(1),
            model_time: Duration::ZERO,
            tallies: Tallies::default(),
        }
    }

    #[test]
    fn a_waiting_search_crowds_out_plans_but_not_holds() {
        let guard = guard_with_one_slot_each();
        let _waiting = guard.take_slot(Errand::of("/v1/search")).unwrap();
        assert!(guard.take_slot(Errand::of("/v1/plans")).is_err());
        assert!(guard.take_slot(Errand::of("/v1/plans/7/hold")).is_ok());
        assert!(guard.take_slot(Errand::of("/v1/holds")).is_ok());
    }

    #[test]
    fn a_crowd_of_buyers_does_not_crowd_out_payments() {
        let guard = guard_with_one_slot_each();
        let _waiting = guard.take_slot(Errand::of("/v1/holds")).unwrap();
        assert!(guard.take_slot(Errand::of("/v1/holds/7/confirm")).is_ok());
    }
}
