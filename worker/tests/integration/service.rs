//! The worker as a process: settings, supervision, signals and systemd.

use futures_util::future::join_all;

use rig::{Shop, root, until};

#[tokio::test]
async fn sigterm_stops_it_cleanly_and_commands_then_say_that_no_worker_runs() {
    let shop = Shop::new().await;
    shop.cli(&["status"])
        .await
        .exits(1)
        .says("no worker is running");
    let socket = shop.folder.path().join("notify");
    let systemd = tokio::net::UnixDatagram::bind(&socket).unwrap();
    let said = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let heard = said.clone();
    tokio::spawn(async move {
        let mut buffer = [0; 512];
        while let Ok(length) = systemd.recv(&mut buffer).await {
            heard
                .lock()
                .unwrap()
                .push_str(&String::from_utf8_lossy(&buffer[..length]));
        }
    });
    let mut worker = shop
        .worker_with(
            "http,holds,relay,indexing",
            &[("NOTIFY_SOCKET", socket.to_str().unwrap())],
        )
        .await;
    shop.cli(&["plan", "부산"])
        .await
        .exits(1)
        .says("no worker has the planning role");
    shop.caught_up().await;
    worker.signal("TERM");
    assert_eq!(worker.exit_code().await, Some(0));
    assert!(!worker.log().contains("still busy"), "{}", worker.log());
    shop.cli(&["search", "국밥"])
        .await
        .exits(1)
        .says("no worker is running");
    until("systemd has heard it all", async || {
        ["READY=1", "WATCHDOG=1", "STOPPING=1"]
            .iter()
            .all(|word| said.lock().unwrap().contains(word))
    })
    .await;
}

#[tokio::test]
async fn a_task_that_cannot_be_kept_alive_ends_the_worker_with_failure() {
    let shop = Shop::new().await;
    let mut worker = shop.spawn("holds", &[("PANIC_AT", "hold-sweeper")]);
    assert_eq!(worker.exit_code().await, Some(1));
    assert!(
        worker
            .log()
            .contains("task hold-sweeper cannot be kept alive")
    );
}

#[tokio::test]
async fn a_bad_setting_or_a_dead_server_is_named_without_its_password() {
    let mut shop = Shop::new().await;
    // Bound and never listening, so connections to it are refused.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = closed.local_addr().unwrap();
    let (unknown, unclosed) = (
        shop.file("unknown.toml", "[holds]\nttl = 5"),
        shop.file("unclosed.toml", "\napi_token = \"hunter2"),
    );
    let cases = [
        (
            format!("migrate --database-url postgres://u:hunter2@{dead}/d"),
            "WAYPOST_DATABASE_URL",
        ),
        (
            "seed --database-url mysql://u:hunter2@h/d".into(),
            "starts with postgres://",
        ),
        ("run --redis-url hunter2".into(), "WAYPOST_REDIS_URL"),
        (
            "run --search-url ftp://u:hunter2@h".into(),
            "WAYPOST_SEARCH_URL",
        ),
        (
            "run --kafka-brokers nowhere".into(),
            "WAYPOST_KAFKA_BROKERS",
        ),
        (
            format!("doctor --redis-url redis://:hunter2@{dead}"),
            "WAYPOST_REDIS_URL",
        ),
        (
            format!("doctor --search-url http://u:hunter2@{dead}"),
            "Connection refused",
        ),
        (
            format!("doctor --kafka-brokers {dead}"),
            "WAYPOST_KAFKA_BROKERS",
        ),
        ("migrate --namespace Shop-1".into(), "is not a namespace"),
        (
            "check --set planning.composer.provider=anthropic".into(),
            "providers.anthropic_api_key",
        ),
        ("run --roles relay,boat".into(), "\"boat\" is not one of"),
        ("run --set holds.ttl_secs=soon".into(), "holds.ttl_secs"),
        (
            "run --set indexing.rebuild_cron=nightly".into(),
            "indexing.rebuild_cron",
        ),
        (format!("run --config {unknown}"), "holds.ttl"),
        (format!("run --config {unclosed}"), "line 2"),
        (
            "run --namespace never_migrated".into(),
            "run `waypost-worker migrate`",
        ),
    ];
    let check = async |(line, named): &(String, &str)| {
        let output = shop
            .admin(&line.split(' ').collect::<Vec<_>>())
            .await
            .exits(1)
            .says(named);
        assert!(!format!("{output:?}").contains("hunter2"), "{output:?}");
    };
    join_all(cases.iter().map(check)).await;
    shop.cli(&["status", "--redis-url", &format!("redis://{dead}")])
        .await
        .exits(1)
        .says("WAYPOST_REDIS_URL");
    shop.admin(&["doctor"]).await.exits(0);
    shop.admin(&[
        "doctor",
        "--set",
        "kafka.create_topics=false",
        "--set",
        "indexing.snapshot_repository=none",
    ])
    .await
    .exits(1)
    .says(".outbox.event.hold")
    .says("Create them")
    .says("has no repository");
    shop.sql("INSERT INTO _sqlx_migrations VALUES (9999, '', now(), true, '', 0)")
        .await;
    shop.admin(&["run"])
        .await
        .exits(1)
        .says("upgrade waypost-worker");
    shop.set("databse_url", "x");
    shop.admin(&["migrate"])
        .await
        .exits(1)
        .says("WAYPOST_DATABSE_URL");
}

#[tokio::test]
async fn a_token_comes_from_a_credential_file_and_json_logs_leave_it_out() {
    let shop = Shop::with(&[("log_format", "json")]).await;
    let folder = shop.folder.path().join("credentials");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("api_token"), "hunter2-hunter2-hunter2\n").unwrap();
    let mut command = shop.command("waypost-worker");
    let check = command
        .args(["check", "--set", "http_listen=0.0.0.0:0"])
        .env_remove("WAYPOST_API_TOKEN");
    assert!(!check.output().unwrap().status.success());
    assert!(
        check
            .env("CREDENTIALS_DIRECTORY", &folder)
            .output()
            .unwrap()
            .status
            .success()
    );

    let mut worker = shop.spawn(
        "holds",
        &[("CREDENTIALS_DIRECTORY", folder.to_str().unwrap())],
    );
    until("it answers", async || {
        shop.cli(&["check-holds"]).await.code == 0
    })
    .await;
    worker.logs("check holds").await;
    let (log, id) = (
        worker.log(),
        shop.value("SELECT id FROM audit WHERE action = 'check holds' ORDER BY at DESC LIMIT 1")
            .await,
    );
    let line = log
        .lines()
        .rfind(|line| line.contains("check holds"))
        .unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(line).unwrap()["span"]["id"],
        id
    );
    assert!(!log.contains("hunter2"));
}

#[tokio::test]
async fn history_goes_after_its_retention_and_no_sooner() {
    let shop = Shop::with(&[
        ("retention.audit_days", "10"),
        ("retention.plans_days", "10"),
        ("retention.holds_days", "10"),
    ])
    .await;
    shop.sql(
        "CREATE TABLE old AS SELECT at, (lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || repeat('0', 20))::uuid AS id
         FROM (VALUES (now() - interval '9 days'), (now() - interval '11 days')) AS days(at);
         INSERT INTO audit SELECT id, at, 'test', 'test' FROM old;
         INSERT INTO plan_run SELECT id, at, 'test', '', '{}', '{}' FROM old;
         INSERT INTO hold SELECT id, '', 'test', 'expired', 2, '[]', 0, at, at FROM old",
    )
    .await;
    let _worker = shop.worker("holds,planning").await;
    for table in ["audit", "plan_run", "hold"] {
        shop.until_count(&format!("{table} JOIN old USING (id)"), 1)
            .await;
        assert_eq!(
            shop.count(&format!(
                "{table} JOIN old USING (id) WHERE old.at > now() - interval '10 days'"
            ))
            .await,
            1
        );
    }
}

#[tokio::test]
async fn several_processes_can_migrate_at_once() {
    let shop = Shop::new().await;
    shop.sql(&format!("DROP SCHEMA {} CASCADE", shop.name))
        .await;
    assert!(
        join_all((0..4).map(|_| shop.admin(&["migrate"])))
            .await
            .iter()
            .all(|output| output.code == 0)
    );
}

#[test]
fn the_sample_settings_are_the_defaults_and_leave_none_out() {
    use waypost_worker::platform::settings::Settings;
    let sample = std::fs::read_to_string(root().join("worker/waypost.toml")).unwrap();
    let defaults = format!("{:#?}", Settings::default());
    assert_eq!(
        format!("{:#?}", toml::from_str::<Settings>(&sample).unwrap()),
        defaults
    );
    for name in defaults
        .lines()
        .filter_map(|line| line.trim().split_once(": "))
        .map(|(name, _)| name)
    {
        assert!(
            ["{} =", "{}]", "{}."]
                .iter()
                .any(|form| sample.contains(&form.replace("{}", name))),
            "{name} is not in the sample"
        );
    }
}
