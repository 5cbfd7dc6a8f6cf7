//! The packages, built from the binary under test, installed and run against a real Kafka.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use sandbox::{Cluster, Cmak, CmakBuilder, KAFKA_4, NewTopic, wait_for_equal};
use serde_json::json;
use tempfile::TempDir;

const SETTINGS: &str = "etc/cmak/application.conf";
const ENVIRONMENT: &str = "etc/default/cmak";
const MANUAL: &str = "usr/share/doc/cmak/docs";
const MONITORING: &str = "usr/share/cmak/monitoring";

#[test]
#[ignore = "builds a Debian system, which takes minutes and needs root"]
fn the_debian_package_installs_runs_upgrades_and_leaves_its_state() {
    assert_eq!(shell("id -u", &[]).trim(), "0", "debootstrap and chroot need root");
    let work = TempDir::new().unwrap();
    let [old, new] = ["0.0.1", "0.0.2"].map(|version| pack(work.path(), version, "deb"));
    shell(r#"lintian --allow-root --fail-on error,warning "$1""#, &[&old]);

    let root = &work.path().join("root");
    shell(r#". /etc/os-release && debootstrap --variant=minbase "$VERSION_CODENAME" "$1""#, &[root]);
    let inside =
        |script: &str| shell(r#"DEBIAN_FRONTEND=noninteractive chroot "$1" sh -ec "$2""#, &[root, script.as_ref()]);
    let install = |package: &Path| {
        fs::copy(package, root.join("tmp/cmak.deb")).unwrap();
        inside("apt-get update && apt-get install --yes --no-install-recommends /tmp/cmak.deb");
    };
    install(&old);
    assert!(root.join("etc/systemd/system/multi-user.target.wants/cmak.service").is_symlink());
    assert!(root.join("usr/share/man/man1/cmak.1.gz").is_file());
    holds_the_manual_and_the_monitoring_files(&root.join(MANUAL), &root.join(MONITORING));
    assert_eq!(
        inside("stat -c '%U:%G %a' /etc/cmak /etc/default/cmak /var/lib/cmak"),
        "root:cmak 750\nroot:root 600\ncmak:cmak 700\n"
    );
    // The unit's targets come with systemd, and its manual is looked for outside the root.
    let verify = r#"systemd-analyze verify --root="$1" --man=no --recursive-errors=no "$1/lib/systemd/system/cmak.service" 2>&1"#;
    assert_eq!(
        shell(&format!(r#"cp -rn /lib/systemd/system/*.target "$1/lib/systemd/system/" && {verify}"#), &[root]),
        ""
    );

    let kafka = kafka();
    let cmak = as_the_unit_does(root).start();
    let user: u32 = inside("id -u cmak").trim().parse().unwrap();
    assert_eq!(fs::metadata(format!("/proc/{}", cmak.pid())).unwrap().uid(), user);
    add_cluster(&cmak, &kafka);
    assert!(cmak.terminate().success());

    let edited = [SETTINGS, ENVIRONMENT].map(|file| {
        let text = fs::read_to_string(root.join(file)).unwrap() + "# An edit.\n";
        fs::write(root.join(file), &text).unwrap();
        text
    });
    install(&new);
    assert_eq!(inside("dpkg-query -W -f '${Version}' cmak"), "1:0.0.2");
    assert_eq!([SETTINGS, ENVIRONMENT].map(|file| fs::read_to_string(root.join(file)).unwrap()), edited);
    shows_the_topic(&as_the_unit_does(root).start());

    inside("apt-get purge --yes cmak");
    assert!(!root.join("usr/bin/cmak").exists() && !root.join(SETTINGS).exists());
    install(&new);
    // CMAK's own file names no data folder.
    fs::write(root.join(SETTINGS), "").unwrap();
    shows_the_topic(&as_the_unit_does(root).start());
}

#[test]
#[ignore = "packs the binary twice"]
fn the_rpm_and_the_archive_hold_a_working_cmak() {
    let (work, kafka) = (TempDir::new().unwrap(), kafka());
    let rpm = pack(work.path(), "0.0.1", "rpm");
    let format = "[%{FILENAMES} %{FILEUSERNAME}:%{FILEGROUPNAME} %{FILEMODES:perms} %{FILEFLAGS:fflags}\n]";
    let files = shell(
        r#"rpm --query --dbpath "$1/db" --queryformat "$2" --package "$3""#,
        &[work.path(), format.as_ref(), &rpm],
    );
    for line in [
        "/etc/cmak root:cmak drwxr-x--- ",
        "/etc/cmak/application.conf root:root -rw-r--r-- cn",
        "/etc/default/cmak root:root -rw------- cn",
        "/usr/lib/systemd/system/cmak.service root:root -rw-r--r-- ",
    ] {
        assert!(files.lines().any(|listed| listed == line), "{line} is not in {files}");
    }
    assert!(!files.contains("/var/lib"), "removing the package must leave the state");
    shell(r#"cd "$1" && rpm2cpio "$2" | cpio --extract --make-directories"#, &[work.path(), &rpm]);
    holds_the_manual_and_the_monitoring_files(&work.path().join(MANUAL), &work.path().join(MONITORING));
    let cmak =
        Cmak::builder(work.path().join("usr/bin/cmak")).flag("config.file", work.path().join(SETTINGS).display());
    add_cluster(&cmak.start(), &kafka);

    shell(r#"unzip -q "$2" -d "$1""#, &[work.path(), &pack(work.path(), "0.0.1", "zip")]);
    let home = work.path().join("cmak-0.0.1");
    holds_the_manual_and_the_monitoring_files(&home.join("docs"), &home.join("monitoring"));
    let cmak = Cmak::builder(home.join("bin/cmak")).without_flag("cmak.data-dir").without_flag("pidfile.path").start();
    add_cluster(&cmak, &kafka);
    assert!(home.join("data/cmak.db").is_file());
    assert_eq!(fs::read_to_string(home.join("RUNNING_PID")).unwrap().trim(), cmak.pid().to_string());
}

fn pack(folder: &Path, version: &str, kind: &str) -> PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build.sh");
    let arguments = [script, env!("CARGO_BIN_EXE_cmak"), version, folder.to_str().unwrap(), kind];
    shell(r#""$@""#, &arguments.map(Path::new)).trim().into()
}

#[track_caller]
fn holds_the_manual_and_the_monitoring_files(manual: &Path, monitoring: &Path) {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    shell(r#"diff --recursive --brief "$1" "$2""#, &[&project.join("docs"), manual]);
    shell(r#"diff --recursive --brief "$1" "$2""#, &[&project.join("packaging/monitoring"), monitoring]);
}

/// The user, the environment and the command of the installed unit. A chroot has no systemd to apply the rest.
fn as_the_unit_does(root: &Path) -> CmakBuilder {
    let unit = fs::read_to_string(root.join("lib/systemd/system/cmak.service")).unwrap();
    let value = |key: &str| unit.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect(key);
    let (name, text) = value("Environment").split_once('=').unwrap();
    let chroot = Cmak::builder(shell("command -v chroot", &[]).trim())
        .argument(&format!("--userspec={}:{}", value("User"), value("Group")))
        .argument(root.to_str().unwrap());
    let command = value("ExecStart").split(' ').filter(|word| *word != "$CMAK_OPTS");
    command
        .fold(chroot, CmakBuilder::argument)
        .env(name, text)
        .without_flag("cmak.data-dir")
        .without_flag("pidfile.path")
}

fn kafka() -> Cluster {
    let kafka = Cluster::kraft(KAFKA_4).start();
    kafka.create_topics([NewTopic::new("orders", 3, 1)]);
    kafka
}

fn add_cluster(cmak: &Cmak, kafka: &Cluster) {
    let added = cmak.post_form("/clusters", &[("name", "local"), ("bootstrapServers", &kafka.bootstrap_servers())]);
    assert_eq!(added.status, 200, "{added:?}");
    shows_the_topic(cmak);
}

fn shows_the_topic(cmak: &Cmak) {
    wait_for_equal("the topics", json!({"topics": ["orders"]}), || cmak.get("/api/status/local/topics").json());
}

/// Runs a script, which must succeed, and gives its output.
#[track_caller]
fn shell(script: &str, arguments: &[&Path]) -> String {
    let output = Command::new("bash").args(["-eo", "pipefail", "-c", script, "bash"]).args(arguments).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{script} {arguments:?}:\n{out}{errors}");
    out
}
