//! The lease and its fence, in both custodies, against the real PostgreSQL and Redis.

use rig::Shop;
use serde_json::json;
use waypost_worker::platform::{
    Code, Platform, Result,
    lease::{Custody, FenceRow, Lease, Tenure},
    lock::{self, Lock},
};

const LOCK_NAME: &str = "work";

#[derive(Debug, Clone, Copy)]
enum Kept {
    InRow,
    InRedis,
}

/// One piece of work, and two workers that want its lease.
struct Contest {
    shop: Shop,
    kept: Kept,
    holder: Lease,
    rival: Lease,
}

/// A new worker's connections to the shop's namespace.
fn new_worker(shop: &Shop) -> Platform {
    let settings = json!({
        "namespace": shop.name,
        "database_url": shop.env["WAYPOST_DATABASE_URL"],
        "redis_url": shop.env["WAYPOST_REDIS_URL"],
    });
    Platform::new(serde_json::from_value(settings).unwrap()).unwrap()
}

fn lease_for(worker: Platform, kept: Kept) -> Lease {
    let row = FenceRow {
        db: worker.db,
        table: "@work".into(),
        condition: "id = 1 AND is_wanted".into(),
        work: "the work".into(),
    };
    let custody = match kept {
        Kept::InRow => Custody::InRow(worker.worker_id),
        Kept::InRedis => Custody::InRedis(Box::new(Lock {
            redis: worker.redis,
            name: LOCK_NAME.into(),
            owner: worker.worker_id.to_string(),
            waiting: "nothing",
        })),
    };
    Lease::new(row, custody)
}

impl Contest {
    async fn new(kept: Kept) -> Self {
        let shop = Shop::new().await;
        shop.sql(
            "CREATE TABLE work (
                 id integer PRIMARY KEY,
                 is_wanted boolean NOT NULL DEFAULT true,
                 fence bigint NOT NULL DEFAULT 0,
                 holder text,
                 lease_since timestamptz,
                 lease_until timestamptz
             );
             INSERT INTO work (id) VALUES (1)",
        )
        .await;
        Self {
            holder: lease_for(new_worker(&shop), kept),
            rival: lease_for(new_worker(&shop), kept),
            shop,
            kept,
        }
    }

    async fn first_tenure(&self) -> Tenure {
        let tenure = self.holder.take().await.unwrap();
        tenure.expect("nobody has held the lease")
    }

    async fn take_over(&self) -> Tenure {
        let tenure = self.rival.take().await.unwrap();
        tenure.expect("the lease is free")
    }

    /// Ends the holder's term without its knowledge, as a long freeze would.
    async fn end_term(&self) {
        match self.kept {
            Kept::InRow => {
                let lapse = "UPDATE work SET lease_until = now() - interval '1 second'";
                self.shop.sql(lapse).await;
            }
            Kept::InRedis => {
                let redis = new_worker(&self.shop).redis;
                lock::force_release(&redis, LOCK_NAME).await.unwrap();
            }
        }
    }

    /// Waits until so many statements on this namespace's tables are waiting for a lock.
    async fn until_blocked(&self, statements: i64) {
        let blocked = format!(
            "pg_stat_activity WHERE wait_event_type = 'Lock' AND strpos(query, '{}') > 0",
            self.shop.name
        );
        self.shop.until_count(&blocked, statements).await;
    }
}

#[track_caller]
fn assert_fenced<T>(result: Result<T>) {
    let code = result.err().map(|error| error.code());
    assert_eq!(code, Some(Code::Fenced));
}

async fn assert_can_write(tenure: &Tenure) {
    let fenced = tenure.begin().await.unwrap();
    fenced.commit().await.unwrap();
}

/// Makes two tests of each scenario, one for each custody.
macro_rules! in_both_custodies {
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            use super::{Contest, Kept};

            #[tokio::test]
            async fn in_row() {
                super::$scenario(Contest::new(Kept::InRow).await).await;
            }

            #[tokio::test]
            async fn in_redis() {
                super::$scenario(Contest::new(Kept::InRedis).await).await;
            }
        }
    )+};
}

in_both_custodies!(
    a_rival_cannot_take_a_live_lease,
    a_takeover_waits_for_a_fenced_transaction,
    a_renewal_does_not_wait_for_a_fenced_transaction,
    a_takeover_fences_the_old_tenure,
    a_begin_that_waited_for_a_takeover_is_fenced,
    work_that_is_no_longer_wanted_is_fenced,
);

async fn a_rival_cannot_take_a_live_lease(contest: Contest) {
    let tenure = contest.first_tenure().await;

    assert!(contest.rival.take().await.unwrap().is_none());
    assert_can_write(&tenure).await;

    // The control: only the holder stood in the rival's way.
    contest.holder.release().await.unwrap();
    contest.take_over().await;
}

async fn a_takeover_waits_for_a_fenced_transaction(contest: Contest) {
    let tenure = contest.first_tenure().await;
    // It writes nothing, so only the fence's own lock can hold the takeover back.
    let under_way = tenure.begin().await.unwrap();
    contest.end_term().await;

    let takeover = contest.take_over();
    tokio::pin!(takeover);
    tokio::select! {
        _ = &mut takeover => panic!("the takeover overlapped a fenced transaction"),
        () = contest.until_blocked(1) => {}
    }

    under_way.commit().await.unwrap();
    assert_can_write(&takeover.await).await;
}

async fn a_renewal_does_not_wait_for_a_fenced_transaction(contest: Contest) {
    let tenure = contest.first_tenure().await;
    let under_way = tenure.begin().await.unwrap();

    // If either waited, it would fail at the lock timeout, since the commit comes after them.
    contest.holder.renew(&tenure, "busy").await.unwrap();
    assert_can_write(&tenure).await;

    under_way.commit().await.unwrap();
}

async fn a_takeover_fences_the_old_tenure(contest: Contest) {
    let old = contest.first_tenure().await;
    contest.end_term().await;
    // The end of a term fences nobody by itself.
    assert_can_write(&old).await;

    let new = contest.take_over().await;
    assert_fenced(old.begin().await);
    assert_fenced(contest.holder.renew(&old, "awake").await);
    assert_can_write(&new).await;
}

async fn a_begin_that_waited_for_a_takeover_is_fenced(contest: Contest) {
    let shop = &contest.shop;
    let old = contest.first_tenure().await;
    contest.end_term().await;

    // While `latch` is locked, a takeover stops just short of its commit, with the row locked.
    shop.sql(&format!(
        "CREATE TABLE latch ();
         CREATE FUNCTION wait_for_latch() RETURNS trigger LANGUAGE plpgsql
             AS 'BEGIN LOCK {}.latch; RETURN NULL; END';
         CREATE TRIGGER fence_raised AFTER UPDATE OF fence ON work
             FOR EACH ROW EXECUTE FUNCTION wait_for_latch()",
        shop.name
    ))
    .await;
    let latch = shop.lock_table("latch").await;

    let begin_behind_the_takeover = async {
        contest.until_blocked(1).await;
        old.begin().await
    };
    let open_once_both_wait = async {
        contest.until_blocked(2).await;
        latch.rollback().await.unwrap();
    };
    let (new, begun, ()) = tokio::join!(
        contest.take_over(),
        begin_behind_the_takeover,
        open_once_both_wait
    );

    assert_fenced(begun);
    assert_can_write(&new).await;
}

async fn work_that_is_no_longer_wanted_is_fenced(contest: Contest) {
    let tenure = contest.first_tenure().await;
    assert_can_write(&tenure).await;

    contest.shop.sql("UPDATE work SET is_wanted = false").await;
    assert_fenced(tenure.begin().await);

    contest.end_term().await;
    assert!(contest.rival.take().await.unwrap().is_none());
}
