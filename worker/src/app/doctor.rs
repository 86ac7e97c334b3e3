//! `waypost-worker doctor`: a line for each thing that this worker depends on, and how to mend it.

use std::process::ExitCode;

use futures_util::future::join_all;
use waypost_shared::status::Role;

use super::wiring::Worker;
use crate::{
    catalog::sale,
    indexing::parts_topic,
    outbox::Aggregate,
    platform::{
        Code, Dependency, Error, Platform, Result,
        checkup::{Check, Finding},
        schema,
        settings::Settings,
    },
};

const UNREACHABLE: &str =
    "Check that it is running, and the address, password and certificate authority in the setting.";

pub async fn examine(settings: Settings) -> Result<ExitCode> {
    let worker = Worker::new(settings)?;
    let servers = worker
        .dependencies()
        .map(|dependency| check_server(&worker, dependency));
    let others = worker.jobs.sources.all().filter(|source| !source.is_own());
    let sources = others.map(|source| source.checks());
    let mirrors = worker.jobs.mirrors.all().iter().map(|it| it.checks());
    // All are asked at once, so that several dead servers cost one timeout.
    let (servers, sources, mirrors, models) = tokio::join!(
        join_all(servers),
        join_all(sources),
        join_all(mirrors),
        check_models(&worker)
    );

    let mut status = ExitCode::SUCCESS;
    for check in servers
        .into_iter()
        .chain(sources)
        .chain(mirrors)
        .flatten()
        .chain(models?)
    {
        println!("{check}");
        if check.finding.is_err() {
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

/// Whether the server answers, and if it does, whether it is fit for use.
async fn check_server(worker: &Worker, dependency: Dependency) -> Vec<Check> {
    let finding = worker.control.probe(dependency).await;
    let name = dependency.to_string();
    if let Err(error) = &finding {
        let advice = match error.code() {
            Code::RedisFull | Code::DiskFull | Code::ReadOnly => "Until then it takes no writes.",
            Code::BadSetting => "Mend that setting.",
            _ => UNREACHABLE,
        };
        return vec![Check::new(name, finding, advice)];
    }

    // Only the probes of Redis and Kafka give warnings.
    let advice = match dependency {
        Dependency::Redis => "Set maxmemory-policy to noeviction.",
        _ => "Set kafka_brokers to a real cluster.",
    };
    let mut checks = vec![Check::new(name, finding, advice)];
    match dependency {
        Dependency::Postgres => checks.extend(check_postgres(&worker.platform).await),
        Dependency::Redis => checks.push(Check::new(
            "redis permissions",
            scripts(&worker.platform).await,
            "Give the worker's user every command but @admin, \
                     on the keys and channels NAMESPACE:*.",
        )),
        Dependency::Kafka => checks.push(Check::new(
            "kafka topics",
            topics(worker).await,
            "Create them, or set kafka.create_topics.",
        )),
        Dependency::Search => checks.extend(check_search(worker).await),
    }
    checks
}

/// Each model that this worker's roles use is called once.
async fn check_models(worker: &Worker) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    if worker.needs(Dependency::Search) {
        checks.extend(worker.models.check().await);
    }
    if worker.has(Role::Planning) {
        checks.extend(worker.jobs.planning.model_checks().await?);
    }
    Ok(checks)
}

async fn check_postgres(platform: &Platform) -> Vec<Check> {
    let schema = schema::check(&platform.db, &platform.settings).await;
    let is_migrated = schema.is_ok();
    let mut checks = vec![
        Check::new(
            "postgres permissions",
            privileges(platform).await,
            "Connect as the schema's owner, \
                     or grant SELECT, INSERT, UPDATE and DELETE on its tables.",
        ),
        Check::new(
            "postgres schema",
            schema.map(|()| None),
            "Migrate with the newest release, and then start its workers.",
        ),
        Check::new(
            "postgres durability",
            durability(platform).await,
            "Turn it on, or a crash can lose an order that was confirmed.",
        ),
    ];
    if is_migrated {
        checks.push(Check::new(
            "shared seats",
            sale::seats_kept_apart(&platform.db, platform.settings.today()).await,
            "If they are prices of the same seats, give them one section. \
             If they are different seats, give each its own.",
        ));
    }
    checks
}

async fn check_search(worker: &Worker) -> Vec<Check> {
    let layout = worker.engine.new_layout(&worker.platform.settings).await;
    let mut checks = vec![Check::new(
        "search vectors",
        layout.map(|layout| layout.warning()),
        "Let this user read the engine's plugins, install k-NN if it is missing, \
                 and reindex.",
    )];
    if let Some(store) = &worker.store {
        checks.push(Check::new(
            "search snapshots",
            worker.jobs.indexing.snapshot_warning().await,
            "Register a repository, and name it in indexing.snapshot_repository.",
        ));
        checks.push(Check::new(
            "search parts",
            store.probe().await.map(|()| None),
            "Make state_dir writable, or check the bucket and keys under indexing.s3.",
        ));
    }
    checks
}

async fn privileges(platform: &Platform) -> Finding {
    let db = &platform.db;
    let denied: Option<String> = db
        .value(
            "SELECT relname::text
             FROM pg_class
             JOIN pg_namespace ON pg_namespace.oid = relnamespace
             CROSS JOIN unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS action
             WHERE nspname = $1
               AND relkind = 'r'
               AND relname <> 'schema_compatibility'
               AND NOT has_table_privilege(pg_class.oid, action)
             LIMIT 1",
        )
        .bind(platform.settings.namespace.to_string())
        .fetch_optional(&db.pool)
        .await?;
    match denied {
        Some(table) => Err(Error::fault(format!(
            "this role may not read and write table {table}"
        ))),
        None => Ok(None),
    }
}

async fn durability(platform: &Platform) -> Finding {
    let db = &platform.db;
    let warning = db
        .value(
            "SELECT name || ' is off'
             FROM pg_settings
             WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'",
        )
        .fetch_optional(&db.pool)
        .await?;
    Ok(warning)
}

/// One script shows that the user may run scripts, write keys and publish.
async fn scripts(platform: &Platform) -> Finding {
    let script = redis::Script::new(
        "redis.call('SET', KEYS[1], 1, 'PX', 1000)
         return redis.call('PUBLISH', KEYS[1], 1)",
    );
    let mut link = platform.redis.link().await?;
    let () = script
        .key(platform.redis.key("doctor"))
        .invoke_async(&mut link)
        .await?;
    Ok(None)
}

/// A missing topic matters only if the worker may not create it.
async fn topics(worker: &Worker) -> Finding {
    let settings = &worker.platform.settings;
    let Some(kafka) = worker
        .kafka
        .as_ref()
        .filter(|_| !settings.kafka.create_topics)
    else {
        return Ok(None);
    };
    let namespace = &settings.namespace;
    let mut needed = vec![
        Aggregate::Product.topic(namespace),
        Aggregate::Hold.topic(namespace),
    ];
    if worker.has(Role::Indexing) {
        needed.push(parts_topic(namespace));
    }

    let mut missing = Vec::new();
    for topic in needed {
        if !kafka.has_topic(&topic).await? {
            missing.push(topic);
        }
    }
    if missing.is_empty() {
        return Ok(None);
    }
    Err(Error::fault(format!("missing: {}", missing.join(", "))))
}
