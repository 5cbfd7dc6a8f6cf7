//! The Unix socket over which a second terminal reaches the demo. Each connection carries one command and its outcome.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::Shutdown;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{env, thread};

use crate::outcome::{Outcome, catch};

const NAME_VARIABLE: &str = "CMAK_DEMO";

/// Where one demo listens.
pub struct Socket {
    path: PathBuf,
    /// How messages call the demo.
    title: String,
}

/// Commands that come before [`Listener::serve`] wait for it.
pub struct Listener {
    listener: UnixListener,
    /// The system releases it however the demo ends, so it tells a live socket from one that was left behind.
    _lock: File,
}

impl Socket {
    pub fn from_environment() -> Result<Self, String> {
        let name = env::var_os(NAME_VARIABLE).unwrap_or_default();
        Self::named(&sandbox::cache_dir().join("demos"), &name.to_string_lossy())
    }

    fn named(folder: &Path, name: &str) -> Result<Self, String> {
        if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)) {
            return Err(format!("{NAME_VARIABLE} must be a name of letters, digits, - and _"));
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
        made.map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        let title = if name.is_empty() { "demo".to_owned() } else { format!("demo with {NAME_VARIABLE}={name}") };
        Ok(Self { path: folder.join(format!("demo-{name}.socket")), title })
    }

    pub fn listen(&self) -> Result<Listener, String> {
        let failure = |error: io::Error| format!("cannot listen on {}: {error}", self.path.display());
        let lock = File::create(self.path.with_extension("lock")).map_err(failure)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                format!("a {} is running already; stop it, or set {NAME_VARIABLE} to another name", self.title)
            }
            TryLockError::Error(error) => failure(error),
        })?;
        let _ = fs::remove_file(&self.path);
        Ok(Listener { listener: UnixListener::bind(&self.path).map_err(failure)?, _lock: lock })
    }

    /// Returns when the demo has carried the command out.
    pub fn send(&self, words: &[String]) -> Outcome {
        let stream = UnixStream::connect(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                format!("no {} is running; start one with ./dev demo in another terminal", self.title)
            }
            _ => format!("cannot connect to {}: {error}", self.path.display()),
        })?;
        ask(stream, words).map_err(|_| "the demo ended before it answered".to_owned())?
    }
}

impl Listener {
    /// Answers each command on a thread of its own, so that a slow one does not hold `status` up.
    pub fn serve(self, run: impl Fn(&[String]) -> Outcome + Sync) {
        let run = &run;
        thread::scope(|scope| {
            for stream in self.listener.incoming().flatten() {
                // An error means only that the other terminal has left.
                scope.spawn(move || answer(stream, run));
            }
        });
    }
}

fn ask(mut stream: UnixStream, words: &[String]) -> io::Result<Outcome> {
    stream.write_all(&serde_json::to_vec(words)?)?;
    stream.shutdown(Shutdown::Write)?;
    Ok(serde_json::from_str(&io::read_to_string(stream)?)?)
}

fn answer(mut stream: UnixStream, run: impl Fn(&[String]) -> Outcome) -> io::Result<()> {
    let words: Vec<String> = serde_json::from_str(&io::read_to_string(&stream)?)?;
    stream.write_all(&serde_json::to_vec(&catch(|| run(&words)))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_reaches_its_own_demo_and_a_panic_ends_only_its_command() {
        let folder = tempfile::tempdir().unwrap();
        let sockets = ["", "other"].map(|name| Socket::named(folder.path(), name).unwrap());
        for (number, socket) in sockets.iter().enumerate() {
            let listener = socket.listen().unwrap();
            thread::spawn(move || listener.serve(|words| Ok(format!("{number} {}", words.first().expect("a word")))));
        }
        assert_eq!(sockets[0].send(&[]).unwrap_err(), "a word");
        assert_eq!(sockets[0].send(&["a\nb".to_owned()]).unwrap(), "0 a\nb");
        assert_eq!(sockets[1].send(&["c".to_owned()]).unwrap(), "1 c");
    }

    #[test]
    fn a_name_is_taken_only_while_its_demo_runs() {
        let folder = tempfile::tempdir().unwrap();
        let socket = Socket::named(folder.path(), "").unwrap();
        let first = socket.listen().unwrap();
        assert!(socket.listen().is_err_and(|error| error.starts_with("a demo is running already")));
        drop(first);
        assert!(socket.send(&[]).unwrap_err().starts_with("no demo is running"));
        assert!(socket.listen().is_ok());
        assert!(Socket::named(folder.path(), "../up").is_err());
    }
}
