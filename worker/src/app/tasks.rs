//! Builds the jobs, and says which tasks each role runs.

use std::sync::Arc;

use waypost_shared::status::Role;

use super::supervisor::Supervisor;
use crate::{
    control::{Control, Dependency, Monitor},
    holds::Holds,
    indexing::{Indexing, PartStore, Watch},
    models::{ModelSpec, Models},
    outbox::{Relay, Sources},
    planning::Planning,
    platform::{
        Platform, Result,
        kafka::Kafka,
        settings::{Settings, required},
        task::Board,
    },
    search::{Engine, Search},
};

/// Spawns a task that repeats one step. The names in brackets are cloned into it; `pulse` names its pulse.
macro_rules! repeat {
    ($supervisor:expr, $name:expr, [$($shared:ident),*], |$pulse:ident| $step:expr $(, with $state:ident = $start:expr $(, then $end:expr)?)?) => {{
        $(let $shared = $shared.clone();)*
        $supervisor.spawn($name, move |mut $pulse| {
            $(let $shared = $shared.clone();)*
            async move {
                $(let mut $state = $start;)?
                let mut going = $pulse.ready().await;
                while going {
                    let result = $step.await;
                    going = $pulse.next(result).await;
                }
                $($($end.await;)?)?
            }
        });
    }};
}

pub struct Jobs {
    pub control: Control,
    pub models: Models,
    pub engine: Engine,
    pub kafka: Option<Kafka>,
    pub store: Option<PartStore>,
}

impl Jobs {
    /// Checks the settings that this worker's roles need. Nothing connects yet.
    pub fn new(settings: Settings) -> Result<Self> {
        let platform = Platform::new(settings)?;
        let settings = &platform.settings;
        required("redis_url", &settings.redis_url, "redis://host:6379")?;
        if needs(settings, Dependency::Search) {
            required("search_url", &settings.search_url, "http://host:9200")?;
        }
        crate::http::check_address(settings)?;
        let (engine, models, holds) = (
            Engine::new(settings)?,
            Models::new(settings)?,
            Holds::new(&platform),
        );
        let kafka = needs(settings, Dependency::Kafka)
            .then(|| Kafka::new(settings))
            .transpose()?;
        let store = settings
            .has(Role::Indexing)
            .then(|| PartStore::new(settings))
            .transpose()?;
        let search = Search::new(&platform, &engine, &models);
        let control = Control {
            board: Board::default(),
            monitor: Arc::new(Monitor::new(&engine, kafka.as_ref())),
            sources: Sources::new(&platform)?,
            indexing: Indexing::new(&platform, &engine, &models),
            planning: Planning::new(&platform, &search, &holds)?,
            holds,
            search,
            platform,
        };
        Ok(Self {
            control,
            models,
            engine,
            kafka,
            store,
        })
    }

    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        Dependency::ALL
            .iter()
            .copied()
            .filter(|dependency| needs(&self.control.platform.settings, *dependency))
    }

    /// What must work while the namespace's database is down: status, and the relays of other databases.
    pub fn spawn_independent(&self, supervisor: &mut Supervisor) {
        let Self {
            control, models, ..
        } = self;
        repeat!(supervisor, "heartbeat", [control], |pulse| control
            .heartbeat());
        let serving = control.clone();
        supervisor.spawn("commands", move |pulse| {
            let control = serving.clone();
            async move { control.serve(pulse).await }
        });
        for dependency in self.dependencies() {
            repeat!(
                supervisor,
                &format!("watch:{dependency}"),
                [control],
                |pulse| control.watch(dependency)
            );
        }
        for source in control.sources.all() {
            repeat!(
                supervisor,
                &format!("watch:{}", source.job()),
                [control, source],
                |pulse| control.measure(&source)
            );
        }
        self.spawn_relays(supervisor, false);
        if needs(&control.platform.settings, Dependency::Search) {
            // Asking starts the load, so the first search does not have to.
            let _ = ModelSpec::configured(&control.platform.settings).map(|spec| models.get(&spec));
            repeat!(supervisor, "model", [models], |pulse| models
                .load_wanted(&pulse));
        }
    }

    /// What may start only once the schema is known to be this release's.
    pub fn spawn_dependent(&self, supervisor: &mut Supervisor) {
        let Control {
            platform,
            holds,
            indexing,
            planning,
            ..
        } = &self.control;
        self.spawn_relays(supervisor, true);
        let audited = platform.clone();
        supervisor.keep("forget:audit", move || {
            crate::platform::audit::Pruner::new(&audited)
        });
        if platform.settings.has(Role::Holds) {
            let own = holds.clone();
            supervisor.keep("hold-journal", move || own.journal_task());
            let own = holds.clone();
            supervisor.keep("hold-sweeper", move || own.sweeper_task());
            let own = holds.clone();
            supervisor.keep("hold-stock", move || own.stock_task());
            let own = holds.clone();
            supervisor.keep("hold-check", move || own.check_task());
            let own = holds.clone();
            supervisor.keep("forget:holds", move || own.pruning_task());
        }
        if platform.settings.has(Role::Planning) {
            let warming = planning.clone();
            tokio::task::spawn_blocking(move || warming.warm_up());
            let own = planning.clone();
            supervisor.keep("forget:plans", move || own.pruning_task());
        }
        if let (Some(kafka), Some(store)) = (&self.kafka, &self.store) {
            repeat!(supervisor, "indexer", [indexing, kafka], |pulse| indexing.index_changes(&mut inbox),
                with inbox = indexing.changes_inbox(&kafka), then inbox.close());
            repeat!(supervisor, "loader", [indexing, kafka, store], |pulse| indexing.load_parts(&mut inbox, &store, &pulse),
                with inbox = indexing.parts_inbox(&kafka), then inbox.close());
            repeat!(supervisor, "vectors", [indexing], |pulse| indexing
                .fill_vectors());
            repeat!(supervisor, "rebuild", [indexing, kafka, store], |pulse| {
                indexing.rebuild_when_asked(&store, &kafka, &pulse)
            });
            repeat!(supervisor, "index-audit", [indexing], |pulse| indexing.audit_when_due(&mut watch, &pulse), with watch = Watch::default());
            repeat!(supervisor, "housekeeping", [indexing, store], |pulse| {
                indexing.keep_house(&store)
            });
        }
    }

    fn spawn_relays(&self, supervisor: &mut Supervisor, own: bool) {
        let Some(kafka) = self
            .kafka
            .as_ref()
            .filter(|_| self.control.platform.settings.has(Role::Relay))
        else {
            return;
        };
        for source in self
            .control
            .sources
            .all()
            .filter(|source| source.is_own() == own)
        {
            let (platform, source, kafka) =
                (self.control.platform.clone(), source.clone(), kafka.clone());
            supervisor.keep(&source.job().to_string(), move || {
                Relay::new(&platform, &source, &kafka)
            });
        }
    }
}

fn needs(settings: &Settings, dependency: Dependency) -> bool {
    match dependency {
        Dependency::Postgres | Dependency::Redis => true,
        Dependency::Kafka => settings.has(Role::Relay) || settings.has(Role::Indexing),
        Dependency::Search => [Role::Indexing, Role::Search, Role::Planning]
            .iter()
            .any(|role| settings.has(*role)),
    }
}
