//! Running the `cmak` binary.

use std::collections::BTreeMap;
use std::env;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde_json::Value;

use crate::enclosure::{Enclosure, Process};
use crate::{Request, Response};

/// Made by [`Cmak::builder`].
#[must_use]
pub struct CmakBuilder {
    binary: PathBuf,
    flags: BTreeMap<String, String>,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    enclosure: Enclosure,
}

/// A running `cmak`. Dropping it kills it and removes its data.
pub struct Cmak {
    process: Process,
    url: String,
    setup: CmakBuilder,
}

impl CmakBuilder {
    /// Passes `-Dkey=value`, in place of any earlier flag for that key.
    pub fn flag(mut self, key: &str, value: impl ToString) -> Self {
        self.flags.insert(key.to_owned(), value.to_string());
        self
    }

    /// Leaves out one of the flags that are passed by default, so that a file or the built-in value decides.
    pub fn without_flag(mut self, key: &str) -> Self {
        self.flags.remove(key);
        self
    }

    /// Passes several flags.
    pub fn flags<'a>(self, flags: impl IntoIterator<Item = (&'a str, impl ToString)>) -> Self {
        flags.into_iter().fold(self, |builder, (key, value)| builder.flag(key, value))
    }

    /// Turns on the features of the shipped file. A `config.file` without a list of its own has only CMAK's.
    pub fn all_features(self) -> Self {
        let features = shipped_features().enumerate();
        features.fold(self, |builder, (index, name)| builder.flag(&format!("application.features.{index}"), name))
    }

    /// Passes an argument as it is, before the flags.
    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.to_owned());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Writes a file into the working folder, where a relative path in a flag finds it.
    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.enclosure.write(name, content);
        self
    }

    /// What [`Cmak::dir`] will be.
    pub fn dir(&self) -> &Path {
        self.enclosure.dir()
    }

    /// Starts the server, and returns once it listens.
    pub fn start(self) -> Cmak {
        let (process, url) = self.serve();
        Cmak { process, url, setup: self }
    }

    /// Runs a `cmak` that is expected to end by itself, and returns its status and all that it printed.
    pub fn run(self) -> (ExitStatus, String) {
        let process = self.spawn();
        (process.wait(), process.log())
    }

    fn serve(&self) -> (Process, String) {
        let process = self.spawn();
        let url = process.wait_ready(|| announced_url(&process.log()).ok_or("no log line gives its URL"));
        (process, url)
    }

    fn spawn(&self) -> Process {
        let mut command = Command::new(&self.binary);
        command.args(&self.arguments).args(self.flags.iter().map(|(key, value)| format!("-D{key}={value}")));
        // CMAK's configuration reads these variables, and a developer's own must not reach the sandbox.
        for (name, _) in env::vars_os() {
            if name.to_str().is_some_and(|name| name == "ZK_HOSTS" || name.starts_with("KAFKA_MANAGER_")) {
                command.env_remove(name);
            }
        }
        self.enclosure.spawn("cmak", command.envs(self.environment.clone()))
    }
}

impl Cmak {
    /// Prepares a server on a free loopback port, with no pid file, in a new working folder that holds its data.
    pub fn builder(binary: impl AsRef<Path>) -> CmakBuilder {
        let enclosure = Enclosure::new("server");
        let data_dir = enclosure.dir().join("data");
        let binary = path::absolute(binary).expect("resolve the path of the binary");
        CmakBuilder { binary, flags: BTreeMap::new(), arguments: Vec::new(), environment: Vec::new(), enclosure }
            .flag("cmak.data-dir", data_dir.display())
            .flag("pidfile.path", "/dev/null")
            .flag("http.address", "127.0.0.1")
            .flag("http.port", 0)
    }

    /// The URL that the server announced, with its context path and no final slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The URL without the context path, to which a link or a `Location` header can be added.
    pub fn origin(&self) -> &str {
        self.url.match_indices('/').nth(2).map_or(&self.url, |(end, _)| &self.url[..end])
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The working folder. The data lies in its `data`.
    pub fn dir(&self) -> &Path {
        self.setup.dir()
    }

    /// What the server has printed, on both streams, since it was last started.
    pub fn log(&self) -> String {
        self.process.log()
    }

    /// How the server ended, or `None` while it runs.
    pub fn status(&self) -> Option<ExitStatus> {
        self.process.status()
    }

    /// Ends the server with SIGKILL.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Sends SIGTERM, and waits for the server to end.
    pub fn terminate(&self) -> ExitStatus {
        self.process.signal("TERM");
        self.process.wait()
    }

    /// Starts the server again on the same data, killing it first if it runs. Its port may change.
    pub fn restart(&mut self) {
        self.kill();
        (self.process, self.url) = self.setup.serve();
    }

    /// [`Cmak::restart`], with a flag added or changed.
    pub fn restart_with(&mut self, key: &str, value: impl ToString) {
        self.setup.flags.insert(key.to_owned(), value.to_string());
        self.restart();
    }

    /// Prepares a request for a path under [`Cmak::url`].
    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, &format!("{}{path}", self.url))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    #[track_caller]
    pub fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.request("POST", path).form(fields).send()
    }

    #[track_caller]
    pub fn send_json(&self, method: &str, path: &str, body: &Value) -> Response {
        self.request(method, path).json(body).send()
    }
}

impl Drop for Cmak {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of cmak ends:\n{}", self.process.tail());
        }
    }
}

/// The names that `conf/application.conf` lists in `application.features`.
pub fn shipped_features() -> impl Iterator<Item = &'static str> {
    include_str!("../../../conf/application.conf").lines().map(str::trim).filter(|line| line.ends_with("Feature"))
}

fn announced_url(log: &str) -> Option<String> {
    // A line without its end may hold half a port number.
    let mut lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let start = lines.find_map(|line| {
        Some(&line[line.find("http://").or(line.find("https://"))?..]).filter(|_| line.contains("listening"))
    })?;
    let url = start.split(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '"').next()?;
    Some(url.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_url_in_any_style_of_log() {
        let cases = [
            ("INFO listening on http://127.0.0.1:41/\n", Some("http://127.0.0.1:41")),
            ("INFO listening url=http://127.0.0.1:41/kafka pid=7\n", Some("http://127.0.0.1:41/kafka")),
            ("{\"message\":\"listening\",\"url\":\"http://127.0.0.1:41\"}\n", Some("http://127.0.0.1:41")),
            ("see http://127.0.0.1:1\nlistening http://127.0.0.1:41\u{1b}[0m\n", Some("http://127.0.0.1:41")),
            ("INFO listening on http://127.0.0.1:4", None),
        ];
        for (log, expected) in cases {
            assert_eq!(announced_url(log).as_deref(), expected, "{log}");
        }
    }
}
