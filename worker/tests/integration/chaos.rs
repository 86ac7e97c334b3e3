//! A short run of what `scripts/chaos` does at length.

use std::time::Duration;

use rig::{
    chaos::{Chaos, Fault, Run, STORED_WORK, Server, Weather},
    needs, until,
};

const FAULTS: [Fault; 4] = [
    Fault::Kill,
    Fault::FlushRedis,
    Fault::Crash(Server::Postgres),
    Fault::Network(Weather::LostReplies, Server::Redis),
];

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn no_promise_breaks_under_faults_and_each_check_notices_a_missing_guard() {
    needs::kafka();
    let mut chaos = Chaos::new(1).await;
    // A debug build at the full load would take both cores from the other tests.
    chaos.leisure = 3;
    let shop = &chaos.shop;

    let trouble = async |run: &Run| {
        for fault in FAULTS {
            run.inject(fault).await;
        }
        // The load goes on until it has done its rarer kinds of work too.
        for (_, rows) in STORED_WORK {
            let what = format!("there is a {rows}");
            until(&what, async || shop.count(rows).await > 0).await;
        }
    };
    let verdict = chaos.run(trouble).await;
    assert!(verdict.violations.is_empty(), "{verdict:?}");
    for (kind, count) in verdict.work {
        assert!(count > 0, "the run had no {kind}");
    }

    chaos.time_to_recover = Duration::from_secs(8);
    chaos.time_to_show = Duration::from_secs(2);
    let control = async |run: &Run| run.remove_guards().await;
    let violations = chaos.run(control).await.violations.join("\n");
    for noticed in [
        "did not work: checkout on worker 0, search on worker 0, plans on worker 0",
        "indexing",
        "holds on worker 0 failed for 2s, and status showed nothing",
        "product 999 is \"unlogged at 소극장\" at its source",
        "product probe is \"round 1\", and indexed as",
    ] {
        assert!(violations.contains(noticed), "{noticed}: {violations}");
    }
}
