//! The servers that the tests share, and short ways to try settings on them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{fs, thread};

use sandbox::*;
use serde_json::{Value, json};

use crate::support::{self, Api, items};

/// It has characters that mean something in JAAS and in properties files.
pub const PASSWORD: &str = "planted, =password;";
pub const TOPIC: &str = "orders";

pub static RIG: LazyLock<Rig> = LazyLock::new(Rig::start);

/// `admin` may do anything, `viewer` may only describe, and `stranger` may do nothing.
pub struct Rig {
    pub kafka: Cluster,
    pub authority: Authority,
    /// For `CN=admin`.
    pub client: Certificate,
    #[cfg_attr(not(feature = "kerberos"), expect(dead_code))]
    pub kdc: Kdc,
    pub provider: IdentityProvider,
    /// What the listener RELAYED advertises.
    pub relay: Relay,
    /// What the listener ASTRAY advertises.
    pub nowhere: Port,
    pub cmak: Cmak,
}

/// Passes bytes on unread, and counts them.
pub struct Relay {
    pub server: Server,
    state: Arc<RelayState>,
}

#[derive(Default)]
struct RelayState {
    target: OnceLock<String>,
    writes: AtomicUsize,
    clients: Mutex<Vec<TcpStream>>,
}

impl Rig {
    fn start() -> Self {
        let provider = thread::spawn(IdentityProvider::mock);
        let (authority, kdc, relay, nowhere) =
            (Authority::new("sandbox-ca"), Kdc::start(), Relay::start(), Port::reserve());
        let (server, client) = (authority.issue("broker", &["127.0.0.1"]), authority.issue("admin", &[]));
        let kerberos = broker_kerberos(&kdc);
        let provider = provider.join().unwrap();
        let keys = format!("{}/jwks", provider.issuer());
        let users = ["admin", "viewer", "stranger"].map(|user| format!("user_{user}=\"{PASSWORD}\"")).join(" ");
        let plain = ("PLAIN", &*format!("{PLAIN} required {users};"));
        let (scram, oauth) = (&*format!("{SCRAM} required;"), &*format!("{OAUTH} required;"));
        let unsecured = ("OAUTHBEARER", &*format!("{OAUTH} required unsecuredLoginStringClaim_sub=\"broker\";"));
        let all = [plain, ("SCRAM-SHA-256", scram), ("SCRAM-SHA-512", scram), unsecured, ("GSSAPI", &kerberos)];

        let mut builder = Cluster::kraft(KAFKA_4).in_realm(&kdc);
        for name in ["TLS", "MUTUAL", "TWELVE", "RELAYED"] {
            let wanted = if name == "TLS" { "none" } else { "required" };
            builder = builder.secured_listener(name, "SSL").presenting(name, &server).on_listener(
                name,
                "ssl.client.auth",
                wanted,
            );
        }
        for (name, mechanisms) in
            [("SASL", &all[..]), ("BRIEF", &all), ("GUESSED", &[plain]), ("OIDC", &[("OAUTHBEARER", oauth)])]
        {
            builder = builder.secured_listener(name, "SASL_PLAINTEXT").offering(name, mechanisms);
        }
        let validator = "org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler";
        let kafka = (builder.secured_listener("BOTH", "SASL_SSL").presenting("BOTH", &server).offering("BOTH", &all))
            .secured_listener("EXPIRED", "SSL")
            .presenting("EXPIRED", &authority.issue_expired("broker", &["127.0.0.1"]))
            .secured_listener("MISNAMED", "SSL")
            .presenting("MISNAMED", &authority.issue("broker", &["elsewhere.test"]))
            .named_listener("ASTRAY")
            .advertising("ASTRAY", &nowhere.address())
            .advertising("RELAYED", &relay.server.address())
            .on_listener("TWELVE", "ssl.enabled.protocols", "TLSv1.2")
            .on_listener("BRIEF", "connections.max.reauth.ms", 3000)
            .on_listener("OIDC", "oauthbearer.sasl.server.callback.handler.class", validator)
            .on_listener("OIDC", "sasl.oauthbearer.jwks.endpoint.url", &keys)
            .on_listener("OIDC", "sasl.oauthbearer.expected.audience", "kafka")
            .on_listener("OIDC", "sasl.oauthbearer.expected.issuer", provider.issuer())
            .jvm_flag(format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys}"))
            .jvm_flag("-Dorg.slf4j.simpleLogger.log.org.apache.kafka.common.network.Selector=debug")
            .property("num.network.threads", 1)
            .property("ssl.truststore.type", "PEM")
            .property("ssl.truststore.location", authority.pem().display())
            .property("delegation.token.secret.key", "key")
            .property("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
            .property("super.users", "User:ANONYMOUS;User:admin;User:CN=admin")
            .start();
        relay.state.target.set(kafka.address_on(1, "RELAYED").to_owned()).unwrap();

        kafka.create_topic(NewTopic::new(TOPIC, 2, 1));
        kafka.produce(TOPIC, &[(0, 10)]);
        kafka.commit("billing", &[(TOPIC, 0, 4)]);
        thread::scope(|scope| {
            for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
                let (kafka, config) = (&kafka, format!("{mechanism}=[password={SCRAM_PASSWORD}]"));
                let add_user =
                    move || kafka.tools().run(CONFIG_TOOL, &["--alter", "--user", "admin", "--add-config", &config]);
                scope.spawn(add_user);
            }
            let rule = "--add --allow-principal User:viewer --operation Describe --cluster --topic * --group *";
            kafka.tools().run("org.apache.kafka.tools.AclCommand", &rule.split(' ').collect::<Vec<_>>());
        });
        let cmak = cmak().flag("java.security.krb5.conf", kdc.config().display()).start();
        Self { kafka, authority, client, kdc, provider, relay, nowhere, cmak }
    }

    /// A `client.properties` for a listener.
    pub fn properties(&self, listener: &str, protocol: &str, more: &str) -> String {
        format!("bootstrap.servers={}\nsecurity.protocol={protocol}\n{more}\n", self.kafka.address_on(1, listener))
    }

    pub fn trust(&self) -> String {
        format!("ssl.truststore.type=PEM\nssl.truststore.location={}\n", self.authority.pem().display())
    }
}

const CONFIG_TOOL: &str = "org.apache.kafka.tools.ConfigCommand";
/// SASLprep would change it, and Kafka does not.
pub const SCRAM_PASSWORD: &str = "planted-ª-pässword";
pub const PLAIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule";
pub const SCRAM: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";
pub const OAUTH: &str = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule";
pub const KRB5: &str = "com.sun.security.auth.module.Krb5LoginModule";

/// Makes the brokers' principal, and gives their JAAS entry.
pub fn broker_kerberos(kdc: &Kdc) -> String {
    let keytab = kdc.add_principal("kafka/127.0.0.1");
    let options = format!("keyTab=\"{}\" principal=\"kafka/127.0.0.1@{REALM}\"", keytab.display());
    format!("{KRB5} required useKeyTab=true storeKey=true {options};")
}

pub fn plain(user: &str) -> String {
    format!(
        "sasl.mechanism=PLAIN\nsasl.jaas.config={PLAIN} required \\\n  username=\"{user}\" password=\"{PASSWORD}\";\n"
    )
}

pub fn text(path: PathBuf) -> String {
    fs::read_to_string(path).unwrap()
}

/// A `cmak` that logs all it can, and is patient with a busy machine.
pub fn cmak() -> CmakBuilder {
    support::cmak()
        .flag("cmak.log.level", "trace")
        .flag("cmak.timeouts.connect", "30s")
        .flag("cmak.timeouts.request", "30s")
}

/// Runs the connection test, and gives a line for each step.
#[track_caller]
pub fn steps(cmak: &Cmak, path: &str, settings: Value) -> Vec<String> {
    let reply = Api::root(cmak).send("POST", path, settings);
    assert_no_secret(&reply.to_string());
    let line = |check: &Value| {
        let verdict = if check["passed"] == false {
            "failed"
        } else if check["note"] == true {
            "note"
        } else {
            "passed"
        };
        format!("{} {verdict}: {}", check["subject"].as_str().unwrap(), check["detail"].as_str().unwrap())
    };
    items(&reply["checks"]).iter().map(line).collect()
}

/// Tries each `client.properties`, and reports all that go another way than expected. With [`WORKS`] every step must
/// pass; otherwise some step must hold those words.
#[track_caller]
pub fn expect(cmak: &Cmak, cases: &[(String, &str)]) {
    let mut surprises = Vec::new();
    for (properties, words) in cases {
        let steps = steps(cmak, "/connection-test", json!({"clientProperties": properties}));
        let is_clean = *words != WORKS || steps.iter().all(|step| !step.contains(" failed: "));
        if !is_clean || !steps.iter().any(|step| step.contains(words)) {
            surprises.push(format!("{properties:.400}\nexpected {words:?}, got {steps:#?}"));
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n\n"));
    assert_no_secret(&cmak.log());
}

/// The last step, which is reached only if our own connections work.
pub const WORKS: &str = "librdkafka passed: reads the metadata; brokers: 1";

#[track_caller]
pub fn add(cmak: &Cmak, name: &str, properties: &str) {
    Api::root(cmak).send("POST", "/clusters", json!({"name": name, "clientProperties": properties}));
}

/// Waits until the cluster has been read, and shows the topic or does not.
#[track_caller]
pub fn wait_for_topic(cmak: &Cmak, name: &str, visible: bool) {
    Api::cluster(cmak, name).wait_for("/topics", |reply| {
        let polls = items(&reply["freshness"]["sources"]);
        polls.iter().any(|poll| poll["name"] == "metadata" && poll["ageMillis"].is_u64())
            && reply.to_string().contains(&format!("\"{TOPIC}\"")) == visible
    });
}

/// Every password here has "planted" in it. The others are how tokens and the PEM of keys start.
#[track_caller]
pub fn assert_no_secret(text: &str) {
    for mark in ["planted", "eyJhbGci", "eyJraWQi", "MIIE"] {
        assert_eq!(text.lines().find(|line| line.contains(mark)), None, "{mark}");
    }
}

impl Relay {
    fn start() -> Self {
        let state = Arc::new(RelayState::default());
        let shared = state.clone();
        let server = Server::start(move |mut client| {
            let mut broker = TcpStream::connect(shared.target.wait())?;
            shared.clients.lock().unwrap().push(client.try_clone()?);
            let (mut from, mut to) = (broker.try_clone()?, client.try_clone()?);
            thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            let mut buffer = [0; 16384];
            while let count @ 1.. = client.read(&mut buffer)? {
                shared.writes.fetch_add(1, Ordering::SeqCst);
                broker.write_all(&buffer[..count])?;
            }
            broker.shutdown(Shutdown::Both)
        });
        Self { server, state }
    }

    /// About how many requests it has passed on.
    pub fn writes(&self) -> usize {
        self.state.writes.load(Ordering::SeqCst)
    }

    pub fn hang_up(&self) {
        self.state.clients.lock().unwrap().drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}

/// A token endpoint for what a real one will not do. `answer` gives the status and the body.
pub fn endpoint(answer: impl Fn() -> (&'static str, String) + Send + Sync + 'static) -> Server {
    Server::start(move |mut stream| {
        let (mut request, mut byte) = (Vec::new(), [0]);
        while !request.ends_with(b"grant_type=client_credentials") {
            stream.read_exact(&mut byte)?;
            request.extend(byte);
        }
        let (status, body) = answer();
        write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    })
}

/// The client credentials grant, under Java's names.
pub fn oauth(url: &str, options: &str) -> String {
    format!(
        "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url={url}\n\
         sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler\n\
         sasl.jaas.config={OAUTH} required clientId=admin clientSecret=planted-secret {options};"
    )
}
