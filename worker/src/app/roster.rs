//! Every task of a worker: its name, the role that runs it, and whether it may be paused.

use std::sync::Arc;

use waypost_shared::{ids::JobName, status::Role};

use super::{supervisor::Recipe, systemd::Notifier, wiring::Worker};
use crate::{
    catalog::mirror::Keeper,
    control::{Control, served_jobs},
    holds::Holds,
    indexing::{Indexing, PartStore},
    models::{self, Models},
    outbox::{Relay, SentPruner, Source},
    planning::Planning,
    platform::{
        Dependency,
        audit::Pruner,
        kafka::Kafka,
        task::{Board, Task},
    },
};

/// A worker's tasks, in the two groups in which they start.
pub struct Roster {
    /// What must work while the namespace's database is down: status, and the relays of other
    /// databases' tables.
    pub independent: Group,
    /// What may start only once the schema is known to be this release's.
    pub dependent: Group,
}

pub struct Group {
    board: Board,
    pub recipes: Vec<Recipe>,
}

/// What the tasks of the indexing role are made from.
#[derive(Clone)]
struct IndexingRole {
    indexing: Indexing,
    kafka: Kafka,
    store: PartStore,
}

impl Roster {
    pub fn of(worker: &Worker) -> Self {
        let mut independent = Group::new(&worker.board);
        independent.add_status(worker);
        if worker.needs(Dependency::Search) {
            independent.add(models::LOADER_TASK, &worker.models, Models::loader_task);
        }

        let mut dependent = Group::new(&worker.board);
        dependent.add("forget:audit", &worker.platform, Pruner::new);
        if worker.has(Role::Holds) {
            dependent.add_holds(&worker.jobs.holds);
            dependent.add("watch:sales", &worker.control, Control::sales_task);
        }
        if worker.has(Role::Planning) {
            dependent.add(
                "forget:plans",
                &worker.jobs.planning,
                Planning::pruning_task,
            );
        }
        dependent.add_indexing(IndexingRole::of(worker).as_ref());
        for source in worker.jobs.mirrors.all() {
            let parts = (worker.platform.clone(), source.clone());
            let parts = worker.has(Role::Indexing).then_some(&parts);
            dependent.add_pausable(&source.job(), parts, |(platform, source)| {
                Keeper::new(platform, source)
            });
        }

        if let Some(kafka) = &worker.kafka
            && worker.has(Role::Relay)
        {
            for source in worker.jobs.sources.all() {
                let group = if source.is_own() || source.is_feed() {
                    &mut dependent
                } else {
                    &mut independent
                };
                group.add_relay(worker, source, kafka);
            }
        }
        Self {
            independent,
            dependent,
        }
    }
}

impl IndexingRole {
    /// `None` in a worker that lacks the role.
    fn of(worker: &Worker) -> Option<Self> {
        Some(Self {
            indexing: worker.jobs.indexing.clone(),
            kafka: worker.kafka.clone()?,
            store: worker.store.clone()?,
        })
    }
}

impl Group {
    fn new(board: &Board) -> Self {
        Self {
            board: board.clone(),
            recipes: Vec::new(),
        }
    }

    fn add_status(&mut self, worker: &Worker) {
        let control = &worker.control;
        self.add("heartbeat", control, Control::heartbeat_task);
        self.add("commands", control, Control::commands_task);
        self.add("systemd", &worker.board, Notifier::new);
        for dependency in worker.dependencies() {
            let name = format!("watch:{dependency}");
            self.add(name.as_str(), control, move |control| {
                control.dependency_task(dependency)
            });
        }
        for job in served_jobs(&worker.platform.settings) {
            let name = format!("watch:job:{job}");
            self.add(name.as_str(), control, move |control| {
                control.rehearsal_task(&job)
            });
        }
        for source in worker.jobs.sources.all() {
            let source = source.clone();
            let name = format!("watch:{}", source.job());
            self.add(name.as_str(), control, move |control| {
                control.source_task(&source)
            });
        }
    }

    /// None of these may be paused, since buyers cannot wait.
    fn add_holds(&mut self, holds: &Holds) {
        self.add("hold-journal", holds, Holds::journal_task);
        self.add("hold-sweeper", holds, Holds::sweeper_task);
        self.add("hold-stock", holds, Holds::stock_task);
        self.add("hold-openings", holds, Holds::opening_task);
        self.add("show-moves", holds, Holds::moves_task);
        self.add("show-cancellations", holds, Holds::cancellations_task);
        self.add("hold-check", holds, Holds::check_task);
        self.add("forget:holds", holds, Holds::pruning_task);
    }

    fn add_indexing(&mut self, role: Option<&IndexingRole>) {
        self.add_pausable(Indexing::INDEXER, role, |it| {
            it.indexing.indexer_task(&it.kafka)
        });
        self.add_pausable("vectors", role, |it| it.indexing.vectors_task());
        self.add_pausable("rebuild", role, |it| {
            it.indexing.rebuild_task(&it.kafka, &it.store)
        });
        self.add_pausable("index-audit", role, |it| it.indexing.audit_task());
        self.add_pausable(Indexing::CATCH_UP, role, |it| it.indexing.catch_up_task());
        self.add_pausable(Indexing::HOUSEKEEPING, role, |it| {
            it.indexing.housekeeping_task(&it.store)
        });
        // A paused rebuild announces no more parts, so the loader needs no pause of its own.
        if let Some(role) = role {
            self.add("loader", role, |it| {
                it.indexing.loader_task(&it.kafka, &it.store)
            });
        }
    }

    /// A relay reads its pause from its source, and not from the board.
    fn add_relay(&mut self, worker: &Worker, source: &Arc<Source>, kafka: &Kafka) {
        let platform = worker.platform.clone();
        let kafka = kafka.clone();
        self.add(source.job(), source, move |source| {
            Relay::new(&platform, source, &kafka)
        });

        // The namespace's own outbox prunes for every feed.
        if source.is_feed() {
            return;
        }
        let platform = worker.platform.clone();
        let name = format!("forget:{}", source.job());
        self.add(name.as_str(), source, move |source| {
            SentPruner::new(&platform, source)
        });
    }

    /// `make` gives the task from `owner`, at the start and after each panic.
    fn add<O, T>(
        &mut self,
        name: impl Into<JobName>,
        owner: &O,
        make: impl Fn(&O) -> T + Send + 'static,
    ) where
        O: Clone + Send + 'static,
        T: Task,
    {
        let owner = owner.clone();
        self.recipes
            .push(Recipe::new(name.into(), move || make(&owner)));
    }

    /// A pause may be sent to any worker, so it is allowed even where the task has no `owner` and
    /// does not run.
    fn add_pausable<O, T>(&mut self, name: &str, owner: Option<&O>, make: fn(&O) -> T)
    where
        O: Clone + Send + 'static,
        T: Task,
    {
        self.board.allow_pausing(name.into());
        if let Some(owner) = owner {
            self.add(name, owner, make);
        }
    }
}
