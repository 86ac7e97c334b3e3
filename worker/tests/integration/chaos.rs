//! A short run of what `scripts/chaos` does at length.

use rig::{
    chaos::{Chaos, Fault},
    needs, until,
};

const FAULTS: [Fault; 6] = [
    Fault::Kill,
    Fault::FlushRedis,
    Fault::Restart("postgres"),
    Fault::Freeze,
    Fault::Restart("redis"),
    Fault::Kill,
];

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn no_promise_breaks_under_faults_and_the_check_notices_a_missing_guard() {
    needs::kafka();
    let chaos = Chaos::new(1).await;
    let shop = &chaos.shop;

    let trouble = async {
        for fault in FAULTS {
            chaos.inject(fault).await;
        }
        // The load goes on until it has done its rarer kinds of work too.
        for rows in [
            "plan_run",
            "payment WHERE refund_reason IS NOT NULL",
            "rebuild WHERE phase = 'done'",
        ] {
            let what = format!("there is a {rows}");
            until(&what, async || shop.count(rows).await > 0).await;
        }
    };
    let verdict = chaos.run(trouble).await;
    assert!(verdict.violations.is_empty(), "{verdict:?}");
    for (kind, count) in verdict.work {
        assert!(count > 0, "the run had no {kind}");
    }

    // The control: a change that nothing announces must be found missing from the index.
    chaos.remove_guard().await;
    let rename = "UPDATE product SET name = 'unannounced' WHERE id = 'contested'";
    shop.sql(rename).await;
    let violations = chaos.run(async {}).await.violations.join("\n");
    assert!(violations.contains("unannounced"), "{violations}");
}
