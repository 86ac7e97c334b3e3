//! A short run of what `scripts/chaos` does at length.

use rig::{
    chaos::{Chaos, Fault},
    needs, until,
};

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn no_promise_breaks_under_faults_and_the_check_notices_a_missing_guard() {
    needs::kafka();
    let chaos = Chaos::new(1).await;
    let faults = async {
        for fault in [
            Fault::Kill,
            Fault::FlushRedis,
            Fault::Restart("postgres"),
            Fault::Freeze,
            Fault::Restart("redis"),
            Fault::Kill,
        ] {
            chaos.inject(fault).await;
        }
        until("a plan, a refund and a rebuild have been made", async || {
            chaos.shop.count("plan_run, payment, rebuild WHERE refund_reason IS NOT NULL AND phase = 'done'").await > 0
        })
        .await;
    };
    let verdict = chaos.run(faults).await;
    assert!(
        verdict.violations.is_empty() && verdict.work.iter().all(|(_, count)| *count > 0),
        "{verdict:?}"
    );

    chaos.remove_guard().await;
    chaos
        .shop
        .sql("UPDATE product SET name = 'unannounced' WHERE id = 'contested'")
        .await;
    assert!(
        chaos
            .run(async {})
            .await
            .violations
            .iter()
            .any(|violation| violation.contains("unannounced"))
    );
}
