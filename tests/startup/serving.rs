//! A server's life: its address, log, pid file and stop.

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use sandbox::{Cmak, CmakBuilder, wait_for_equal};
use serde_json::Value;
use tempfile::TempDir;

use crate::{BINARY, Install};

fn cmak() -> CmakBuilder {
    Cmak::builder(BINARY)
}

/// The one line, apart from the log, with which a start fails.
#[track_caller]
fn failure(builder: CmakBuilder) -> String {
    let (status, output) = builder.run();
    let lines: Vec<_> = output.lines().filter(|line| !line.starts_with("time=")).collect();
    assert_eq!((status.code(), lines.len()), (Some(1), 1), "{output}");
    assert!(!output.contains("listening"), "{output}");
    lines[0].to_owned()
}

#[test]
fn it_serves_where_it_says_with_the_flags_of_a_jvm_noted() {
    let cmak = cmak().without_flag("http.address").argument("-J-Xmx1g").argument("-J-Dplay.http.context=/kafka/");
    let cmak = cmak.flag("cmak.poll.lags", "1s").start();
    assert!(cmak.url().starts_with("http://127.0.0.1:") && cmak.url().ends_with("/kafka"), "{}", cmak.url());
    assert_eq!(cmak.get("/api/health").status, 200);
    let log = cmak.log();
    assert!(log.contains("no effect: -Xmx1g") && log.contains("the nearest is cmak.poll.lag"), "{log}");
    assert!(log.lines().all(|line| line.starts_with("time=")) && !log.contains('\x1b'), "{log}");
}

#[test]
fn the_log_can_be_json_and_holds_no_secret() {
    let cmak = (cmak().flag("cmak.log.format", "json").flag("cmak.log.level", "trace"))
        .flag("cmak.clusters.a.enabled", false)
        .flag("cmak.clusters.a.bootstrap-servers", "127.0.0.1:1")
        .flag("cmak.clusters.a.jaas-config", "M required password=\"hunter2\";")
        .env("KAFKA_MANAGER_PASSWORD", "hunter2")
        .start();
    assert!(cmak.terminate().success());
    let events: Vec<Value> = cmak.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(events.iter().any(|event| event["message"] == "listening" && event["url"] == cmak.url()));
    assert!(!cmak.log().contains("hunter2"));
}

#[test]
fn either_signal_stops_it_cleanly_even_with_a_request_half_sent() {
    for (signal, sent) in [("TERM", "GET /api/health HTTP/1.1\r\n"), ("INT", "")] {
        let cmak = cmak().flag("pidfile.path", "cmak.pid").flag("cmak.log.level", "error").start();
        let pid_file = cmak.dir().join("cmak.pid");
        assert_eq!(fs::read_to_string(&pid_file).unwrap(), cmak.pid().to_string());
        let mut client = TcpStream::connect(cmak.origin().trim_start_matches("http://")).unwrap();
        client.write_all(sent.as_bytes()).unwrap();
        assert_eq!(cmak.get("/api/health").status, 200);

        let kill = format!("kill -{signal} {}", cmak.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        wait_for_equal("the exit status", Some(0), || cmak.status().and_then(|status| status.code()));
        assert!(!pid_file.exists() && cmak.log().contains(&format!("signal=SIG{signal}")));
    }
}

#[test]
fn an_install_keeps_its_pid_file_and_data_and_restarts_after_a_kill() {
    let install = Install::new(&[]);
    let builder = || Cmak::builder(install.binary()).without_flag("pidfile.path");
    let mut cmak = builder().without_flag("cmak.data-dir").start();
    let pid = || fs::read_to_string(install.path("RUNNING_PID")).unwrap();
    assert!(install.path("data").is_dir() && cmak.log().contains(install.path("data").to_str().unwrap()));

    assert!(failure(builder()).contains(&format!("already running as process {}", cmak.pid())));
    cmak.kill();
    assert_eq!(pid(), cmak.pid().to_string());
    cmak.restart();
    assert_eq!(pid(), cmak.pid().to_string());
    assert!(cmak.terminate().success() && !install.path("RUNNING_PID").exists());
}

#[test]
fn a_stale_pid_file_is_replaced_even_if_its_number_is_in_use_again() {
    let cmak = cmak().file("pid", format!("{:020}\n", std::process::id())).flag("pidfile.path", "pid").start();
    assert_eq!(fs::read_to_string(cmak.dir().join("pid")).unwrap(), cmak.pid().to_string());
}

#[test]
fn only_a_pid_file_that_was_asked_for_must_be_written() {
    // A dangling link stands in for missing rights, which do not stop root.
    let install = Install::new(&[]);
    std::os::unix::fs::symlink("gone/pid", install.path("RUNNING_PID")).unwrap();
    let running = Cmak::builder(install.binary()).without_flag("pidfile.path").start();
    assert!(running.log().contains("running without a pid file"));

    assert!(failure(cmak().flag("pidfile.path", "gone/pid")).contains("cannot write the pid file gone/pid"));
    let notes = install.path("notes");
    fs::write(&notes, "keep me").unwrap();
    assert!(failure(cmak().flag("pidfile.path", notes.display())).contains("is not a pid file"));
    assert_eq!(fs::read_to_string(notes).unwrap(), "keep me");
}

#[test]
fn a_bare_binary_keeps_its_data_in_the_users_folder() {
    let home = TempDir::new().unwrap();
    let cmak = cmak().without_flag("cmak.data-dir").without_flag("pidfile.path");
    let cmak = cmak.env("XDG_DATA_HOME", home.path().to_str().unwrap()).start();
    assert!(home.path().join("cmak").is_dir() && !cmak.dir().join("RUNNING_PID").exists());
}

#[test]
fn a_port_or_data_folder_in_use_is_named() {
    let dir = TempDir::new().unwrap();
    let pid_file = dir.path().join("pid");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let line = failure(cmak().flag("http.port", address.port()).flag("pidfile.path", pid_file.display()));
    assert!(line.contains(&format!("cannot listen on {address}: Address")) && !pid_file.exists(), "{line}");

    let first = cmak().start();
    let data_dir = first.dir().join("data");
    let line = failure(cmak().flag("cmak.data-dir", data_dir.display()));
    assert!(line.contains(data_dir.to_str().unwrap()), "{line}");
    assert_eq!(first.get("/api/health").status, 200);
}
