//! A small file system that can really be filled. It lies in a mount namespace of its own.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::enclosure::{Enclosure, Process};
use crate::{Cmak, CmakBuilder, mounts, wait_until};

const HOLD: &str = r#"mount -t tmpfs -o "size=$0m" tmpfs disk && echo mounted && exec sleep infinity"#;

pub struct SmallDisk {
    /// Keeps the namespace alive.
    holder: Process,
    enclosure: Enclosure,
}

impl SmallDisk {
    /// A disk of 8 MiB.
    pub fn mount() -> Self {
        Self::try_mount(8).unwrap_or_else(|cause| panic!("cannot mount a small disk: {cause}"))
    }

    /// The error says why this machine allows no such disk. It takes only as much memory as is written to it.
    pub fn try_mount(megabytes: u64) -> Result<Self, String> {
        mounts::check_available()?;
        let enclosure = Enclosure::new("disk");
        fs::create_dir(enclosure.dir().join("disk")).expect("create the mount point");
        let holder = enclosure.spawn("unshare", mounts::shell(HOLD).arg(megabytes.to_string()));
        let is_mounted = || holder.log().lines().any(|line| line == "mounted");
        wait_until("mount to end", || (is_mounted() || holder.status().is_some()).then_some(()).ok_or("it runs"));
        if !is_mounted() {
            return Err(holder.tail());
        }
        let disk = Self { holder, enclosure };
        let mut trial = disk.wrap(&Command::new("true"), disk.enclosure.dir());
        let (status, _, errors) = disk.enclosure.run("nsenter", &mut trial);
        if status.success() { Ok(disk) } else { Err(errors.trim().to_owned()) }
    }

    /// The data folder of the server that uses this disk, as that sees it.
    pub fn data_dir(&self) -> PathBuf {
        self.enclosure.dir().join("disk/data")
    }

    /// [`SmallDisk::data_dir`] as all other processes can reach it.
    pub fn data_dir_from_outside(&self) -> PathBuf {
        self.root_from_outside().join("data")
    }

    /// How full it is, from 0 to 100.
    pub fn used_percent(&self) -> u64 {
        let mut stat = Command::new("stat");
        let output = stat.args(["-f", "-c", "%b %a"]).arg(self.root_from_outside()).output().expect("run stat");
        let text = String::from_utf8_lossy(&output.stdout);
        let blocks: Vec<u64> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [total, free] = blocks[..] else { panic!("stat gave no size of the small disk: {output:?}") };
        100 * (total - free) / total
    }

    /// Prepares a server that keeps its data on this disk.
    pub fn cmak(&self, binary: impl AsRef<Path>) -> CmakBuilder {
        mounts::enter(self.holder.id())
            .iter()
            .fold(Cmak::builder("/usr/bin/env"), |cmak, word| cmak.argument(word))
            .argument(&binary.as_ref().display().to_string())
            .flag("cmak.data-dir", self.data_dir().display())
    }

    /// Takes all the room that is left.
    pub fn fill(&self) {
        let mut file = File::options().create(true).append(true).open(self.ballast()).expect("open the ballast");
        let error = std::iter::repeat_with(|| file.write_all(&[1; 4096])).find_map(Result::err);
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::StorageFull));
    }

    pub fn free(&self) {
        fs::remove_file(self.ballast()).expect("remove the ballast");
    }

    /// The same command, for a process that sees this disk and works in `dir`.
    pub(crate) fn wrap(&self, inner: &Command, dir: &Path) -> Command {
        let mut command = Command::new("env");
        command.args(mounts::enter(self.holder.id()));
        // An inherited working folder lies outside the namespace, where Java cannot find its path.
        command.args(["env", "-C"]).arg(dir);
        command.arg(inner.get_program()).args(inner.get_args());
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    fn ballast(&self) -> PathBuf {
        self.root_from_outside().join("ballast")
    }

    fn root_from_outside(&self) -> PathBuf {
        format!("/proc/{}/cwd/disk", self.holder.id()).into()
    }
}
