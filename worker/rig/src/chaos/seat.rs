//! One worker's place in a run: its address, and its own way to each server.

use std::cell::RefCell;

use super::{ROLES, Server, catalog, feeds::Feed};
use crate::{Proxy, RedisGroup, Shop, Worker, free_port};

pub struct Seat {
    pub worker: RefCell<Worker>,
    /// It is fixed, so that the load finds a killed worker's successor.
    pub address: String,
    env: Vec<(&'static str, String)>,
    proxies: Vec<(Server, Proxy)>,
}

impl Seat {
    pub async fn new(shop: &Shop, redis: &RedisGroup, feeds: &[Feed]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let (to_redis, redis_url) = redis.proxies();
        let mut env = vec![
            ("WAYPOST_HTTP_LISTEN", address.clone()),
            ("WAYPOST_REDIS_URL", redis_url),
        ];
        let mut proxies: Vec<_> = to_redis.into_iter().map(|it| (Server::Redis, it)).collect();
        let own = [
            (Server::Postgres, "WAYPOST_DATABASE_URL"),
            (Server::Kafka, "WAYPOST_KAFKA_BROKERS"),
            (Server::Search, "WAYPOST_SEARCH_URL"),
            (Server::MySql, catalog::URL_VARIABLE),
        ];
        let of_feed = |feed: &Feed| {
            (
                feed.upstream.engine.pick(Server::MySql, Server::Postgres),
                feed.url_variable(),
            )
        };
        for (server, variable) in own.into_iter().chain(feeds.iter().map(of_feed)) {
            let (proxy, through) = shop.proxy(variable);
            env.push((variable, through));
            proxies.push((server, proxy));
        }

        let worker = shop.worker_with(ROLES, &borrowed(&env)).await;
        Self {
            worker: worker.into(),
            address,
            env,
            proxies,
        }
    }

    /// Starts another worker in place of the one that was here.
    pub fn refill(&self, shop: &Shop) {
        self.worker.replace(shop.spawn(ROLES, &borrowed(&self.env)));
    }

    /// The proxies to one server, or to all.
    pub fn proxies(&self, to: Option<Server>) -> impl Iterator<Item = &Proxy> {
        let wanted = self
            .proxies
            .iter()
            .filter(move |(server, _)| to.is_none_or(|to| to == *server));
        wanted.map(|(_, proxy)| proxy)
    }
}

fn borrowed<'a>(env: &'a [(&'static str, String)]) -> Vec<(&'static str, &'a str)> {
    env.iter()
        .map(|(name, value)| (*name, value.as_str()))
        .collect()
}
