//! `waypost-worker doctor`: one line for each thing that this worker's roles depend on, and how to mend it.

use std::process::ExitCode;

use futures_util::future::join_all;
use waypost_shared::{status::Role, text::harmless};

use super::tasks::Jobs;
use crate::{
    control::Dependency,
    outbox,
    platform::{Error, Platform, Result, schema, settings::Settings},
};

/// `Ok(Some(…))` is a warning.
type Finding = Result<Option<String>>;

/// A name, what was found, and what to do unless all is well.
type Line = (String, Finding, &'static str);

pub async fn examine(settings: Settings) -> Result<ExitCode> {
    let jobs = &Jobs::new(settings)?;
    let others = jobs.control.sources.all().filter(|source| !source.is_own());
    let advice =
        "Check its database_url, and run what `waypost-worker outbox-sql --grant ROLE` prints.";
    let sources = others.map(async |source| {
        (
            source.job().to_string(),
            source.measure().await.map(|_| None),
            advice,
        )
    });
    let (dependencies, sources) = tokio::join!(
        join_all(
            jobs.dependencies()
                .map(|dependency| lines(jobs, dependency))
        ),
        join_all(sources)
    );

    let mut code = ExitCode::SUCCESS;
    for (name, finding, advice) in dependencies.into_iter().flatten().chain(sources) {
        match finding {
            Ok(None) => println!("ok       {name}"),
            Ok(Some(warning)) => {
                println!("warning  {name}: {}\n         {advice}", harmless(&warning))
            }
            Err(error) => {
                code = ExitCode::FAILURE;
                println!(
                    "FAILED   {name}: {}\n         {advice}",
                    harmless(&error.to_string())
                );
            }
        }
    }
    Ok(code)
}

async fn lines(jobs: &Jobs, dependency: Dependency) -> Vec<Line> {
    let (control, platform) = (&jobs.control, &jobs.control.platform);
    let reached = if dependency == Dependency::Postgres {
        platform.db.probe().await.map(|()| None)
    } else {
        control.probe(dependency).await
    };
    let advice = match (&reached, dependency) {
        (Err(_), _) => {
            "Check that it is running, and the address, password and certificate authority in the setting."
        }
        (_, Dependency::Redis) => "Set maxmemory-policy to noeviction.",
        _ => "Set kafka_brokers to a real cluster.",
    };
    let is_up = reached.is_ok();
    let mut lines = vec![(dependency.to_string(), reached, advice)];
    let mut add =
        |name: &str, finding, advice| lines.push((format!("{dependency} {name}"), finding, advice));
    match dependency {
        _ if !is_up => {}
        Dependency::Postgres => {
            add(
                "permissions",
                privileges(platform).await,
                "Connect as the schema's owner, or grant SELECT, INSERT, UPDATE and DELETE on its tables.",
            );
            add(
                "schema",
                schema::check(&platform.db, &platform.settings)
                    .await
                    .map(|()| None),
                "Stop the old workers, migrate, then start the new ones.",
            );
            add(
                "durability",
                durability(platform).await,
                "Turn it on, or a crash can lose an order that was confirmed.",
            );
        }
        Dependency::Redis => add(
            "permissions",
            scripts(platform).await,
            "Give the worker's user every command but @admin, on the keys and channels NAMESPACE:*.",
        ),
        Dependency::Kafka => add(
            "topics",
            topics(jobs).await,
            "Create them, or set kafka.create_topics.",
        ),
        Dependency::Search => {
            add(
                "vectors",
                jobs.engine
                    .new_layout(&platform.settings)
                    .await
                    .map(|layout| layout.warning()),
                "Let this user read the engine's plugins, install k-NN if it is missing, and reindex.",
            );
            if let Some(store) = &jobs.store {
                add(
                    "snapshots",
                    control.indexing.snapshot_warning().await,
                    "Register a repository, and name it in indexing.snapshot_repository.",
                );
                add(
                    "parts",
                    store.probe().await.map(|()| None),
                    "Make state_dir writable, or check the bucket and keys under indexing.s3.",
                );
            }
        }
    }
    lines
}

async fn privileges(Platform { db, settings, .. }: &Platform) -> Finding {
    let denied = db.value::<String>(
        "SELECT relname::text FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS action
         WHERE nspname = $1 AND relkind = 'r' AND NOT has_table_privilege(pg_class.oid, action) LIMIT 1",
    );
    let denied = denied
        .bind(settings.namespace.to_string())
        .fetch_optional(&db.pool)
        .await?;
    denied.map_or(Ok(None), |table| {
        Err(Error::fault(format!(
            "this role may not read and write table {table}"
        )))
    })
}

async fn durability(Platform { db, .. }: &Platform) -> Finding {
    let off = db.value(
        "SELECT name || ' is off' FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'",
    );
    Ok(off.fetch_optional(&db.pool).await?)
}

async fn scripts(Platform { redis, .. }: &Platform) -> Finding {
    let script = redis::Script::new(
        "redis.call('SET', KEYS[1], 1, 'PX', 1000); return redis.call('PUBLISH', KEYS[1], 1)",
    );
    script
        .key(redis.key("doctor"))
        .invoke_async::<()>(&mut redis.link().await?)
        .await?;
    Ok(None)
}

async fn topics(jobs: &Jobs) -> Finding {
    let settings = &jobs.control.platform.settings;
    let Some(kafka) = jobs
        .kafka
        .as_ref()
        .filter(|_| !settings.kafka.create_topics)
    else {
        return Ok(None);
    };
    let (mut missing, parts) = (
        Vec::new(),
        settings
            .has(Role::Indexing)
            .then(|| jobs.control.indexing.parts_topic()),
    );
    for topic in [outbox::Aggregate::Product, outbox::Aggregate::Hold]
        .map(|kind| kind.topic(&settings.namespace))
        .into_iter()
        .chain(parts)
    {
        if !kafka.has_topic(&topic).await? {
            missing.push(topic);
        }
    }
    if missing.is_empty() {
        Ok(None)
    } else {
        Err(Error::fault(format!("missing: {}", missing.join(", "))))
    }
}
