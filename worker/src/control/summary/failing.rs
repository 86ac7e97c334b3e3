//! The problems that come from work not getting done. It is pure.

use waypost_shared::{
    ids::JobName,
    status::{Problem, Refunds, Summary, WORK_WINDOW_SECS, Work},
    topic::Topic,
};

use super::problems::is_down;

/// Refunds are a problem from this many, if they are also one in [`REFUNDS_ONE_IN`] of the latest
/// payments.
pub const FEWEST_REFUNDS: u64 = 5;
const REFUNDS_ONE_IN: u64 = 5;

pub fn of_work(work: &Work, summary: &Summary) -> Option<Problem> {
    let setback = work.setback.as_ref()?;
    // With no try to tell of, it would only repeat the outage.
    if work.failed == 0 && is_down(setback.server.as_deref(), summary) {
        return None;
    }

    let headline = match (JobName::from(work.job.as_str()).source(), &*work.job) {
        (Some(source), _) => format!("Outbox {source} is not being relayed"),
        (None, "holds") => "Holds are failing".into(),
        (None, "payments") => "Payments are failing".into(),
        (None, "search") => "Search is failing".into(),
        (None, "plans") => "Plans are failing".into(),
        (None, "indexing") => "Indexing is failing".into(),
        (None, other) => format!("{other} is failing"),
    };
    let about = match JobName::from(work.job.as_str()) {
        JobName::Relay(_) => Topic::Queues,
        JobName::Other(_) => Topic::Workers,
    };
    let place = if setback.workers.len() < summary.workers.len() {
        format!(" on {}", setback.workers.join(", "))
    } else {
        String::new()
    };
    let tries = work.done + work.failed;
    let share = match work.failed {
        0 => "a check shows that the next try would fail".into(),
        failed => format!(
            "{}% of tries failed, {failed} of {tries} in {WORK_WINDOW_SECS} s",
            percent(failed, tries)
        ),
    };
    Some(Problem {
        about: Some(about),
        critical: true,
        what: format!("{headline}{place} ({share}): {}", setback.error),
        since: Some(setback.since),
        advice: setback.advice.clone(),
    })
}

pub fn are_many_refunds(count: u64, payments: u64) -> bool {
    count >= FEWEST_REFUNDS && count * REFUNDS_ONE_IN >= payments
}

pub fn refund_advice(reason: &str) -> &'static str {
    match reason {
        "wrong_amount" => "Check that the storefront charges the hold's total.",
        "sold_out" | "released" => {
            "Payments arrive after their holds end. Check the gateway's delay."
        }
        "duplicate" => "Check that the storefront starts one payment for each hold and order.",
        _ => "Check the hold ids that callbacks carry, and whether Redis has lost data.",
    }
}

pub fn of_refunds(refunds: &Refunds) -> Option<Problem> {
    let count = refunds.count();
    let payments = refunds.payments;
    if !are_many_refunds(count, payments) {
        return None;
    }
    let (reason, _) = refunds.by_reason.iter().max_by_key(|(_, count)| **count)?;
    Some(Problem {
        about: Some(Topic::Refunds),
        critical: false,
        what: format!(
            "{}% of the latest payments need a refund ({count} of {payments}), most for {reason}",
            percent(count, payments)
        ),
        since: None,
        advice: refund_advice(reason).into(),
    })
}

/// Rounded up, so that a failure never reads as 0%.
fn percent(part: u64, whole: u64) -> u64 {
    (part * 100).div_ceil(whole.max(1))
}

#[cfg(test)]
mod tests {
    use waypost_shared::status::{Setback, Worker};

    use super::*;

    #[test]
    fn a_failing_job_is_named_with_its_share_its_workers_and_the_servers_words() {
        let work = Work {
            job: "payments".into(),
            done: 20,
            failed: 10,
            setback: Some(Setback {
                error: "permission denied".into(),
                workers: vec!["a".into()],
                ..Setback::default()
            }),
        };
        let summary = Summary {
            workers: vec![Worker::default(); 3],
            ..Summary::default()
        };
        assert_eq!(
            of_work(&work, &summary).unwrap().what,
            "Payments are failing on a (34% of tries failed, 10 of 30 in 15 s): permission denied"
        );
    }

    #[test]
    fn refunds_are_a_problem_once_they_are_both_several_and_common() {
        let is_problem = |count, payments| {
            let by_reason = [("sold_out".into(), count)].into();
            of_refunds(&Refunds {
                payments,
                by_reason,
            })
            .is_some()
        };
        assert!(!is_problem(4, 4));
        assert!(!is_problem(19, 100));
        assert!(is_problem(20, 100));
    }
}
