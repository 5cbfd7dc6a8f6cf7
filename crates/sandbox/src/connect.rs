//! A Kafka Connect worker, and a stand-alone MirrorMaker.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::path::PathBuf;

use crate::enclosure::{Enclosure, Process};
use crate::jvm::Jvm;
use crate::{Authority, Cluster, Port, Request, STORE_PASSWORD};

/// The plug-ins fail on a worker of another release, so all have the same one.
const ARTIFACTS: [&str; 5] = [
    "org.apache.kafka:connect-runtime:4.3.1",
    "org.apache.kafka:connect-mirror:4.3.1",
    "org.apache.kafka:connect-file:4.3.1",
    "org.apache.kafka:connect-basic-auth-extension:4.3.1",
    "org.slf4j:slf4j-simple:1.7.36",
];
const HEAP_MEGABYTES: u32 = 512;
const BYTES: &str = "org.apache.kafka.connect.converters.ByteArrayConverter";

/// The account of a worker from [`Worker::secured`].
pub const WORKER_USER: &str = "ops";
pub const WORKER_PASSWORD: &str = "planted-worker-password";

/// One distributed worker with MirrorMaker's and the file plug-ins. Dropping it kills it.
pub struct Worker {
    process: Process,
    port: Port,
    tls_port: Option<Port>,
    enclosure: Enclosure,
}

/// MirrorMaker in a process of its own, with no REST API. Dropping it kills it.
pub struct MirrorMaker {
    process: Process,
    _enclosure: Enclosure,
}

impl Worker {
    /// `group` tells the workers of one Kafka cluster apart.
    pub fn start(kafka: &Cluster, group: &str) -> Self {
        Self::start_on(Port::reserve(), kafka, group, &[])
    }

    /// A worker whose address is known before it starts. `more` wins over the sandbox's own settings.
    pub fn start_on(port: Port, kafka: &Cluster, group: &str, more: &[(&str, &str)]) -> Self {
        Self::launch(port, kafka, group, None, more)
    }

    /// A worker that asks for a password. On [`Worker::tls_url`] it also asks for a certificate from `authority`.
    pub fn secured(kafka: &Cluster, group: &str, authority: &Authority) -> Self {
        Self::launch(Port::reserve(), kafka, group, Some(authority), &[])
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.port.address())
    }

    pub fn tls_url(&self) -> String {
        format!("https://{}", self.tls_port.as_ref().expect("only a secured worker has TLS").address())
    }

    /// Prepares a request to the worker's own API.
    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, &format!("{}{path}", self.url())).basic(WORKER_USER, WORKER_PASSWORD)
    }

    /// A place for a file that a connector reads or writes.
    pub fn path(&self, name: &str) -> PathBuf {
        self.enclosure.dir().join(name)
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    pub fn is_running(&self) -> bool {
        self.process.status().is_none()
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    fn launch(port: Port, kafka: &Cluster, group: &str, authority: Option<&Authority>, more: &[(&str, &str)]) -> Self {
        let (enclosure, tls_port) = (Enclosure::new("connect"), authority.map(|_| Port::reserve()));
        let mut settings = common_settings();
        let mut set = |key: &str, value: &str| drop(settings.insert(key.to_owned(), value.to_owned()));
        set("bootstrap.servers", &kafka.bootstrap_servers());
        set("group.id", group);
        set("listeners", &format!("http://{}", port.address()));
        set("key.converter", BYTES);
        set("value.converter", BYTES);
        for kind in ["config", "offset", "status"] {
            set(&format!("{kind}.storage.topic"), &format!("{group}-{kind}"));
        }
        for (key, value) in more {
            set(key, value);
        }
        let mut command = Jvm::new(&ARTIFACTS).command(HEAP_MEGABYTES);
        let certificate = authority.map(|authority| authority.issue("worker", &["127.0.0.1"]));
        if let Some(((authority, certificate), tls_port)) = authority.zip(certificate.as_ref()).zip(tls_port.as_ref()) {
            set("listeners", &format!("http://{},https://{}", port.address(), tls_port.address()));
            set("rest.advertised.listener", "http");
            set("listeners.https.ssl.client.auth", "required");
            for (store, path) in [("keystore", certificate.pkcs12()), ("truststore", authority.jks())] {
                set(&format!("listeners.https.ssl.{store}.location"), &path.to_string_lossy());
                set(&format!("listeners.https.ssl.{store}.password"), STORE_PASSWORD);
            }
            let package = "org.apache.kafka.connect.rest.basic.auth.extension";
            set("rest.extension.classes", &format!("{package}.BasicAuthSecurityRestExtension"));
            enclosure.write("users", format!("{WORKER_USER}={WORKER_PASSWORD}\n"));
            enclosure.write(
                "jaas",
                format!("KafkaConnect {{ {package}.PropertyFileLoginModule required file=\"users\"; }};"),
            );
            command.arg("-Djava.security.auth.login.config=jaas");
        }
        command.arg("org.apache.kafka.connect.cli.ConnectDistributed").arg(write(&enclosure, &settings));
        let worker = Self { process: enclosure.spawn("worker", &mut command), port, tls_port, enclosure };
        worker.process.wait_ready(|| {
            TcpStream::connect(worker.port.address()).map_err(|error| error.to_string())?;
            let status = worker.request("GET", "/health").try_send().map_err(|error| error.to_string())?.status;
            if status == 200 { Ok(()) } else { Err(format!("its health is {status}")) }
        });
        worker
    }
}

impl MirrorMaker {
    /// Starts one flow between two clusters, each given with its alias. It does not wait for the flow to run.
    pub fn start(source: (&str, &Cluster), target: (&str, &Cluster), more: &[(&str, &str)]) -> Self {
        let mut settings = common_settings();
        settings.insert("clusters".to_owned(), format!("{}, {}", source.0, target.0));
        settings.insert(format!("{}->{}.enabled", source.0, target.0), "true".to_owned());
        for (alias, cluster) in [source, target] {
            settings.insert(format!("{alias}.bootstrap.servers"), cluster.bootstrap_servers());
            settings.extend(common_settings().into_iter().map(|(key, value)| (format!("{alias}.{key}"), value)));
        }
        for topic in ["", "checkpoints.topic.", "heartbeats.topic.", "offset-syncs.topic."] {
            settings.insert(format!("{topic}replication.factor"), "1".to_owned());
        }
        for chore in ["refresh.topics", "refresh.groups", "emit.checkpoints"] {
            settings.insert(format!("{chore}.interval.seconds"), "2".to_owned());
        }
        settings.insert("sync.topic.acls.enabled".to_owned(), "false".to_owned());
        settings.extend(more.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())));
        let (enclosure, mut command) = (Enclosure::new("mirror-maker"), Jvm::new(&ARTIFACTS).command(HEAP_MEGABYTES));
        command.arg("org.apache.kafka.connect.mirror.MirrorMaker").arg(write(&enclosure, &settings));
        Self { process: enclosure.spawn("mirror-maker", &mut command), _enclosure: enclosure }
    }

    pub fn log(&self) -> String {
        self.process.log()
    }
}

/// Where a group would resume on `target`, as MirrorMaker's own client library says. Each partition is as `topic-0`.
pub fn translated_offsets(target: &Cluster, source_alias: &str, group: &str) -> BTreeMap<String, i64> {
    let (enclosure, mut command) = (Enclosure::new("translate"), Jvm::new(&ARTIFACTS).command(HEAP_MEGABYTES));
    let source = enclosure.write("TranslateOffsets.java", include_str!("../java/TranslateOffsets.java"));
    command.arg(source).args([&target.bootstrap_servers(), source_alias, group]);
    let (status, output, errors) = enclosure.run("translate", &mut command);
    assert!(status.success(), "the offsets were not translated:\n{errors}");
    let row = |line: &str| line.split_once(' ').map(|(id, offset)| (id.to_owned(), offset.parse().expect("an offset")));
    output.lines().filter_map(row).collect()
}

fn common_settings() -> BTreeMap<String, String> {
    let settings = [
        // The default scans every jar, which takes longer than the rest of the start.
        ("plugin.discovery", "service_load"),
        ("offset.flush.interval.ms", "1000"),
        ("config.storage.replication.factor", "1"),
        ("offset.storage.replication.factor", "1"),
        ("status.storage.replication.factor", "1"),
        ("offset.storage.partitions", "1"),
        ("status.storage.partitions", "1"),
    ];
    settings.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn write(enclosure: &Enclosure, settings: &BTreeMap<String, String>) -> PathBuf {
    let lines: Vec<_> = settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
    enclosure.write("worker.properties", lines.join("\n"))
}
