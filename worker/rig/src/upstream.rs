//! A database of the shop's own, in MySQL or PostgreSQL, with an outbox for a worker to relay.

use std::process::Command;

use mysql_async::prelude::Queryable;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};

use crate::{Servers, Shop};

/// A kind of database server.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Engine {
    /// MySQL.
    MySql,
    /// PostgreSQL.
    Postgres,
}

/// It is named as its shop is, and is removed with its slots when this is dropped.
pub struct Upstream {
    /// Of its server.
    pub engine: Engine,
    /// The server's `host:port`.
    pub address: String,
    /// Of the database.
    pub name: String,
}

/// One connection to an [`Upstream`].
pub enum Session {
    /// To MySQL.
    MySql(mysql_async::Conn),
    /// To PostgreSQL.
    Postgres(PgConnection),
}

impl Engine {
    /// Its name in `scripts/stack`.
    pub fn service(self) -> &'static str {
        match self {
            Self::MySql => "mysql",
            Self::Postgres => "postgres",
        }
    }

    /// Whichever of the two is for this kind.
    pub fn pick<T>(self, for_mysql: T, for_postgres: T) -> T {
        match self {
            Self::MySql => for_mysql,
            Self::Postgres => for_postgres,
        }
    }

    /// SQL for a table `numbers` of `n` from 1 to `count`, which is at most a million.
    pub fn numbers(self, count: usize) -> String {
        let in_mysql = format!(
            "(WITH RECURSIVE k (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM k WHERE n < 999)
              SELECT high.n * 1000 + low.n + 1 AS n FROM k AS high, k AS low
              WHERE high.n <= {count} / 1000 HAVING n <= {count}) AS numbers"
        );
        self.pick(
            in_mysql,
            format!("generate_series(1, {count}) AS numbers (n)"),
        )
    }
}

impl Upstream {
    /// On the server that all tests share.
    pub async fn new(engine: Engine, shop: &Shop) -> Self {
        Self::at(engine, Servers::address_in("main", engine.service()), shop).await
    }

    /// On the server at this `host:port`.
    pub async fn at(engine: Engine, address: String, shop: &Shop) -> Self {
        let upstream = Self {
            engine,
            address,
            name: shop.name.clone(),
        };
        let mut server = upstream.server_session().await;
        server.sql(&format!("CREATE DATABASE {}", shop.name)).await;
        upstream
    }

    /// A user who may do anything.
    pub fn admin(&self) -> &'static str {
        self.engine.pick("root", "waypost")
    }

    /// For [`Self::admin`].
    pub fn url(&self) -> String {
        self.url_for(self.admin())
    }

    /// `user` may end in a colon and a password.
    pub fn url_for(&self, user: &str) -> String {
        format!(
            "{}://{user}@{}/{}",
            self.engine.service(),
            self.address,
            self.name
        )
    }

    fn server_url(&self) -> String {
        self.url()
            .replace(&self.name, self.engine.pick("mysql", "postgres"))
    }

    /// Makes the table `outbox`, with Debezium's columns.
    pub async fn create_outbox(&self) {
        self.sql(
            "CREATE TABLE outbox (
                 id varchar(64) PRIMARY KEY, aggregatetype varchar(255), aggregateid varchar(255),
                 type varchar(255), payload json
             )",
        )
        .await;
    }

    /// Makes its table `outbox` a source, whose topics are `<namespace>.<source>.<aggregatetype>`.
    pub fn add_to(&self, shop: &mut Shop, source: &str, read: &str) {
        let prefix = format!("{}.{source}.", shop.name);
        shop.set(
            &format!("outbox.sources.{source}.database_url"),
            &self.url(),
        );
        shop.set(&format!("outbox.sources.{source}.read"), read);
        shop.set(&format!("outbox.sources.{source}.topic_prefix"), &prefix);
    }

    /// Fails while the server is down.
    pub async fn try_session(&self) -> Result<Session, String> {
        Session::open(&self.url()).await
    }

    /// A new connection to the server's own database.
    pub async fn server_session(&self) -> Session {
        Session::open(&self.server_url()).await.unwrap()
    }

    /// A new connection.
    pub async fn session(&self) -> Session {
        self.try_session().await.unwrap()
    }

    /// Runs statements that must succeed, on a connection of their own.
    pub async fn sql(&self, sql: &str) {
        self.session().await.sql(sql).await;
    }

    /// The first column of a query's last row, which must be text.
    pub async fn text(&self, sql: &str) -> String {
        match self.session().await {
            Session::MySql(mut db) => {
                let rows: Vec<mysql_async::Row> = db.query(sql).await.unwrap();
                rows.last().unwrap().get(0).unwrap()
            }
            Session::Postgres(mut db) => {
                let query = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
                query
                    .fetch_all(&mut db)
                    .await
                    .unwrap()
                    .last()
                    .unwrap()
                    .get(0)
            }
        }
    }
}

impl Session {
    async fn open(url: &str) -> Result<Self, String> {
        if url.starts_with("mysql") {
            let connecting = mysql_async::Conn::from_url(format!("{url}?prefer_socket=false"));
            connecting
                .await
                .map(Self::MySql)
                .map_err(|error| error.to_string())
        } else {
            PgConnection::connect(url)
                .await
                .map(Self::Postgres)
                .map_err(|error| error.to_string())
        }
    }

    /// Runs statements that may fail.
    pub async fn try_sql(&mut self, sql: &str) -> Result<(), String> {
        match self {
            Self::MySql(db) => db.query_drop(sql).await.map_err(|error| error.to_string()),
            Self::Postgres(db) => {
                let statements = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()));
                statements
                    .execute(db)
                    .await
                    .map(drop)
                    .map_err(|error| error.to_string())
            }
        }
    }

    /// Runs statements that must succeed.
    pub async fn sql(&mut self, sql: &str) {
        if let Err(error) = self.try_sql(sql).await {
            panic!("{sql:.2000}: {error}");
        }
    }
}

impl Drop for Upstream {
    /// A slot that is left behind keeps all WAL until the disk is full.
    fn drop(&mut self) {
        let name = &self.name;
        let mut client = Command::new(self.engine.pick("mysql", "psql"));
        match self.engine {
            Engine::MySql => {
                let (host, port) = self.address.split_once(':').unwrap();
                client.args([
                    "--no-defaults",
                    "--user=root",
                    "--host",
                    host,
                    "--port",
                    port,
                ]);
                client.arg(format!(
                    "--execute=DROP DATABASE {name}; DROP USER IF EXISTS {name}"
                ));
            }
            Engine::Postgres => {
                client.arg(self.server_url()).args([
                    format!("--command=ALTER DATABASE {name} ALLOW_CONNECTIONS false"),
                    format!(
                        "--command=SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                         WHERE datname = '{name}'"
                    ),
                    format!("--command=DROP DATABASE {name}"),
                    format!("--command=DROP ROLE IF EXISTS {name}"),
                ]);
            }
        }
        let _ = client.output();
    }
}
