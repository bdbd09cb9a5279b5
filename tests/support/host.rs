//! A real host to break and fix: systemd as PID 1, journald, D-Bus, sshd and sudo, in namespaces of its own.
//!
//! Its root is in memory, its `/usr` is a read-only view of this machine's, and its only network is its own
//! loopback. `tests/lab/boot` builds it. Two users log in with [`LabHost::key_file`] and may read the journal:
//! `stanch`, who has passwordless `sudo`, and `nosudo`, who has none.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::Command;

use super::programs;
use super::relay::Relay;
use super::wait::until;

const SCRIPT_DEADLINE: Duration = Duration::from_secs(60);
const NODE_EXPORTER_PORT: u16 = 9100;

pub struct LabHost {
    /// Where the host's sshd answers on 127.0.0.1.
    pub ssh_port: u16,
    ssh: Relay,
    exposed: Mutex<Vec<Relay>>,
    init_pid: u32,
    // Declared before `dir`, so that the host ends before its folder goes.
    supervisor: Supervisor,
    dir: TempDir,
}

#[derive(Debug)]
pub struct Output {
    /// The exit code, or -1 if a signal ended the script.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Panics, naming `what`, if it does not start or outlasts the deadline.
    pub async fn within(
        deadline: Duration,
        what: &str,
        running: impl Future<Output = std::io::Result<std::process::Output>>,
    ) -> Self {
        let output = tokio::time::timeout(deadline, running)
            .await
            .unwrap_or_else(|_| panic!("{what} ran for over {deadline:?}"))
            .unwrap_or_else(|error| panic!("{what} did not start: {error}"));
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum KeyKind {
    Ed25519,
    Ecdsa,
    Rsa,
}

/// `tests/lab/host`, which ends the host and cleans up when its input closes.
struct Supervisor(Child);

impl Drop for Supervisor {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().ok();
    }
}

impl LabHost {
    pub async fn boot() -> Self {
        let dir = TempDir::with_prefix("stanch-host-").unwrap();
        let log_file = dir.path().join("boot.log");
        let log = File::create(&log_file).unwrap();
        let child = std::process::Command::new(programs::lab_script("host"))
            .arg(programs::root())
            .arg(dir.path())
            .env_clear()
            .env("PATH", "/usr/bin")
            .stdin(Stdio::piped())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            // Out of reach of Ctrl-C, so that it lives to clean up.
            .process_group(0)
            .spawn()
            .expect("tests/lab/host starts");
        let mut supervisor = Supervisor(child);

        let init_pid = until("the lab host's systemd to start", async || {
            if supervisor.0.try_wait().unwrap().is_some() {
                panic!("the lab host did not boot:\n{}", fs::read_to_string(&log_file).unwrap());
            }
            fs::read_to_string(dir.path().join("init.pid")).ok()?.strip_suffix('\n')?.parse().ok()
        })
        .await;

        let ssh = Relay::start(path_inside(init_pid, "/run/lab/sshd.sock")).await;
        let host = Self { ssh_port: ssh.port, ssh, exposed: Mutex::default(), init_pid, supervisor, dir };
        until("the lab host to finish booting", async || host.succeeds("systemctl is-active lab.target").await).await;

        let (port, key) = (host.ssh_port, host.host_public_key(KeyKind::Ed25519));
        fs::write(host.known_hosts_file(), format!("[127.0.0.1]:{port} {key}\n[localhost]:{port} {key}\n")).unwrap();
        host
    }

    /// The private ed25519 key of both users.
    pub fn key_file(&self) -> PathBuf {
        self.dir.path().join("id_ed25519")
    }

    /// Lists the ed25519 host key for `127.0.0.1` and `localhost` on [`Self::ssh_port`].
    pub fn known_hosts_file(&self) -> PathBuf {
        self.dir.path().join("known_hosts")
    }

    /// The key's type and base64, as they follow the name in a `known_hosts` line.
    pub fn host_public_key(&self, kind: KeyKind) -> String {
        let name = match kind {
            KeyKind::Ed25519 => "ed25519",
            KeyKind::Ecdsa => "ecdsa",
            KeyKind::Rsa => "rsa",
        };
        fs::read_to_string(self.dir.path().join(format!("ssh_host_{name}_key.pub"))).unwrap().trim().to_owned()
    }

    /// Runs a bash script as root inside the host, without going through sshd.
    pub async fn sh(&self, script: &str) -> Output {
        let running = Command::new("nsenter")
            .args(["--all", "--target", &self.init_pid.to_string(), "/bin/bash", "-c", script])
            .env_clear()
            .envs([("PATH", "/usr/sbin:/usr/bin"), ("HOME", "/root")])
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output();
        Output::within(SCRIPT_DEADLINE, &format!("`{script}`"), running).await
    }

    /// Like [`Self::sh`], but panics as soon as a command fails. Returns the standard output.
    pub async fn must(&self, script: &str) -> String {
        let output = self.sh(&format!("set -e\n{script}")).await;
        assert_eq!(output.status, 0, "`{script}` failed on the lab host: {output:?}");
        output.stdout
    }

    pub async fn write_file(&self, path: &str, text: &str) {
        let path = quoted(path);
        self.must(&format!("mkdir -p \"$(dirname {path})\"; printf %s {} >{path}", quoted(text))).await;
    }

    /// Adds or replaces a unit, such as `shop.service`, and does not start it.
    pub async fn install_unit(&self, name: &str, text: &str) {
        self.write_file(&format!("/etc/systemd/system/{name}"), text).await;
        self.must("systemctl daemon-reload").await;
    }

    /// Mounts an empty tmpfs of that size, making the folder if need be.
    pub async fn mount_small_disk(&self, path: &str, mib: u32) {
        let path = quoted(path);
        self.must(&format!("mkdir -p {path}; mount -t tmpfs -o size={mib}m,mode=755 tmpfs {path}")).await;
    }

    /// How many logins sshd has accepted since boot.
    pub async fn ssh_logins(&self) -> usize {
        self.must("cat /var/log/sshd.log").await.lines().filter(|line| line.starts_with("Accepted ")).count()
    }

    /// Drops every open SSH connection. Commands that they started run on, as after a real lost connection.
    pub async fn restart_sshd(&self) {
        self.ssh.drop_connections().await;
        self.must("systemctl stop 'sshd@*.service'; systemctl reset-failed sshd.socket; systemctl restart sshd.socket")
            .await;
    }

    /// Has sshd also answer on the host's own loopback, at [`Self::ssh_port`]. So `localhost` means the same
    /// sshd inside as outside, and `127.0.0.2` is a host that only a jump through this one reaches.
    pub async fn listen_for_ssh_inside(&self) {
        self.must("cp /etc/systemd/system/sshd{,-inside}@.service").await;
        let listen = |address| format!("ListenStream={address}:{}\n", self.ssh_port);
        let socket = format!("[Socket]\n{}{}Accept=yes\n", listen("127.0.0.1"), listen("127.0.0.2"));
        self.install_unit("sshd-inside.socket", &socket).await;
        self.must("systemctl start sshd-inside.socket").await;
    }

    /// Replaces what an earlier call added to sshd's config. It holds from the next connection.
    pub async fn configure_sshd(&self, lines: &str) {
        self.write_file("/etc/ssh/test.conf", lines).await;
    }

    /// Where this machine sees a file or socket of the host.
    pub fn path(&self, path: &str) -> PathBuf {
        path_inside(self.init_pid, path)
    }

    /// Starts node-exporter's systemd and filesystem collectors. Returns their port on 127.0.0.1.
    pub async fn start_node_exporter(&self) -> u16 {
        let unit = format!(
            "[Service]\nUser=nobody\nExecStart=/usr/bin/prometheus-node-exporter \
             --web.listen-address=127.0.0.1:{NODE_EXPORTER_PORT} --collector.disable-defaults \
             --collector.systemd --collector.filesystem \
             --collector.filesystem.mount-points-exclude=^/(dev|proc|run|sys|usr)($$|/)\n"
        );
        self.install_unit("node-exporter.service", &unit).await;
        self.must("systemctl start node-exporter.service").await;
        let connect = format!(": </dev/tcp/127.0.0.1/{NODE_EXPORTER_PORT}");
        until("node-exporter to listen", async || self.succeeds(&connect).await).await;
        self.expose(NODE_EXPORTER_PORT).await
    }

    /// Makes a port of the host's loopback reachable from the test. Returns its port on 127.0.0.1.
    pub async fn expose(&self, port: u16) -> u16 {
        let socket_file = format!("/run/lab/{port}.sock");
        let service = format!("[Service]\nExecStart=/usr/lib/systemd/systemd-socket-proxyd 127.0.0.1:{port}\n");
        self.write_file(&format!("/etc/systemd/system/expose-{port}.service"), &service).await;
        self.install_unit(&format!("expose-{port}.socket"), &format!("[Socket]\nListenStream={socket_file}\n")).await;
        self.must(&format!("systemctl start expose-{port}.socket")).await;

        let relay = Relay::start(path_inside(self.init_pid, &socket_file)).await;
        let outside_port = relay.port;
        self.exposed.lock().unwrap().push(relay);
        outside_port
    }

    async fn succeeds(&self, script: &str) -> Option<()> {
        (self.sh(script).await.status == 0).then_some(())
    }
}

fn path_inside(init_pid: u32, path: &str) -> PathBuf {
    PathBuf::from(format!("/proc/{init_pid}/root{path}"))
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
