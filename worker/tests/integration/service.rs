//! The worker as a process: settings, supervision, signals and systemd.

use std::{
    path::Path,
    sync::{Arc, Mutex},
};

use futures_util::future::join_all;
use rig::{Output, Shop, root, succeed, until};
use serde_json::Value;
use tokio::net::{TcpSocket, UnixDatagram};
use waypost_worker::platform::settings::Settings;

/// Stands in for systemd's end of `NOTIFY_SOCKET`.
#[derive(Clone, Default)]
struct Systemd {
    heard: Arc<Mutex<String>>,
}

impl Systemd {
    fn listen(path: &Path) -> Self {
        let socket = UnixDatagram::bind(path).unwrap();
        let systemd = Self::default();
        tokio::spawn(systemd.clone().record(socket));
        systemd
    }

    async fn record(self, socket: UnixDatagram) {
        let mut buffer = [0; 512];
        while let Ok(length) = socket.recv(&mut buffer).await {
            let message = String::from_utf8_lossy(&buffer[..length]);
            self.heard.lock().unwrap().push_str(&message);
        }
    }

    async fn hears(&self, words: &str) {
        let has_heard = async || self.heard.lock().unwrap().contains(words);
        until(&format!("systemd has heard {words}"), has_heard).await;
    }
}

#[tokio::test]
async fn sigterm_stops_it_cleanly_and_commands_then_say_that_no_worker_runs() {
    let shop = Shop::new().await;
    let status = shop.cli(&["status"]).await;
    status.exits(1).says("no worker is running");

    let socket = shop.folder.path().join("notify");
    let systemd = Systemd::listen(&socket);
    let env = [("NOTIFY_SOCKET", socket.to_str().unwrap())];
    let mut worker = shop.worker_with("http,holds,relay,indexing", &env).await;
    let plan = shop.cli(&["plan", "부산"]).await;
    plan.exits(1).says("no worker has the planning role");
    shop.caught_up().await;

    worker.signal("TERM");
    assert_eq!(worker.exit_code().await, Some(0));
    assert!(!worker.log().contains("still busy"), "{}", worker.log());
    let search = shop.cli(&["search", "국밥"]).await;
    search.exits(1).says("no worker is running");
    for words in ["READY=1", "WATCHDOG=1", "STOPPING=1"] {
        systemd.hears(words).await;
    }
}

#[tokio::test]
async fn a_task_that_cannot_be_kept_alive_ends_the_worker_with_failure() {
    let shop = Shop::new().await;
    let mut worker = shop.spawn("holds", &[("PANIC_AT", "hold-sweeper")]);
    assert_eq!(worker.exit_code().await, Some(1));
    worker.logs("task hold-sweeper cannot be kept alive").await;
}

/// Runs `waypost-worker` with the words of a line. It must fail without printing the password.
async fn refusal(shop: &Shop, line: &str) -> Output {
    let args: Vec<_> = line.split(' ').collect();
    let output = shop.admin(&args).await.exits(1);
    assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
    output
}

#[tokio::test]
async fn a_bad_setting_is_named_without_its_password() {
    let mut shop = Shop::new().await;
    for (line, named) in [
        (
            "seed --database-url mysql://u:hunter2@h/d",
            "starts with postgres://",
        ),
        ("run --redis-url hunter2", "WAYPOST_REDIS_URL"),
        ("run --search-url ftp://u:hunter2@h", "WAYPOST_SEARCH_URL"),
        ("run --kafka-brokers nowhere", "WAYPOST_KAFKA_BROKERS"),
        ("migrate --namespace Shop-1", "is not a namespace"),
        (
            "check --set planning.composer.provider=anthropic",
            "providers.anthropic_api_key",
        ),
        ("run --roles relay,boat", "\"boat\" is not one of"),
        ("run --set holds.ttl_secs=soon", "holds.ttl_secs"),
        (
            "run --set indexing.rebuild_cron=nightly",
            "indexing.rebuild_cron",
        ),
    ] {
        refusal(&shop, line).await.says(named);
    }

    for (contents, named) in [
        ("[holds]\nttl = 5", "holds.ttl"),
        ("\napi_token = \"hunter2", "line 2"),
    ] {
        let line = format!("run --config {}", shop.file("bad.toml", contents));
        refusal(&shop, &line).await.says(named);
    }

    shop.set("databse_url", "x");
    refusal(&shop, "migrate").await.says("WAYPOST_DATABSE_URL");
}

#[tokio::test]
async fn a_dead_server_is_named_without_its_password() {
    let shop = Shop::new().await;
    // It is bound and never listens, so connections to it are refused.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = closed.local_addr().unwrap();

    // Each waits a while for its server, so they run side by side.
    let postgres = format!("migrate --database-url postgres://u:hunter2@{dead}/d");
    let redis = format!("doctor --redis-url redis://:hunter2@{dead}");
    let search = format!("doctor --search-url http://u:hunter2@{dead}");
    let kafka = format!("doctor --kafka-brokers {dead}");
    let assert_names = async |line: &str, named: &str| {
        refusal(&shop, line).await.says(named);
    };
    tokio::join!(
        assert_names(&postgres, "WAYPOST_DATABASE_URL"),
        assert_names(&redis, "WAYPOST_REDIS_URL"),
        assert_names(&search, "Connection refused"),
        assert_names(&kafka, "WAYPOST_KAFKA_BROKERS"),
    );

    let url = format!("redis://{dead}");
    let status = shop.cli(&["status", "--redis-url", &url]).await;
    status.exits(1).says("WAYPOST_REDIS_URL");
}

#[tokio::test]
async fn the_doctor_names_what_the_worker_may_not_create_itself() {
    let shop = Shop::new().await;
    shop.admin(&["doctor"]).await.exits(0);

    let line = "doctor --set kafka.create_topics=false --set indexing.snapshot_repository=none";
    refusal(&shop, line)
        .await
        .says(".outbox.event.hold")
        .says("Create them")
        .says("has no repository");
}

#[tokio::test]
async fn a_schema_that_is_missing_or_too_new_is_refused_with_advice() {
    let shop = Shop::new().await;
    let missing = refusal(&shop, "run --namespace never_migrated").await;
    missing.says("run `waypost-worker migrate`");

    shop.sql(
        "INSERT INTO _sqlx_migrations
             (version, description, installed_on, success, checksum, execution_time)
         VALUES (9999, '', now(), true, '', 0)",
    )
    .await;
    refusal(&shop, "run").await.says("upgrade waypost-worker");
}

#[tokio::test]
async fn a_token_comes_from_a_credential_file_and_json_logs_leave_it_out() {
    let shop = Shop::with(&[("log_format", "json")]).await;
    let folder = shop.folder.path().join("credentials");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("api_token"), "hunter2-hunter2-hunter2\n").unwrap();

    // Settings that would open the API to the network pass the check only with a token.
    let mut check = shop.command("waypost-worker");
    check.args(["check", "--set", "http_listen=0.0.0.0:0"]);
    assert!(!check.output().unwrap().status.success());
    succeed(check.env("CREDENTIALS_DIRECTORY", &folder));

    let env = [("CREDENTIALS_DIRECTORY", folder.to_str().unwrap())];
    let mut worker = shop.spawn("holds", &env);
    until("it answers", async || {
        shop.cli(&["check-holds"]).await.code == 0
    })
    .await;
    worker.logs("check holds").await;
    let log = worker.log();
    assert!(!log.contains("hunter2"));

    // The command's line in the log has the id of its row in the audit.
    let line = log.lines().rfind(|line| line.contains("check holds"));
    let line: Value = serde_json::from_str(line.unwrap()).unwrap();
    let id = "SELECT id FROM audit WHERE action = 'check holds' ORDER BY at DESC LIMIT 1";
    assert_eq!(line["span"]["id"], shop.value(id).await);
}

/// A row of 9 days and one of 11 in each kind of history. An id begins with its time, as a
/// version 7 UUID does.
const ADD_OLD_HISTORY: &str = "
    CREATE TABLE old AS
    SELECT at, (lpad(to_hex(millis), 12, '0') || repeat('0', 20))::uuid AS id
    FROM (VALUES (now() - interval '9 days'), (now() - interval '11 days')) AS days (at),
         LATERAL (SELECT (extract(epoch FROM at) * 1000)::bigint AS millis) AS clock;

    INSERT INTO audit (id, at, actor, action)
    SELECT id, at, 'test', 'test' FROM old;

    INSERT INTO plan_run (id, at, actor, text, reply, trace)
    SELECT id, at, 'test', '', '{}', '{}' FROM old;

    INSERT INTO hold (id, token, holder, state, revision, items, total, created_at, expires_at)
    SELECT id, '', 'test', 'expired', 2, '[]', 0, at, at FROM old";

#[tokio::test]
async fn history_goes_after_its_retention_and_no_sooner() {
    let shop = Shop::with(&[
        ("retention.audit_days", "10"),
        ("retention.plans_days", "10"),
        ("retention.holds_days", "10"),
    ])
    .await;
    shop.sql(ADD_OLD_HISTORY).await;
    let _worker = shop.worker("holds,planning").await;

    for table in ["audit", "plan_run", "hold"] {
        let kept = format!("{table} JOIN old USING (id)");
        shop.until_count(&kept, 1).await;
        let younger = format!("{kept} WHERE old.at > now() - interval '10 days'");
        assert_eq!(shop.count(&younger).await, 1, "{table}");
    }
}

#[tokio::test]
async fn several_processes_can_migrate_at_once() {
    let shop = Shop::new().await;
    let drop_schema = format!("DROP SCHEMA {} CASCADE", shop.name);
    shop.sql(&drop_schema).await;

    for output in join_all((0..4).map(|_| shop.admin(&["migrate"]))).await {
        output.exits(0);
    }
}

#[test]
fn the_sample_settings_are_the_defaults_and_leave_none_out() {
    let sample = std::fs::read_to_string(root().join("worker/waypost.toml")).unwrap();
    let parsed: Settings = toml::from_str(&sample).unwrap();
    let defaults = format!("{:#?}", Settings::default());
    assert_eq!(format!("{parsed:#?}"), defaults);

    // The debug form has a line `name: value` for each setting and each section.
    for line in defaults.lines() {
        let Some((name, _)) = line.trim().split_once(": ") else {
            continue;
        };
        let forms = [format!("{name} ="), format!("{name}]"), format!("{name}.")];
        let is_there = forms.iter().any(|form| sample.contains(form));
        assert!(is_there, "{name} is not in the sample");
    }
}
