//! Mount namespaces, in which a script can mount what no other process sees.

use std::process::Command;
use std::sync::LazyLock;

/// Linux refuses a user namespace inside a chroot, where root can do without one.
static NAMESPACES: LazyLock<Option<&[&str]>> = LazyLock::new(|| {
    let choices: [&[&str]; 2] = [&["--user", "--mount"], &["--mount"]];
    choices.into_iter().find(|choice| unshare(choice).arg("true").output().is_ok_and(|output| output.status.success()))
});

const UNAVAILABLE: &str = "this needs a mount namespace, but `unshare -rm true` and `unshare -m true` both fail";

pub(crate) fn check_available() -> Result<(), &'static str> {
    if NAMESPACES.is_some() { Ok(()) } else { Err(UNAVAILABLE) }
}

fn namespaces() -> &'static [&'static str] {
    NAMESPACES.expect(UNAVAILABLE)
}

fn unshare(namespaces: &[&str]) -> Command {
    let mut command = Command::new("unshare");
    command.args(namespaces).args(namespaces.contains(&"--user").then_some("--map-root-user"));
    command
}

/// Runs a script in a new namespace. Further arguments reach it from `$0` on.
pub(crate) fn shell(script: &str) -> Command {
    let mut command = unshare(namespaces());
    command.args(["sh", "-c", script]);
    command
}

/// The words to put before a program, so that it sees the mounts of a running [`shell`].
pub(crate) fn enter(shell: u32) -> Vec<String> {
    // Without `--root`, entering would leave a chroot.
    let words = ["nsenter", "--target", &shell.to_string(), "--root", "--preserve-credentials"].map(str::to_owned);
    words.into_iter().chain(namespaces().iter().map(|&flag| flag.to_owned())).collect()
}
