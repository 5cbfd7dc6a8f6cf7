//! The keys of the process itself: where it listens, its pid file and its log.

use std::net::IpAddr;

use tracing::level_filters::LevelFilter;

use super::hocon::units;
use super::reader::{self, Key, Reader, expected};
use super::report::{Finding, Severity};
use super::{Environment, Log, LogFormat, PidFile};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Http {
    /// A host name or an IP address, without brackets.
    pub address: String,
    /// Zero takes any free port.
    pub port: u16,
    /// Empty, or a path such as `/cmak` with no slash at its end.
    pub context: String,
    /// Whether the context was written with that slash, so that the first page is also expected there.
    pub context_had_slash: bool,
    pub max_body_bytes: usize,
}

impl Default for Http {
    fn default() -> Self {
        Self {
            address: "127.0.0.1".to_owned(),
            port: 9000,
            context: String::new(),
            context_had_slash: false,
            max_body_bytes: 100 * 1024,
        }
    }
}

/// Play's long form of a key, and the short one that it overrides.
pub(super) fn play_keys(short: &str) -> [Key; 2] {
    [Key::new("play.server").join(short), Key::new(short)]
}

pub(super) fn http(reader: &mut Reader) -> Http {
    let default = Http::default();
    let address_keys = play_keys("http.address");
    if reader.find(&address_keys).is_none() {
        let message = "http.address is not set, so anyone who can reach this machine can use the console, which has \
                       no login; set it to 127.0.0.1, or to 0.0.0.0 if that is meant";
        reader.findings.push(Finding { severity: Severity::Warning, place: None, message: message.to_owned() });
    }
    let body_key = [Key::new("play.http.parser.maxMemoryBuffer")];
    let context = reader.get_or(&[Key::new("play.http.context")], "/", context).unwrap_or(default.context);
    Http {
        address: reader.get_or(&address_keys, "0.0.0.0", address).unwrap_or(default.address),
        port: reader.get_or(&play_keys("http.port"), &default.port.to_string(), port).unwrap_or(default.port),
        context_had_slash: context.len() > 1 && context.ends_with('/'),
        context: context.trim_end_matches('/').to_owned(),
        max_body_bytes: (reader.get_or(&body_key, &format!("{}KiB", default.max_body_bytes / 1024), body_size))
            .unwrap_or(default.max_body_bytes),
    }
}

fn address(text: &str) -> Result<String, String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let is_name = !bare.is_empty() && bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    if is_name || bare.parse::<IpAddr>().is_ok() {
        Ok(bare.to_owned())
    } else {
        Err(expected("an IP address or a host name, without a port", text))
    }
}

fn port(text: &str) -> Result<u16, String> {
    if text == "disabled" {
        return Err("is disabled, but this version has no HTTPS to serve instead; give it a port".to_owned());
    }
    reader::integer(0..=65535)(text)
}

/// The prefix goes into routes, links and headers as it is, so it is held to what needs no escaping in any of them.
fn context(text: &str) -> Result<String, String> {
    let path = text.strip_suffix('/').unwrap_or(text);
    let is_safe = |segment: &str| {
        !matches!(segment, "" | "." | "..")
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte))
    };
    if text.starts_with('/') && text.len() <= 256 && path.split('/').skip(1).all(is_safe) {
        Ok(text.to_owned())
    } else {
        Err(expected("a path such as /cmak, which starts with / and holds letters, digits and - . _ ~", text))
    }
}

fn body_size(text: &str) -> Result<usize, String> {
    let size = units::size(text).filter(|size| (1 << 10..=1 << 30).contains(size));
    size.and_then(|size| size.try_into().ok()).ok_or_else(|| expected("a size from 1KiB to 1GiB, such as 512k", text))
}

pub(super) fn pid_file(reader: &mut Reader, environment: &Environment) -> PidFile {
    let keys = play_keys("pidfile.path");
    match reader.get(&keys, reader::optional_text) {
        Some(Some(path)) if path != "/dev/null" => PidFile::Chosen(path.into()),
        Some(_) => PidFile::None,
        None => {
            let path = environment.install_dir.as_ref().map(|dir| dir.join("RUNNING_PID"));
            reader.show_default(&keys[0], format!("{:?}", path.as_deref().unwrap_or("/dev/null".as_ref())));
            path.map_or(PidFile::None, PidFile::Default)
        }
    }
}

pub(super) fn log(reader: &mut Reader) -> Log {
    let default = Log::default();
    let format = |text: &str| match text.to_ascii_lowercase().as_str() {
        "text" => Ok(LogFormat::Text),
        "json" => Ok(LogFormat::Json),
        _ => Err(expected("text or json", text)),
    };
    Log {
        format: reader.get_or(&Key::product("log.format"), "text", format).unwrap_or(default.format),
        level: reader.get_or(&Key::product("log.level"), &default.level, level).unwrap_or(default.level),
    }
}

/// Stricter than the log filter's own parser, which takes a misspelt level for a module and then logs nothing.
fn level(text: &str) -> Result<String, String> {
    let is_level = |text: &str| !text.is_empty() && text.parse::<LevelFilter>().is_ok();
    let is_module =
        |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
    let is_valid = |part: &&str| match part.split_once('=') {
        Some((module, level)) => is_module(module) && is_level(level),
        None => is_level(part),
    };
    let parts: Vec<_> = text.split(',').map(str::trim).collect();
    if parts.iter().all(is_valid) {
        Ok(parts.join(","))
    } else {
        Err(expected("error, warn, info, debug, trace or off, or a list such as \"info,cmak::kafka=debug\"", text))
    }
}
