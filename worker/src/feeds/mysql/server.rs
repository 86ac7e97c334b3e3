//! Connections to a MySQL server, on which every wait has a deadline.

use std::{path::PathBuf, time::Duration};

use mysql_async::{
    Conn, DriverError, Opts, OptsBuilder, Params, SslOpts,
    prelude::{FromRow, Queryable},
};
use parking_lot::Mutex;
use url::Url;

use crate::platform::{Code, Error, Result};

pub const PATIENCE: Duration = Duration::from_secs(5);

/// MySQL's own limit on an event.
const LARGEST_PACKET: usize = 1 << 30;

pub struct Server {
    options: Opts,
    mode: SslMode,
    /// The setting that errors blame.
    setting: String,
    /// Kept between questions, since the log's length is asked for each second.
    idle: Mutex<Option<Conn>>,
}

/// As MySQL's own client names them.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

impl Server {
    /// Nothing connects yet.
    pub fn new(setting: &str, url: &str) -> Result<Self> {
        let wrong = |why: &dyn std::fmt::Display| Error::setting(setting, why);
        let mut url: Url = url.parse().map_err(|why| wrong(&why))?;
        if url.scheme() == "mariadb" {
            return Err(wrong(&NOT_MARIADB));
        }

        let mut mode = None;
        let mut authority = None;
        let mut others = Vec::new();
        for (key, value) in url.query_pairs().into_owned() {
            match key.to_lowercase().replace(['-', '_'], "").as_str() {
                "sslmode" => mode = Some(value.replace('-', "_").parse()),
                "sslca" => authority = Some(PathBuf::from(value)),
                _ => others.push((key, value)),
            }
        }
        url.query_pairs_mut().clear().extend_pairs(others);
        let options = Opts::from_url(url.as_str()).map_err(|why| wrong(&why))?;

        let modes = "ssl-mode is disabled, preferred, required, verify_ca or verify_identity";
        let mode = match (mode, options.ssl_opts()) {
            (Some(given), _) => given.map_err(|_| wrong(&modes))?,
            // The driver's own `require_ssl`, `verify_ca` and `verify_identity`.
            (None, Some(tls)) if tls.accept_invalid_certs() => SslMode::Required,
            (None, Some(tls)) if tls.skip_domain_validation() => SslMode::VerifyCa,
            (None, Some(_)) => SslMode::VerifyIdentity,
            (None, None) if authority.is_some() => SslMode::VerifyCa,
            (None, None) => SslMode::Preferred,
        };
        let options = OptsBuilder::from_opts(options)
            .ssl_opts(mode.options(authority))
            .prefer_socket(false)
            .max_allowed_packet(Some(LARGEST_PACKET));
        Ok(Self {
            options: options.into(),
            mode,
            setting: setting.into(),
            idle: Mutex::default(),
        })
    }

    pub fn database(&self) -> Option<&str> {
        self.options.db_name()
    }

    pub fn user(&self) -> &str {
        self.options.user().unwrap_or_default()
    }

    /// A new connection, to a server whose log can be read.
    pub async fn connect(&self) -> Result<Conn> {
        let connecting = async {
            match Conn::new(self.options.clone()).await {
                Err(mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer))
                    if self.mode == SslMode::Preferred =>
                {
                    Conn::new(OptsBuilder::from_opts(self.options.clone()).ssl_opts(None)).await
                }
                connected => connected,
            }
        };
        let mut connection = self.wait(Box::pin(connecting)).await?;

        let version = connection.query_first::<String, _>("SELECT VERSION()");
        let version = self.wait(version).await?.unwrap_or_default();
        if version.contains("MariaDB") {
            return Err(self.fault(format!("it is {version}. {NOT_MARIADB}")));
        }
        if connection.server_version() < (8, 0, 0) {
            return Err(self.fault(format!("it is {version}, and 8.0 or later is needed")));
        }
        Ok(connection)
    }

    /// The rows of a short query.
    pub async fn ask<T>(&self, sql: &str, params: impl Into<Params>) -> Result<Vec<T>>
    where
        T: FromRow + Send + 'static,
    {
        let params = params.into();
        let idle = self.idle.lock().take();
        // A connection may have died while it was idle, so its failure is not the last word.
        if let Some(connection) = idle
            && let Ok(rows) = self.ask_on(connection, sql, params.clone()).await
        {
            return Ok(rows);
        }
        self.ask_on(self.connect().await?, sql, params).await
    }

    async fn ask_on<T>(&self, mut connection: Conn, sql: &str, params: Params) -> Result<Vec<T>>
    where
        T: FromRow + Send + 'static,
    {
        let rows = match params {
            Params::Empty => self.wait(connection.query(sql)).await?,
            params => self.wait(connection.exec(sql, params)).await?,
        };
        *self.idle.lock() = Some(connection);
        Ok(rows)
    }

    pub async fn wait<T>(&self, call: impl Future<Output = mysql_async::Result<T>>) -> Result<T> {
        self.wait_up_to(PATIENCE, call).await
    }

    pub async fn wait_up_to<T>(
        &self,
        patience: Duration,
        call: impl Future<Output = mysql_async::Result<T>>,
    ) -> Result<T> {
        match tokio::time::timeout(patience, call).await {
            Ok(answer) => answer.map_err(|error| self.blame(error)),
            Err(_) => Err(self.outage(format!("no answer within {} s", patience.as_secs()))),
        }
    }

    pub fn outage(&self, why: impl std::fmt::Display) -> Error {
        Error::outage(format!("MySQL ({}): {why}", self.setting))
    }

    pub fn fault(&self, why: impl std::fmt::Display) -> Error {
        self.outage(why).recoded(Code::Fault)
    }

    fn blame(&self, error: mysql_async::Error) -> Error {
        const ACCESS_DENIED: [u16; 5] = [1044, 1045, 1142, 1143, 1227];
        /// The classes of SQLSTATE that blame the statement: a cardinality, a value or a name.
        const LASTING: [&str; 3] = ["21", "22", "42"];
        /// Too many connections or queries for one user, which have class 42 as well.
        const OVER_QUOTA: [u16; 2] = [1203, 1226];
        /// A view that names what is gone, an unknown time zone, and collations that do not mix.
        const ALSO_LASTING: [u16; 6] = [1356, 1298, 1267, 1270, 1271, 3988];

        match &error {
            mysql_async::Error::Server(refusal) if ACCESS_DENIED.contains(&refusal.code) => {
                self.outage(&refusal.message).recoded(Code::NotGranted)
            }
            mysql_async::Error::Server(refusal)
                if !OVER_QUOTA.contains(&refusal.code)
                    && (ALSO_LASTING.contains(&refusal.code)
                        || LASTING.iter().any(|class| refusal.state.starts_with(class))) =>
            {
                self.fault(&refusal.message)
            }
            mysql_async::Error::Server(refusal) => self.outage(&refusal.message),
            mysql_async::Error::Io(mysql_async::IoError::Io(cause)) => self.outage(cause),
            mysql_async::Error::Io(cause) => self.outage(cause),
            other => self.outage(other),
        }
    }
}

const NOT_MARIADB: &str = "MariaDB's binary log differs from MySQL's, and Waypost cannot read it";

impl SslMode {
    fn options(self, authority: Option<PathBuf>) -> Option<SslOpts> {
        let options = SslOpts::default()
            .with_root_certs(authority.into_iter().map(Into::into).collect())
            .with_danger_accept_invalid_certs(matches!(self, Self::Preferred | Self::Required))
            .with_danger_skip_domain_validation(self != Self::VerifyIdentity);
        (self != Self::Disabled).then_some(options)
    }
}

pub fn quoted(identifier: &str) -> String {
    format!("`{}`", identifier.replace('`', "``"))
}
