//! Brings Redis into line with PostgreSQL: after Redis has lost data, and on a timer in case it has quietly.

use redis::AsyncCommands;
use uuid::Uuid;
use waypost_shared::holds::HoldState;

use super::{Holds, gate, record::Record};
use crate::platform::{Error, Result, audit, redis::Link, task::Step};

/// Small, so that no script keeps buyers waiting.
const BATCH: usize = 200;

impl Holds {
    /// Brings back live holds, and only then opens the gate. Sold stock comes back SKU by SKU, on demand.
    pub(super) async fn recover(&self) -> Result<()> {
        // On a task of its own, so that it is finished even if the request that began it gives up.
        let holds = self.clone();
        tokio::spawn(async move { holds.recover_now().await }).await?
    }

    async fn recover_now(&self) -> Result<()> {
        let _turn = self.loading_turn().await?;
        let mut link = self.platform.redis.verified_link().await?;
        let epoch: Option<String> = link.get(self.key("holds:epoch")).await?;
        if epoch.as_deref() == Some(&link.epoch) {
            return Ok(());
        }
        let marker = self.key(&format!("holds:recovery:{}", Uuid::new_v4()));
        let () = link.set_ex(&marker, 1, 600).await?;
        let restored = self.reconcile_holds(&mut link).await?;
        if self.call(&mut link, &gate::OPEN, &marker).await?.status != "ok" {
            return Err(Error::outage(
                "Redis was emptied again while holds were being brought back",
            ));
        }
        if restored > 0 || epoch.is_some() {
            let outcome = format!(
                "Redis had restarted or lost data; {restored} holds were set right from PostgreSQL"
            );
            audit::note(self.db(), &self.db().pool, "recover holds", &outcome).await?;
        }
        Ok(())
    }

    /// One step of the periodic check. One worker runs it in each period.
    pub async fn check_when_due(&self) -> Result<Step> {
        let mut turn = redis::cmd("SET");
        turn.arg(self.key("holds:checked"))
            .arg(1)
            .arg("NX")
            .arg("EX")
            .arg(self.settings().check_secs);
        if turn
            .query_async(&mut self.platform.redis.link().await?)
            .await?
        {
            self.check().await?;
        }
        Ok(Step::idle_ms(1000))
    }

    /// Compares every live hold and every loaded SKU, and returns how many were repaired.
    pub async fn check(&self) -> Result<u64> {
        self.recover().await?;
        let mut link = self.platform.redis.verified_link().await?;
        let holds = self.reconcile_holds(&mut link).await?;
        let (mut stock, mut cursor) = (0, 0);
        loop {
            let skus: Vec<String>;
            (cursor, skus) = scan(&mut link, "SSCAN", &self.key("holds:skus"), cursor).await?;
            stock += self.check_stock(&mut link, &skus).await?;
            if cursor == 0 {
                break;
            }
        }
        if holds + stock > 0 {
            metrics::counter!("waypost_holds_repaired_total").increment(holds + stock);
            let outcome =
                format!("Redis differed from PostgreSQL; repaired {holds} holds and {stock} SKUs");
            audit::note(self.db(), &self.db().pool, "check holds", &outcome).await?;
        }
        Ok(holds + stock)
    }

    async fn check_stock(&self, link: &mut Link, skus: &[String]) -> Result<u64> {
        let today = self.platform.settings.today().to_string();
        let dates: Vec<Option<String>> = self.stock_field(link, skus, "date").await?;
        let mut current = Vec::new();
        for (sku, date) in skus.iter().zip(dates) {
            match date {
                Some(date) if date < today => self.unload(link, sku).await?,
                _ => current.push(sku.clone()),
            }
        }
        let mut repaired = self.load(link, &current).await?.repaired;
        for sku in &current {
            repaired += u64::from(!self.call(link, &gate::RECOUNT, sku).await?.body.is_empty());
        }
        Ok(repaired)
    }

    /// First ends what PostgreSQL says has ended, so that the seats are free for the holds that it says are live.
    async fn reconcile_holds(&self, link: &mut Link) -> Result<u64> {
        let db = self.db();
        self.flush_journal(link).await?;
        let (mut changed, mut cursor) = (0, 0);
        loop {
            let members: Vec<String>;
            (cursor, members) = scan(link, "ZSCAN", &self.key("holds:deadlines"), cursor).await?;
            let ids: Vec<Uuid> = members
                .iter()
                .step_by(2)
                .filter_map(|id| id.parse().ok())
                .collect();
            let ended =
                db.rows::<Record>("SELECT * FROM @hold WHERE id = ANY ($1) AND state <> 'held'");
            let ended = ended.bind(ids).fetch_all(&db.pool).await?;
            // A sale's stock is written before its claims go, so it is never free in between.
            for sold in ended
                .iter()
                .filter(|hold| hold.state == HoldState::Confirmed)
            {
                self.load(link, &sold.sku_ids()).await?;
            }
            changed += self.restore(link, &ended).await?;
            if cursor == 0 {
                break;
            }
        }
        let mut after = Uuid::nil();
        loop {
            let live = db.rows::<Record>(
                "SELECT * FROM @hold WHERE state = 'held' AND id > $1 ORDER BY id LIMIT $2",
            );
            let live = live
                .bind(after)
                .bind(BATCH as i64)
                .fetch_all(&db.pool)
                .await?;
            let Some(last) = live.last() else {
                return Ok(changed);
            };
            after = last.id.0;
            changed += self.restore(link, &live).await?;
        }
    }

    pub(super) async fn restore(&self, link: &mut Link, rows: &[Record]) -> Result<u64> {
        self.call(link, &gate::RESTORE, &serde_json::to_string(rows)?)
            .await?
            .json()
    }
}

async fn scan(
    link: &mut Link,
    command: &str,
    key: &str,
    cursor: u64,
) -> Result<(u64, Vec<String>)> {
    Ok(redis::cmd(command)
        .arg(key)
        .arg(cursor)
        .arg("COUNT")
        .arg(BATCH)
        .query_async(link)
        .await?)
}
