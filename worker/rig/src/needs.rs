//! What only some tests need, and a machine may lack.
//!
//! Such a test is marked `#[cfg_attr(feature = "no-…", ignore = "…")]` and begins with one of these
//! checks. `scripts/test` turns the feature on for what it could not get, and the test is reported
//! as ignored. With the feature off the check fails, so no test passes without having run.

use std::{path::PathBuf, process::Command};

use crate::{Debezium, public_data, root};

/// A real broker, where the worker would fall back on its embedded one.
#[track_caller]
pub fn kafka() {
    let is_real = std::env::var("WAYPOST_KAFKA_BROKERS").as_deref() != Ok("embedded");
    insist(is_real, "a real Kafka", "no-kafka");
}

/// OpenSearch's k-NN plugin, where the worker would score vectors by script.
#[track_caller]
pub fn knn() {
    let is_installed = !root().join(".stack/knn.refused").exists();
    insist(is_installed, "the k-NN plugin", "no-knn");
}

/// Elasticsearch, installed for the test to start.
#[track_caller]
pub fn elasticsearch() {
    let is_installed = root().join(".stack/elasticsearch").exists();
    insist(is_installed, "Elasticsearch", "no-elasticsearch");
}

/// Debezium and Kafka Connect, installed for the test to start.
#[track_caller]
pub fn debezium() {
    insist(Debezium::is_installed(), "Debezium", "no-debezium");
}

/// PgBouncer, on the `PATH`.
#[track_caller]
pub fn pgbouncer() {
    let version = Command::new("pgbouncer").arg("--version").output();
    let runs = version.is_ok_and(|output| output.status.success());
    insist(runs, "PgBouncer", "no-pgbouncer");
}

/// The folder of public tourism data, which is not part of the project.
#[track_caller]
pub fn tourism_data() -> PathBuf {
    let folder = public_data();
    let what = "the public tourism data in the folder that PUBLIC_DATA names";
    insist(folder.is_some(), what, "no-public-data");
    folder.unwrap()
}

#[track_caller]
fn insist(is_there: bool, what: &str, feature: &str) {
    assert!(
        is_there,
        "this test needs {what}, which is missing; run scripts/test, \
         or skip the test with `--features waypost-worker/{feature}`"
    );
}
