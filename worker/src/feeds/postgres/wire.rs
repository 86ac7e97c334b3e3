//! A replication connection, which sqlx cannot open. It takes the same URL and the same TLS stack.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use native_tls::{Certificate, Identity};
use percent_encoding::percent_decode_str;
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::{backend::Header, frontend},
};
use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf},
    net::{TcpStream, UnixStream},
    time::timeout,
};
use url::Url;

use super::Lsn;
use crate::platform::{Code, Error, Result};

/// The server is asked for a sign of life each second, and gives one at least every four.
const PATIENCE: Duration = Duration::from_secs(6);
/// With this timeout, the server frees the slot of a frozen worker before that one's lease lapses.
const SESSION: &str =
    "-c wal_sender_timeout=8s -c bytea_output=hex -c DateStyle=ISO -c TimeZone=UTC";
const READ_BYTES: usize = 64 << 10;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Incoming {
    socket: ReadHalf<Box<dyn Socket>>,
    buffer: BytesMut,
}

pub struct Outgoing(WriteHalf<Box<dyn Socket>>);

pub enum Streamed {
    /// One message of `pgoutput`.
    Change(Bytes),
    /// Every transaction that committed before this has been sent.
    Keepalive(Lsn),
}

/// Logs in, and has the slot and the publication of this name stream from `from`.
pub async fn start(
    options: &PgConnectOptions,
    url: &Url,
    name: &str,
    from: Lsn,
) -> Result<(Incoming, Outgoing)> {
    let socket = within_patience(Box::pin(connect(options, url))).await?;
    let (reader, writer) = tokio::io::split(socket);
    let mut incoming = Incoming {
        socket: reader,
        buffer: BytesMut::new(),
    };
    let mut outgoing = Outgoing(writer);

    let user = options.get_username();
    let parameters = [
        ("user", user),
        ("database", options.get_database().unwrap_or(user)),
        ("replication", "database"),
        ("application_name", "waypost"),
        ("client_encoding", "UTF8"),
        ("options", SESSION),
    ];
    outgoing
        .send(|out| frontend::startup_message(parameters, out))
        .await?;
    log_in(options, &mut incoming, &mut outgoing).await?;
    while incoming.message().await?.0 != b'Z' {}

    let command = format!(
        "START_REPLICATION SLOT {name} LOGICAL {from} \
         (proto_version '1', publication_names '{name}')"
    );
    outgoing.send(|out| frontend::query(&command, out)).await?;
    while incoming.message().await?.0 != b'W' {}
    Ok((incoming, outgoing))
}

async fn connect(options: &PgConnectOptions, url: &Url) -> std::io::Result<Box<dyn Socket>> {
    let port = options.get_port();
    if let Some(folder) = options.get_socket() {
        let path = folder.join(format!(".s.PGSQL.{port}"));
        return Ok(Box::new(UnixStream::connect(path).await?));
    }
    let host = options.get_host().trim_matches(['[', ']']);
    let mut tcp = TcpStream::connect((host, port)).await?;
    tcp.set_nodelay(true)?;
    let mode = options.get_ssl_mode();
    if let PgSslMode::Disable | PgSslMode::Allow = mode {
        return Ok(Box::new(tcp));
    }

    let mut request = BytesMut::new();
    frontend::ssl_request(&mut request);
    tcp.write_all(&request).await?;
    match (tcp.read_u8().await?, mode) {
        (b'S', _) => {}
        (_, PgSslMode::Prefer) => return Ok(Box::new(tcp)),
        _ => return Err(std::io::Error::other("the server does not offer TLS")),
    }
    let connector = tls_connector(mode, url).map_err(std::io::Error::other)?;
    let connected = tokio_native_tls::TlsConnector::from(connector)
        .connect(host, tcp)
        .await;
    Ok(Box::new(connected.map_err(std::io::Error::other)?))
}

fn tls_connector(mode: PgSslMode, url: &Url) -> anyhow::Result<native_tls::TlsConnector> {
    let file = |name: &str| {
        let in_url = url
            .query_pairs()
            .find(|(key, _)| key.replace('-', "") == name);
        let in_url = in_url.map(|(_, path)| path.into_owned());
        let path = in_url.or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok());
        path.map(std::fs::read).transpose()
    };
    let mut builder = native_tls::TlsConnector::builder();
    builder
        .danger_accept_invalid_certs(!matches!(mode, PgSslMode::VerifyCa | PgSslMode::VerifyFull))
        .danger_accept_invalid_hostnames(!matches!(mode, PgSslMode::VerifyFull));
    if let Some(pem) = file("sslrootcert")? {
        for authority in Certificate::stack_from_pem(&pem)? {
            builder.add_root_certificate(authority);
        }
    }
    if let Some((certificate, key)) = file("sslcert")?.zip(file("sslkey")?) {
        builder.identity(Identity::from_pkcs8(&certificate, &key)?);
    }
    Ok(builder.build()?)
}

async fn log_in(
    options: &PgConnectOptions,
    incoming: &mut Incoming,
    outgoing: &mut Outgoing,
) -> Result<()> {
    // This is the only way in which sqlx tells a password, wherever it found one.
    let url = options.to_url_lossy();
    let password = Vec::from_iter(percent_decode_str(url.password().unwrap_or_default()));
    let mut scram = ScramSha256::new(&password, ChannelBinding::unsupported());
    loop {
        let (_, mut request) = incoming.message().await?;
        match request.get_i32() {
            0 => return Ok(()),
            3 => {
                outgoing
                    .send(|out| frontend::password_message(&password, out))
                    .await?
            }
            5 => {
                let salt = request.get_u32().to_be_bytes();
                let hash = md5_hash(options.get_username().as_bytes(), &password, salt);
                outgoing
                    .send(|out| frontend::password_message(hash.as_bytes(), out))
                    .await?;
            }
            10 => {
                let first = scram.message();
                let answer =
                    |out: &mut _| frontend::sasl_initial_response(SCRAM_SHA_256, first, out);
                outgoing.send(answer).await?;
            }
            11 => {
                scram.update(&request).map_err(broken)?;
                outgoing
                    .send(|out| frontend::sasl_response(scram.message(), out))
                    .await?;
            }
            12 => scram.finish(&request).map_err(broken)?,
            _ => return Err(Error::fault("it asks for a login other than by password")),
        }
    }
}

impl Incoming {
    pub async fn next(&mut self) -> Result<Streamed> {
        loop {
            let (tag, mut body) = self.message().await?;
            match (tag, body.first()) {
                (b'd', Some(b'w')) => return Ok(Streamed::Change(body.split_off(25))),
                (b'd', Some(b'k')) => return Ok(Streamed::Keepalive(Lsn((&body[1..]).get_u64()))),
                (b'c' | b'C', _) => return Err(Error::outage("the server has ended the stream")),
                _ => {}
            }
        }
    }

    /// The next message's tag and body. The server's own error is returned as one.
    async fn message(&mut self) -> Result<(u8, Bytes)> {
        loop {
            if let Some(header) = Header::parse(&self.buffer).map_err(broken)?
                && self.buffer.len() > header.len() as usize
            {
                let mut body = self.buffer.split_to(1 + header.len() as usize).freeze();
                body.advance(5);
                return match header.tag() {
                    b'E' => Err(refusal(&body)),
                    tag => Ok((tag, body)),
                };
            }
            self.buffer.reserve(READ_BYTES);
            if within_patience(self.socket.read_buf(&mut self.buffer)).await? == 0 {
                return Err(Error::outage("the server has closed the connection"));
            }
        }
    }
}

impl Outgoing {
    /// Lets the server forget the WAL before `stored`, and asks it for a keepalive.
    pub async fn confirm(&mut self, stored: Lsn) -> Result<()> {
        let mut status = vec![b'r'];
        // As written, flushed and applied.
        for _ in 0..3 {
            status.put_u64(stored.0);
        }
        status.put_i64(chrono::Utc::now().timestamp_micros() - super::pgoutput::EPOCH_MICROS);
        status.put_u8(1);
        self.send(|out| frontend::CopyData::new(&status[..]).map(|data| data.write(out)))
            .await
    }

    async fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>,
    ) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message).map_err(broken)?;
        within_patience(self.0.write_all(&message)).await
    }
}

async fn within_patience<T>(call: impl Future<Output = std::io::Result<T>>) -> Result<T> {
    match timeout(PATIENCE, call).await {
        Ok(answer) => answer.map_err(broken),
        Err(_) => Err(Error::outage(format!(
            "no answer within {} s",
            PATIENCE.as_secs()
        ))),
    }
}

fn broken(error: std::io::Error) -> Error {
    Error::outage(error.to_string())
}

fn refusal(fields: &[u8]) -> Error {
    let field = |tag: &[u8]| {
        let found = fields
            .split(|byte| *byte == 0)
            .find_map(|field| field.strip_prefix(tag));
        String::from_utf8_lossy(found.unwrap_or_default())
    };
    let code = match &*field(b"C") {
        "42501" | "28000" | "28P01" => Code::NotGranted,
        _ => Code::Unavailable,
    };
    Error::new(code, field(b"M"))
}
