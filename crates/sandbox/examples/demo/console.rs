//! The demo's cmak, which can be stopped and started again on the same port and data.

use std::collections::BTreeMap;
use std::path::{self, PathBuf};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use sandbox::{Cmak, Port, locked};

use crate::command::ProcessAction;
use crate::outcome::{Outcome, row, tail};
use crate::settings::{self, Addresses};

const USUAL_PORT: u16 = 9000;
const CONFIG_NAME: &str = "application.conf";

/// The visitor's `-D` flags.
pub type Flags = BTreeMap<String, String>;

pub struct Console {
    pub binary: PathBuf,
    /// Its working folder, which goes when the demo ends.
    pub dir: PathBuf,
    pub config: PathBuf,
    pub data_dir: PathBuf,
    process: Mutex<Process>,
    _port: Port,
}

struct Process {
    cmak: Cmak,
    /// While this is true, an end is news to the visitor.
    should_run: bool,
}

impl Console {
    pub fn start(binary: PathBuf, mut flags: Flags, addresses: &Addresses) -> Self {
        let port = Port::claim(USUAL_PORT).unwrap_or_else(Port::reserve);
        let builder = Cmak::builder(&binary);
        let dir = builder.dir().to_owned();
        let config = dir.join(CONFIG_NAME);
        let mut take_path = |key: &str| flags.remove(key).and_then(|given| path::absolute(given).ok());
        let own_file = take_path("config.file");
        let data_dir = take_path("cmak.data-dir").unwrap_or_else(|| dir.join("data"));
        let cmak = builder
            .file(CONFIG_NAME, settings::text(own_file.as_deref(), port.number(), &data_dir, addresses))
            .flag("config.file", config.display())
            .flag("cmak.data-dir", data_dir.display())
            .without_flag("http.port")
            .flags(flags.iter().map(|(key, value)| (key.as_str(), value)))
            .start();
        Self { binary, dir, config, data_dir, process: Mutex::new(Process { cmak, should_run: true }), _port: port }
    }

    pub fn url(&self) -> String {
        locked(&self.process).cmak.url().to_owned()
    }

    /// What it has printed since it was last started.
    pub fn log(&self) -> String {
        locked(&self.process).cmak.log()
    }

    pub fn change(&self, action: ProcessAction) -> Outcome {
        let mut process = locked(&self.process);
        let is_running = process.cmak.status().is_none();
        match action {
            ProcessAction::Start if is_running => Err("cmak is running already".to_owned()),
            ProcessAction::Start => {
                process.cmak.restart();
                process.should_run = true;
                Ok(format!("cmak is at {}/", process.cmak.url()))
            }
            _ if !is_running => Err("cmak is not running".to_owned()),
            ProcessAction::Stop => {
                process.should_run = false;
                process.cmak.terminate();
                Ok(format!("cmak has shut down. Its data stays in {}", self.data_dir.display()))
            }
            ProcessAction::Kill => {
                process.should_run = false;
                process.cmak.kill();
                Ok(format!("cmak was killed. Its data stays in {}", self.data_dir.display()))
            }
        }
    }

    /// Tells the visitor whenever cmak ends by itself.
    pub fn watch(&self) {
        loop {
            thread::sleep(Duration::from_secs(1));
            let mut process = locked(&self.process);
            if process.should_run
                && let Some(status) = process.cmak.status()
            {
                process.should_run = false;
                println!("{}", tail(&process.cmak.log()));
                println!("cmak ended with {status}. `./dev demo start cmak` starts it again.");
            }
        }
    }

    pub fn status(&self) -> Vec<String> {
        let is_running = locked(&self.process).cmak.status().is_none();
        vec![
            row("server", if is_running { "running" } else { "stopped" }, &format!("{}/", self.url())),
            row("binary", "", &self.binary.to_string_lossy()),
            row("config file", "", &self.config.to_string_lossy()),
            row("data folder", "", &self.data_dir.to_string_lossy()),
        ]
    }
}
