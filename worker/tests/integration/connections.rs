//! Sentinel's failover, and TLS with a password to each server.

use std::process::{Child, Command, Stdio};

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use rig::needs;
use rig::{DATE, Servers, Shop, Terminal, free_port, root, until};

struct RedisServer(Child);

impl RedisServer {
    async fn start(shop: &Shop, port: u16, settings: &str, flags: &[&str]) -> Self {
        let file = shop.file(
            &format!("{port}.conf"),
            format!(
                "bind 127.0.0.1\nport {port}\ndir {}\n{settings}",
                shop.folder.path().display()
            ),
        );
        let child = Command::new("redis-server")
            .arg(file)
            .args(flags)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        until("Redis listens", async || {
            TcpStream::connect(("127.0.0.1", port)).await.is_ok()
        })
        .await;
        Self(child)
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

async fn add_show(shop: &Shop) {
    let sku = json!({"id": "show", "date": DATE, "price": 1000, "seats": ["A-1", "A-2", "A-3"]});
    shop.import(&[
        json!({"id": "musical", "category": "performance", "name": "달빛 뮤지컬", "region": "부산", "skus": [sku]}),
    ])
    .await
    .exits(0);
}

#[tokio::test]
async fn the_worker_and_the_console_follow_a_sentinel_failover() {
    let (mut shop, [first, second, watcher]) = (Shop::new().await, [(); 3].map(|()| free_port()));
    let common = "save \"\"\nrequirepass secret\nmasterauth secret\nrepl-diskless-sync-delay 0\n";
    let master = RedisServer::start(&shop, first, common, &[]).await;
    let _replica = RedisServer::start(
        &shop,
        second,
        &format!("{common}replicaof 127.0.0.1 {first}"),
        &[],
    )
    .await;
    let says = |url: String, command: &str, words: &str| {
        let words_of = command.split(' ').collect::<Vec<_>>();
        let reply = redis::cmd(words_of[0])
            .arg(&words_of[1..])
            .query::<redis::Value>(&mut redis::Client::open(url).unwrap());
        format!("{reply:?}").contains(words)
    };
    until("the replica is in step", async || {
        says(
            format!("redis://:secret@127.0.0.1:{first}"),
            "INFO replication",
            "state=online",
        )
    })
    .await;
    let watching = format!(
        "sentinel monitor shop 127.0.0.1 {first} 1\nsentinel auth-pass shop secret\nsentinel down-after-milliseconds shop 2000\nsentinel failover-timeout shop 5000"
    );
    let _sentinel = RedisServer::start(&shop, watcher, &watching, &["--sentinel"]).await;
    until("Sentinel knows the replica", async || {
        says(
            format!("redis://127.0.0.1:{watcher}"),
            "SENTINEL replicas shop",
            &second.to_string(),
        )
    })
    .await;

    shop.set(
        "redis_url",
        &format!("redis+sentinel://:secret@127.0.0.1:{watcher}/shop"),
    );
    add_show(&shop).await;
    let (worker, seat) = (
        shop.worker("http,holds").await,
        |name: &str| json!([{"sku_id": "show", "seats": [name]}]),
    );
    let (sold, held) = (
        worker.api.hold("first", seat("A-1"), 900).await,
        worker.api.hold("second", seat("A-2"), 900).await,
    );
    assert_eq!(worker.api.pay(&sold, "before").await, "confirmed");
    let mut console = Terminal::open(&shop, 100, 24, &[]);
    console.press("3", "second").await;

    drop(master);
    console.press("", "REDIS UNREACHABLE").await;
    until("holds are taken again", async || {
        worker.api.try_hold("third", seat("A-3"), 900).await.0 != 503
    })
    .await;
    for taken in ["A-1", "A-2", "A-3"] {
        assert_eq!(worker.api.try_hold("late", seat(taken), 900).await.0, 409);
    }
    assert_eq!(worker.api.pay(&held, "after").await, "confirmed");
    console.press("", "third").await;
}

/// The stack's engine has no security module, so this ends TLS in front of it and asks for the password.
async fn guarded_engine(certificate: &str, key: &str) -> u16 {
    let identity =
        native_tls::Identity::from_pkcs8(certificate.as_bytes(), key.as_bytes()).unwrap();
    let acceptor =
        tokio_native_tls::TlsAcceptor::from(native_tls::TlsAcceptor::new(identity).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            tokio::spawn(async move {
                let (mut client, mut head) = (acceptor.accept(client).await.ok()?, [0; 4096]);
                let length = client.read(&mut head).await.ok()?;
                // shop:secret
                if !String::from_utf8_lossy(&head[..length]).contains("Basic c2hvcDpzZWNyZXQ=") {
                    return client
                        .write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n")
                        .await
                        .ok();
                }
                let mut engine = TcpStream::connect(Servers::address_in("main", "search"))
                    .await
                    .ok()?;
                engine.write_all(&head[..length]).await.ok()?;
                tokio::io::copy_bidirectional(&mut client, &mut engine)
                    .await
                    .map(drop)
                    .ok()
            });
        }
    });
    port
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn every_server_can_be_reached_over_tls_with_a_password_and_an_unknown_certificate_is_refused()
 {
    needs::kafka();
    let (mut servers, [redis_plain, redis_port, kafka_port]) = (
        Servers::start("postgres", "").await,
        [(); 3].map(|()| free_port()),
    );
    let (folder, database) = (
        servers.folder().canonicalize().unwrap(),
        servers.address("postgres"),
    );
    let make = format!(
        "'{}' req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout key.pem -out cert.pem &&
         cat key.pem cert.pem > both.pem && chmod 644 *.pem && cp cert.pem postgres/server.crt && cp key.pem postgres/server.key &&
         chown --reference postgres postgres/server.key && chmod 600 postgres/server.key && sed -i '1i hostssl all shop all scram-sha-256' postgres/pg_hba.conf",
        root().join(".stack/tools/bin/openssl").display()
    );
    assert!(
        Command::new("sh")
            .args(["-c", &make])
            .current_dir(&folder)
            .output()
            .unwrap()
            .status
            .success()
    );
    let [certificate, key, both] =
        ["cert.pem", "key.pem", "both.pem"].map(|name| folder.join(name).display().to_string());

    let mut shop = Shop::with(&[(
        "database_url",
        &format!("postgres://waypost@{database}/postgres"),
    )])
    .await;
    for sql in [
        "ALTER SYSTEM SET ssl = on",
        "SELECT pg_reload_conf()",
        "CREATE ROLE shop LOGIN PASSWORD 'secret' IN ROLE waypost",
    ] {
        shop.sql(sql).await;
    }
    let tls = format!(
        "tls-port {redis_port}\ntls-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no\nrequirepass secret\nsave \"\""
    );
    let _redis = RedisServer::start(&shop, redis_plain, &tls, &[]).await;
    let listeners = format!(
        "PLAINTEXT://{},SASL_SSL://127.0.0.1:{kafka_port}",
        servers.address("kafka")
    );
    servers.kafka_properties = format!(
        "listeners={listeners},CONTROLLER://{}\nadvertised.listeners={listeners}\nlistener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
         ssl.keystore.type=PEM\nssl.keystore.location={both}\nsasl.enabled.mechanisms=PLAIN
         listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_shop=\"secret\";",
        servers.address("controller")
    );
    servers.stack(&["start", "kafka"]).await;
    let engine_port = guarded_engine(
        &std::fs::read_to_string(&certificate).unwrap(),
        &std::fs::read_to_string(&key).unwrap(),
    )
    .await;

    let plain = shop.env.clone();
    for (name, value) in [
        (
            "database_url",
            &*format!("postgres://shop:secret@{database}/postgres?sslmode=verify-full"),
        ),
        (
            "redis_url",
            &format!("rediss://:secret@localhost:{redis_port}"),
        ),
        (
            "search_url",
            &format!("https://shop:secret@localhost:{engine_port}"),
        ),
        ("kafka_brokers", &format!("127.0.0.1:{kafka_port}")),
        ("kafka.properties.security_protocol", "sasl_ssl"),
        ("kafka.properties.sasl_mechanism", "PLAIN"),
        ("kafka.properties.sasl_username", "shop"),
        ("kafka.properties.sasl_password", "secret"),
    ] {
        shop.set(name, value);
    }
    let distrusted = shop.admin(&["doctor"]).await.exits(1).stdout;
    assert!(
        ["postgres", "redis", "kafka", "search"]
            .iter()
            .all(|name| distrusted.contains(&format!("FAILED   {name}"))),
        "{distrusted}"
    );

    shop.env.insert("SSL_CERT_FILE".into(), certificate.clone());
    shop.set("kafka.properties.ssl_ca_location", &certificate);
    add_show(&shop).await;
    let worker = shop.worker("relay,indexing,search").await;
    shop.caught_up().await;
    assert_eq!(shop.found(&["뮤지컬"]).await, ["musical"]);
    assert!(!format!("{distrusted}{}", worker.log()).contains("secret"));
    shop.env = plain;
}
