//! TLS with a password to each server.
//!
//! Each `secure_` function gives one server the user `shop` and the password `secret`.

use std::{error::Error, process::Command};

use rig::{Daemon, Servers, Shop, free_port, needs, root, succeed};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_native_tls::TlsAcceptor;

use super::{add_show, start_redis};

/// `shop:secret`, as HTTP sends it.
const CREDENTIALS: &str = "Basic c2hvcDpzZWNyZXQ=";

/// The paths of a self-signed certificate for loopback, and of its key.
struct Pem {
    certificate: String,
    key: String,
    /// Both in one file, as Kafka wants them.
    both: String,
    /// Another certificate, and then this one.
    bundle: String,
}

fn run_in_folder(servers: &Servers, script: &str) {
    let mut shell = Command::new("sh");
    succeed(shell.args(["-ec", script]).current_dir(servers.folder()));
}

fn make_certificate(servers: &Servers) -> Pem {
    let openssl = root().join(".stack/tools/bin/openssl");
    let script = format!(
        "'{openssl}' req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout other.pem -out bundle.pem
         '{openssl}' req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost \
             -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -keyout key.pem -out cert.pem
         cat key.pem cert.pem > both.pem
         cat cert.pem >> bundle.pem
         chmod 644 *.pem",
        openssl = openssl.display()
    );
    run_in_folder(servers, &script);

    let folder = servers.folder().canonicalize().unwrap();
    let path = |name| folder.join(name).display().to_string();
    Pem {
        certificate: path("cert.pem"),
        key: path("key.pem"),
        both: path("both.pem"),
        bundle: path("bundle.pem"),
    }
}

async fn secure_postgres(shop: &mut Shop, servers: &Servers) {
    // PostgreSQL refuses a key that others can read, and obeys the first rule that matches.
    let script = "
        cp cert.pem postgres/server.crt
        cp key.pem postgres/server.key
        chown --reference postgres postgres/server.key
        chmod 600 postgres/server.key
        sed -i '1i hostssl all shop all scram-sha-256' postgres/pg_hba.conf";
    run_in_folder(servers, script);

    // One at a time, since ALTER SYSTEM cannot be part of a transaction.
    shop.sql("ALTER SYSTEM SET ssl = on").await;
    shop.sql("SELECT pg_reload_conf()").await;
    let add_user = "CREATE ROLE shop LOGIN PASSWORD 'secret' IN ROLE waypost";
    shop.sql(add_user).await;

    let address = servers.address("postgres");
    let url = format!("postgres://shop:secret@{address}/postgres?sslmode=verify-full");
    shop.set("database_url", &url);
}

async fn secure_redis(shop: &mut Shop, pem: &Pem) -> Daemon {
    let port = free_port();
    let settings = format!(
        r#"tls-port {port}
           tls-cert-file {}
           tls-key-file {}
           tls-auth-clients no
           requirepass secret
           save """#,
        pem.certificate, pem.key
    );
    let server = start_redis(shop, free_port(), &settings, &[]).await;
    shop.set("redis_url", &format!("rediss://:secret@localhost:{port}"));
    server
}

async fn secure_kafka(shop: &mut Shop, servers: &mut Servers, pem: &Pem) {
    let secure = format!("127.0.0.1:{}", free_port());
    let plain = servers.address("kafka");
    let controller = servers.address("controller");
    let keystore = &pem.both;
    servers.kafka_properties = format!(
        r#"listeners=PLAINTEXT://{plain},SASL_SSL://{secure},CONTROLLER://{controller}
        advertised.listeners=PLAINTEXT://{plain},SASL_SSL://{secure}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
        ssl.keystore.type=PEM
        ssl.keystore.location={keystore}
        sasl.enabled.mechanisms=PLAIN
        listener.name.sasl_ssl.plain.sasl.jaas.config=\
            org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="secret";"#
    );
    servers.stack(&["start", "kafka"]).await;

    shop.set("kafka_brokers", &secure);
    shop.set("kafka.properties.security_protocol", "sasl_ssl");
    shop.set("kafka.properties.sasl_mechanism", "PLAIN");
    shop.set("kafka.properties.sasl_username", "shop");
    shop.set("kafka.properties.sasl_password", "secret");
}

/// The stack's engine has no security module, so a proxy ends TLS and asks for the password.
async fn secure_engine(shop: &mut Shop, pem: &Pem) {
    let certificate = std::fs::read(&pem.certificate).unwrap();
    let key = std::fs::read(&pem.key).unwrap();
    let identity = native_tls::Identity::from_pkcs8(&certificate, &key).unwrap();
    let acceptor = TlsAcceptor::from(native_tls::TlsAcceptor::new(identity).unwrap());

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(pass_to_engine(acceptor.clone(), client));
        }
    });

    let url = format!("https://shop:secret@localhost:{port}");
    shop.set("search_url", &url);
}

/// Serves one connection. Only its first request is checked for the password.
async fn pass_to_engine(
    acceptor: TlsAcceptor,
    client: TcpStream,
) -> Result<(), Box<dyn Error + Send + Sync>> {
    let mut client = acceptor.accept(client).await?;
    let mut buffer = [0; 4096];
    let length = client.read(&mut buffer).await?;
    let head = &buffer[..length];

    if String::from_utf8_lossy(head).contains(CREDENTIALS) {
        let mut engine = TcpStream::connect(Servers::address_in("main", "search")).await?;
        engine.write_all(head).await?;
        tokio::io::copy_bidirectional(&mut client, &mut engine).await?;
    } else {
        let refusal = b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n";
        client.write_all(refusal).await?;
    }
    Ok(())
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn every_server_is_reached_over_tls_with_a_password_once_its_certificate_is_trusted() {
    needs::kafka();
    let mut servers = Servers::start("postgres", "").await;
    let mut shop = Shop::with(&[("database_url", &servers.database_url())]).await;
    let plain_settings = shop.env.clone();

    let pem = make_certificate(&servers);
    secure_postgres(&mut shop, &servers).await;
    let _redis = secure_redis(&mut shop, &pem).await;
    secure_kafka(&mut shop, &mut servers, &pem).await;
    secure_engine(&mut shop, &pem).await;

    // An unknown certificate is refused by every client.
    let report = shop.admin(&["doctor"]).await.exits(1).stdout;
    for server in ["postgres", "redis", "kafka", "search"] {
        assert!(report.contains(&format!("FAILED   {server}")), "{report}");
    }
    assert!(!report.contains("secret"), "{report}");
    let says = |server: &str, words: &str| {
        report
            .lines()
            .any(|it| it.contains(server) && it.contains(words))
    };
    assert!(
        says("FAILED   kafka", "certificate verify failed"),
        "{report}"
    );
    assert!(says("FAILED   postgres", "set SSL_CERT_FILE"), "{report}");

    // Once it is trusted, a product finds its way through all four servers.
    shop.env.insert("SSL_CERT_FILE".into(), pem.bundle);
    add_show(&shop).await;
    let worker = shop.worker("relay,indexing,search").await;
    shop.caught_up().await;
    assert_eq!(shop.found(&["뮤지컬"]).await, ["musical"]);
    assert!(!worker.log().contains("secret"));

    // The shop's cleanup does not know the certificate.
    shop.env = plain_settings;
}
