//! Builds the parts of a worker from its settings.

use waypost_shared::status::Role;

use crate::{
    catalog::mirror::Mirrors,
    control::{Control, Jobs},
    holds::Holds,
    http,
    indexing::{Indexing, PartStore},
    models::Models,
    outbox::Sources,
    planning::Planning,
    platform::{
        Dependency, Platform, Result,
        kafka::Kafka,
        settings::{Settings, required},
        task::Board,
    },
    search::{Engine, Search},
};

pub struct Worker {
    pub platform: Platform,
    pub board: Board,
    pub callers: http::Callers,
    pub engine: Engine,
    pub models: Models,
    /// Only for the roles that need it.
    pub kafka: Option<Kafka>,
    /// Only for the indexing role.
    pub store: Option<PartStore>,
    pub jobs: Jobs,
    pub control: Control,
}

impl Worker {
    /// Checks the settings that this worker's roles need. Nothing connects yet.
    pub fn new(settings: Settings) -> Result<Self> {
        let platform = Platform::new(settings)?;
        let settings = &platform.settings;
        required("redis_url", &settings.redis_url, "redis://host:6379")?;
        if needs(settings, Dependency::Search) {
            required("search_url", &settings.search_url, "http://host:9200")?;
        }
        http::check_address(settings)?;
        let callers = http::Callers::new(settings)?;

        let engine = Engine::new(settings)?;
        let models = Models::new(settings)?;
        let kafka = needs(settings, Dependency::Kafka)
            .then(|| Kafka::new(settings))
            .transpose()?;
        let store = settings
            .has(Role::Indexing)
            .then(|| PartStore::new(settings))
            .transpose()?;

        let holds = Holds::new(&platform);
        let search = Search::new(&platform, &engine, &models);
        let jobs = Jobs {
            sources: Sources::new(&platform)?,
            mirrors: Mirrors::new(&platform)?,
            indexing: Indexing::new(&platform, &engine, &models),
            planning: Planning::new(&platform, &search, &holds)?,
            holds,
            search,
        };
        let board = Board::default();
        let control = Control::new(&platform, &board, &jobs, &engine, kafka.as_ref());
        Ok(Self {
            platform,
            board,
            callers,
            engine,
            models,
            kafka,
            store,
            jobs,
            control,
        })
    }

    pub fn has(&self, role: Role) -> bool {
        self.platform.settings.has(role)
    }

    pub fn needs(&self, dependency: Dependency) -> bool {
        needs(&self.platform.settings, dependency)
    }

    /// The servers that this worker's roles use.
    pub fn dependencies(&self) -> impl Iterator<Item = Dependency> {
        Dependency::ALL
            .iter()
            .copied()
            .filter(|dependency| self.needs(*dependency))
    }
}

fn needs(settings: &Settings, dependency: Dependency) -> bool {
    let users: &[Role] = match dependency {
        Dependency::Postgres | Dependency::Redis => return true,
        Dependency::Kafka => &[Role::Relay, Role::Indexing],
        Dependency::Search => &[Role::Indexing, Role::Search, Role::Planning],
    };
    users.iter().any(|role| settings.has(*role))
}
