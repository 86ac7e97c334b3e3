//! A loopback proxy that does to a connection what a bad network would.

use std::{
    net::TcpListener as StdListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::oneshot,
    time::sleep,
};

use crate::Shop;

/// How long a server goes on believing in a silent connection that its client has closed.
const ORPHAN_LIFE: Duration = Duration::from_secs(90);

/// Picks a request by the first bytes that arrive of it.
pub type Picker = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

/// What a proxy does wrong. A connection that has lost a byte to it never works again.
#[derive(Clone)]
pub enum Trouble {
    /// No byte passes, and no connection is closed.
    Silence,
    /// Requests arrive and are carried out, and their replies are lost.
    LostReplies,
    /// A connection is reset halfway through a reply, one time in three.
    Resets,
    /// Each reply is late by this much.
    Delay(Duration),
    /// A connection falls silent at such a request.
    SilenceAt(Picker),
    /// The next such request is reset before it arrives, and then the trouble is over.
    OneResetAt(Picker),
}

/// It stops when this is dropped.
pub struct Proxy {
    /// The port that it listens on.
    pub port: u16,
    state: Arc<State>,
    _stop: oneshot::Sender<()>,
}

#[derive(Default)]
struct State {
    server: String,
    trouble: Mutex<Option<Trouble>>,
    /// Bytes of replies, each with what takes their place.
    renames: Mutex<Vec<(Vec<u8>, Vec<u8>)>>,
    connections: AtomicU64,
    /// The connections with lower numbers are silent.
    silent_below: AtomicU64,
}

struct Connection {
    state: Arc<State>,
    number: u64,
    loses_requests: AtomicBool,
    loses_replies: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Request,
    Reply,
}

enum Fate {
    Passed(Duration),
    Lost,
    /// After this many bytes.
    Reset(usize),
}

impl Proxy {
    /// A proxy to `host:port`. It has a thread of its own, so it works while a test blocks.
    pub fn to(server: &str) -> Self {
        let listener = StdListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(State {
            server: server.into(),
            ..State::default()
        });

        let (stop, stopped) = oneshot::channel();
        let serving = serve(listener, state.clone());
        std::thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_all().build().unwrap();
            runtime.spawn(serving);
            let _ = runtime.block_on(stopped);
        });
        Self {
            port,
            state,
            _stop: stop,
        }
    }

    /// A proxy to a Kafka broker, which names the proxy wherever the broker names itself.
    pub fn to_kafka(broker: &str) -> Self {
        let proxy = Self::to(broker);
        let (host, port) = broker.rsplit_once(':').unwrap();
        let address = |port: u16| [host.as_bytes(), &u32::from(port).to_be_bytes()].concat();
        proxy.rename(address(port.parse().unwrap()), address(proxy.port));
        proxy
    }

    /// Its `host:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Replaces bytes in every reply with as many others.
    pub fn rename(&self, from: Vec<u8>, to: Vec<u8>) {
        assert_eq!(from.len(), to.len());
        self.state.renames.lock().unwrap().push((from, to));
    }

    /// Starts the trouble.
    pub fn cause(&self, trouble: Trouble) {
        *self.state.trouble.lock().unwrap() = Some(trouble);
    }

    /// Whether a trouble has yet to end.
    pub fn is_troubled(&self) -> bool {
        self.state.trouble.lock().unwrap().is_some()
    }

    /// Ends the trouble for new connections.
    pub fn heal(&self) {
        let mut trouble = self.state.trouble.lock().unwrap();
        if let Some(Trouble::Silence) = trouble.take() {
            self.silence_open_connections();
        }
    }

    /// As after a failover: what is open now stays open and silent, and new connections work.
    pub fn silence_open_connections(&self) {
        let opened = self.state.connections.load(SeqCst);
        self.state.silent_below.store(opened, SeqCst);
    }
}

impl Shop {
    /// A proxy to the server that a variable names, and the value that would go through it.
    pub fn proxy(&self, variable: &str) -> (Proxy, String) {
        let direct = &self.env[variable];
        let from_host = &direct[direct.find("127.0.0.1:").unwrap()..];
        let server = from_host.split('/').next().unwrap();
        let proxy = match variable {
            "WAYPOST_KAFKA_BROKERS" => Proxy::to_kafka(server),
            _ => Proxy::to(server),
        };
        let through = direct.replace(server, &proxy.address());
        (proxy, through)
    }
}

async fn serve(listener: StdListener, state: Arc<State>) {
    let listener = TcpListener::from_std(listener).unwrap();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            continue;
        };
        let connection = Connection {
            state: state.clone(),
            number: state.connections.fetch_add(1, SeqCst),
            loses_requests: false.into(),
            loses_replies: false.into(),
        };
        tokio::spawn(connection.carry(client));
    }
}

impl Connection {
    async fn carry(self, mut client: TcpStream) -> std::io::Result<()> {
        if let Fate::Lost = self.fate(Way::Request, &[]) {
            tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
            return Ok(());
        }
        let mut server = TcpStream::connect(&self.state.server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;

        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let is_reset = tokio::select! {
            is_reset = self.pump(Way::Request, from_client, to_server) => is_reset,
            is_reset = self.pump(Way::Reply, from_server, to_client) => is_reset,
        };
        if is_reset {
            client.set_zero_linger()?;
        }
        Ok(())
    }

    /// Returns when the connection is to end, and whether by a reset.
    async fn pump(&self, way: Way, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> bool {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from.read(&mut buffer).await.unwrap_or(0);
            let bytes = &mut buffer[..length];
            match self.fate(way, bytes) {
                Fate::Lost if bytes.is_empty() => {
                    // The other end does not hear of the close either.
                    match way {
                        Way::Request => sleep(ORPHAN_LIFE).await,
                        Way::Reply => std::future::pending().await,
                    }
                    return false;
                }
                Fate::Lost => {}
                Fate::Reset(after) => {
                    let _ = to.write_all(&bytes[..after]).await;
                    return true;
                }
                Fate::Passed(delay) => {
                    if !delay.is_zero() {
                        sleep(delay).await;
                    }
                    if way == Way::Reply {
                        self.rename(bytes);
                    }
                    if bytes.is_empty() || to.write_all(bytes).await.is_err() {
                        return false;
                    }
                }
            }
        }
    }

    fn fate(&self, way: Way, bytes: &[u8]) -> Fate {
        let mut trouble = self.state.trouble.lock().unwrap();
        let mut is_silent = self.number < self.state.silent_below.load(SeqCst);
        let mut fate = Fate::Passed(Duration::ZERO);
        match (&*trouble, way) {
            (Some(Trouble::Silence), _) => is_silent = true,
            (Some(Trouble::SilenceAt(picks)), Way::Request) => is_silent |= picks(bytes),
            (Some(Trouble::LostReplies), Way::Reply) => self.loses_replies.store(true, SeqCst),
            (Some(Trouble::Delay(delay)), Way::Reply) => fate = Fate::Passed(*delay),
            (Some(Trouble::Resets), Way::Reply) if fastrand::u8(..3) == 0 => {
                fate = Fate::Reset(bytes.len() / 2);
            }
            (Some(Trouble::OneResetAt(picks)), Way::Request) if picks(bytes) => {
                *trouble = None;
                fate = Fate::Reset(0);
            }
            _ => {}
        }

        if is_silent {
            self.loses_requests.store(true, SeqCst);
            self.loses_replies.store(true, SeqCst);
        }
        let loses = match way {
            Way::Request => &self.loses_requests,
            Way::Reply => &self.loses_replies,
        };
        if loses.load(SeqCst) { Fate::Lost } else { fate }
    }

    fn rename(&self, bytes: &mut [u8]) {
        for (from, to) in self.state.renames.lock().unwrap().iter() {
            while let Some(at) = bytes.windows(from.len()).position(|window| window == from) {
                bytes[at..at + to.len()].copy_from_slice(to);
            }
        }
    }
}
