//! A temporary folder and the processes that work in it, all of which end with their owner.

use std::fmt::Debug;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::wait::poll;

/// A JVM on busy cores, or one with thousands of partitions to load, takes many times its usual few seconds.
const START_LIMIT: Duration = Duration::from_secs(180);
const TAIL_LINES: usize = 60;

/// When a group with a frozen member loses its parent, the kernel sends the group SIGHUP, which the guard must outlive.
const GUARD: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";
/// A process that has been sent SIGKILL can still finish a write, so one attempt is not always enough.
const SWEEPER: &str = r#"trap '' HUP INT TERM; read -r _; for _ in 1 2 3 4 5; do rm -rf "$1" && break; sleep 1; done"#;

/// Destructors do not run for statics or after a signal, so the cleaning is left to two small shells.
///
/// The guard leads the process group that every process of the enclosure joins. It reads a pipe that only we hold, and
/// kills the group, itself included, when the pipe closes. That in turn closes the pipe that the sweeper reads, and the
/// sweeper removes the folder.
pub(crate) struct Enclosure {
    dir: PathBuf,
    guard: Child,
    sweeper: Child,
}

impl Enclosure {
    pub fn new(purpose: &str) -> Self {
        let dir = tempfile::Builder::new().prefix(&format!("cmak-{purpose}-")).tempdir().expect("create a temp folder");
        let shell = |script| {
            let mut command = Command::new("sh");
            command.args(["-c", script, "sh"]).process_group(0).stderr(Stdio::null());
            command
        };
        let mut guard = shell(GUARD).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("start sh");
        let guard_output = guard.stdout.take().expect("the guard's output is piped");
        let sweeper = shell(SWEEPER).arg(dir.path()).stdin(guard_output).stdout(Stdio::null()).spawn();
        Self { sweeper: sweeper.expect("start sh"), guard, dir: dir.keep() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Writes a file, with the folders that lead to it, and returns its path.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().expect("the file lies in the enclosure"))
            .and_then(|()| fs::write(&path, content))
            .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
        path
    }

    /// Starts a process whose output, on both streams, goes to one new log file.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        let (file, log) = self.new_file();
        self.start(name, command.stderr(file.try_clone().expect("share the log file")).stdout(file), log)
    }

    /// Runs a process to its end, and returns its status, standard output and standard error.
    pub fn run(&self, name: &str, command: &mut Command) -> (ExitStatus, String, String) {
        let (output_file, output) = self.new_file();
        let (log_file, log) = self.new_file();
        let process = self.start(name, command.stdout(output_file).stderr(log_file), log);
        (process.wait(), read_text(&output), process.log())
    }

    fn start(&self, name: &str, command: &mut Command, log: PathBuf) -> Process {
        let group = i32::try_from(self.guard.id()).expect("a process id fits in 32 bits");
        let child = command.current_dir(&self.dir).stdin(Stdio::null()).process_group(group).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {:?} for {name}: {error}", command.get_program()));
        Process { name: name.to_owned(), child: Mutex::new(child), log }
    }

    fn new_file(&self) -> (File, PathBuf) {
        let file = tempfile::Builder::new().suffix(".log").append(true).tempfile_in(&self.dir);
        file.expect("create a log file").keep().expect("keep the log file")
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        // Waiting closes the guard's input first, which sets the cleaning off.
        let _ = self.guard.wait();
        let _ = self.sweeper.wait();
    }
}

/// A process of an enclosure. Dropping it kills it.
pub(crate) struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    pub fn id(&self) -> u32 {
        locked(&self.child).id()
    }

    pub fn log(&self) -> String {
        read_text(&self.log)
    }

    /// How the process ended, or `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        locked(&self.child).try_wait().expect("ask for a child's status")
    }

    /// Sends a signal, given by its name without `SIG`.
    pub fn signal(&self, signal: &str) {
        // The id cannot pass to another process before we collect the status, and the lock keeps us from doing so.
        let mut child = locked(&self.child);
        let sent = matches!(child.try_wait(), Ok(None))
            && Command::new("sh")
                .args(["-c", &format!("kill -s {signal} {}", child.id())])
                .status()
                .is_ok_and(|status| status.success());
        if !sent {
            self.fail(&format!("was not running when it was sent SIG{signal}"));
        }
    }

    pub fn kill(&self) {
        let mut child = locked(&self.child);
        let _ = child.kill();
        let _ = child.wait();
    }

    pub fn wait(&self) -> ExitStatus {
        poll(START_LIMIT, || self.status().ok_or(()))
            .unwrap_or_else(|()| self.fail(&format!("did not end within {START_LIMIT:?}")))
    }

    /// Waits for `ready` to pass. If the process ends first, or takes too long, this panics with the end of its log.
    pub fn wait_ready<T, State: Debug>(&self, mut ready: impl FnMut() -> Result<T, State>) -> T {
        poll(START_LIMIT, || {
            self.assert_running();
            ready()
        })
        .unwrap_or_else(|state| self.fail(&format!("was not ready after {START_LIMIT:?}: {state:?}")))
    }

    pub fn assert_running(&self) {
        if let Some(status) = self.status() {
            self.fail(&format!("ended with {status}"));
        }
    }

    pub fn tail(&self) -> String {
        let log = self.log();
        // Stack frames and Kafka's dump of its configuration start with a tab, and would crowd out the cause.
        let lines: Vec<&str> = log.lines().filter(|line| !line.starts_with('\t')).collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    fn fail(&self, problem: &str) -> ! {
        panic!("{} {problem}. Its log ends:\n{}", self.name, self.tail())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A test that fails while it holds a lock must not fail the other tests that share the sandbox.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn read_text(path: &Path) -> String {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}
