//! Getting into a host: addresses, agents, certificates, `known_hosts` and jump hosts, against real OpenSSH.

use std::cell::Cell;

use serde_json::{Value, json};

use crate::{
    fixture::{assert_says, started},
    hosts::with_playbook,
    support::{
        daemon::Stanch,
        host::{KeyKind, LabHost},
        wait::{free_port, until},
    },
};

/// Keys that no sshd trusts until a test says so.
const KEYS: &str = "for name in ca other_ca user stranger; do ssh-keygen -q -N '' -C '' -t ed25519 -f $name; done";
/// What every script of [`Lab::run`] starts with.
const FUNCTIONS: &str = r#"
cd /root
export SSH_AUTH_SOCK=/root/agent
key() { cut -d' ' -f1,2 "$1.pub"; }
certify_host() { ssh-keygen -q -I host -h "$@" /etc/ssh/ssh_host_ed25519_key.pub; }
host=/etc/ssh/ssh_host_ed25519_key
"#;
const HOST_CERTIFICATE: &str = "HostCertificate /etc/ssh/ssh_host_ed25519_key-cert.pub\n";
const USER_AUTHORITY: &str = "TrustedUserCAKeys /root/ca.pub\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum OpenSsh {
    Agrees,
    Differs,
}

struct Lab {
    host: LabHost,
    alerts: Cell<usize>,
}

impl Lab {
    async fn boot() -> Self {
        let lab = Self { host: LabHost::boot().await, alerts: Cell::new(0) };
        lab.host.listen_for_ssh_inside().await;
        std::fs::copy(lab.host.key_file(), lab.host.path("/root/authorized")).unwrap();
        lab.run(&format!("{KEYS}; echo \"* $(key $host)\" > known_hosts; : > more_hosts")).await;
        lab
    }

    async fn run(&self, script: &str) -> String {
        self.host.must(&format!("{FUNCTIONS}port={}\n{script}", self.host.ssh_port)).await
    }

    fn file(&self, name: &str) -> Value {
        json!(self.host.path(&format!("/root/{name}")))
    }

    /// The usual `ssh`, with `changes`. A null removes a key.
    fn ssh(&self, changes: Value) -> Value {
        let mut ssh = json!({
            "user": "stanch", "port": self.host.ssh_port, "key": {"file": self.file("authorized")},
            "known_hosts": [self.file("known_hosts"), self.file("more_hosts")],
        });
        ssh.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        ssh
    }

    fn jump(&self) -> Value {
        json!({"host": "localhost", "port": self.host.ssh_port})
    }

    /// Every `web-*` is the lab host, and each gets a connection of its own.
    async fn daemon(&self, changes: Value) -> Stanch {
        started(daemon_for(json!([{"match": "web-*", "address": "localhost", "ssh": self.ssh(changes)}]))).await
    }

    /// Whether a session got into that host, and what it shows, on one line.
    async fn visit(&self, stanch: &Stanch, name: &str) -> (bool, String) {
        let alert = format!("A{}", self.alerts.replace(self.alerts.get() + 1));
        let id = stanch.fire(json!({"alertname": alert, "instance": name})).await;
        let got_in = stanch.wait_for(&id, "done").await["outcome"] == "diagnosed";
        let shown = stanch.cli(&["show", &id]).await.stdout;
        (got_in, shown.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    fn new_name(&self) -> String {
        format!("web-{}", self.alerts.get())
    }

    async fn gets_in(&self, stanch: &Stanch, name: &str, user: &str) -> String {
        let (got_in, shown) = self.visit(stanch, name).await;
        assert!(got_in, "{shown}");
        assert_says(&shown, &[&format!("$ id -un {user}")]);
        shown
    }

    async fn is_kept_out(&self, stanch: &Stanch, name: &str, advice: &[&str]) {
        let (got_in, shown) = self.visit(stanch, name).await;
        assert!(!got_in, "{shown}");
        assert_says(&shown, advice);
    }

    async fn openssh_gets_in(&self) -> bool {
        let ssh = "ssh -F none -i authorized -p $port -oBatchMode=yes -oStrictHostKeyChecking=yes -oUpdateHostKeys=no \
                   -oIdentityAgent=none -oUserKnownHostsFile='/root/known_hosts /root/more_hosts' stanch@localhost";
        self.run(&format!("{ssh} echo in || true")).await == "in\n"
    }

    /// Each script writes the `known_hosts` files. With advice, stanch must refuse and say it.
    async fn compare_with_openssh(&self, cases: &[(&str, Option<&str>)], openssh: OpenSsh) {
        let stanch = self.daemon(json!({})).await;
        for (script, advice) in cases {
            self.run(&format!(": > more_hosts; {{ {script}; }} > known_hosts")).await;
            let logins = self.host.ssh_logins().await;
            let (got_in, shown) = self.visit(&stanch, &self.new_name()).await;
            assert_eq!(got_in, advice.is_none(), "{script}\n{shown}");
            assert!(shown.contains(advice.unwrap_or("$ id -un stanch")), "{script}\n{shown}");
            assert_eq!(self.host.ssh_logins().await - logins, usize::from(got_in), "{script}");
            let seen = if self.openssh_gets_in().await == got_in { OpenSsh::Agrees } else { OpenSsh::Differs };
            assert_eq!(seen, openssh, "{script}");
        }
    }

    /// How many logins came through the relay, and how many from the host's own loopback.
    async fn logins_from_outside_and_inside(&self) -> (usize, usize) {
        let inside =
            self.run("grep -c '^Accepted .* from 127' /var/log/sshd.log || true").await.trim().parse().unwrap();
        (self.host.ssh_logins().await - inside, inside)
    }

    async fn start_agent(&self) {
        self.run("systemd-run --quiet --unit agent ssh-agent -D -a /root/agent").await;
        let answers = async || self.run("ssh-add -l || true").await.contains("no identities").then_some(());
        until("the agent to listen", answers).await;
    }
}

fn daemon_for(hosts: Value) -> Stanch {
    let mut stanch = with_playbook(Stanch::new(), json!({"who": "id -un"}), None);
    stanch.config["hosts"] = hosts;
    stanch.config["limits"] = json!({"sessions_per_minute": 1000});
    stanch
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_name_is_mapped_to_an_address_and_its_key_is_looked_up_there() {
    let lab = Lab::boot().await;
    let stanch = started(daemon_for(json!([
        {"match": "web-1", "address": "127.0.0.1", "ssh": lab.ssh(json!({}))},
        {"match": "*", "address": "{name}.internal.test", "ssh": lab.ssh(json!({"jump": lab.jump()}))},
    ])))
    .await;
    lab.run("echo \"[web-1]:$port $(key $host)\" > known_hosts").await;
    lab.is_kept_out(&stanch, "web-1", &["web-1 at 127.0.0.1", "no key for [127.0.0.1]:"]).await;

    lab.run("echo \"127.0.0.1,localhost,*.internal.test $(key $host)\" > known_hosts").await;
    lab.run("echo 127.0.0.2 db-1.internal.test 127.0.0.2.internal.test >> /etc/hosts").await;
    lab.is_kept_out(&stanch, "127.0.0.2:9100", &["makes no host name in the `address` pattern"]).await;
    assert_eq!(lab.host.ssh_logins().await, 0);
    assert_says(&lab.gets_in(&stanch, "web-1:9100", "stanch").await, &["host/web-1"]);
    assert_says(&lab.gets_in(&stanch, "db-1", "stanch").await, &["host/db-1"]);
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn known_hosts_is_read_as_openssh_reads_it() {
    const UNKNOWN: Option<&str> = Some("there is no key for [localhost]:");
    const CHANGED: Option<&str> = Some("is not the one in");
    const REVOKED: Option<&str> = Some("Give the host a new key");
    let cases = [
        (r#"echo "db,[LocalHost]:$port $(key $host) a comment""#, None),
        (r#"printf '# keys\r\n\r\nbroken\r\n \t[localhost]:%s\t\t%s\r\n' $port "$(key $host | tr ' ' '\t')""#, None),
        (r#"printf '[localhost]:%s %s caf\xe9' $port "$(key $host)""#, None),
        (r##"echo "#,[localhost]:$port $(key $host)""##, UNKNOWN),
        (r#"echo "@trusted [localhost]:$port $(key $host)""#, UNKNOWN),
        (r#"echo "[localhost]:$port ssh-rsa $(key $host | cut -d' ' -f2)""#, UNKNOWN),
        (r#"echo "[localhost]:$port $(key $host)" > plain; ssh-keygen -Hf plain >&2; grep '^|1|' plain"#, None),
        (r#"echo "localhost $(key $host)" > plain; ssh-keygen -Hf plain >&2; grep '^|1|' plain"#, None),
        (r#"echo "elsewhere $(key $host)" > plain; ssh-keygen -Hf plain >&2; grep '^|1|' plain"#, UNKNOWN),
        (r#"echo "[l?cal*]:* $(key $host)""#, None),
        (r#"echo "[k-m]ocalhos* $(key $host)""#, UNKNOWN),
        (r#"echo "*,!*localhost* $(key $host)""#, UNKNOWN),
        (r#"echo "*,![localhost]:$port $(key $host)""#, None),
        (r#"echo "!elsewhere $(key $host)""#, UNKNOWN),
        (r#"echo "[localhost]:1 $(key $host)""#, UNKNOWN),
        (r#"echo "localhost $(key $host)""#, None),
        (r#"echo "localhost $(key stranger)""#, CHANGED),
        (r#"echo "localhost $(key $host)"; echo "[localhost]:$port $(key stranger)""#, CHANGED),
        (r#"echo "localhost $(key stranger)"; echo "[localhost]:$port $(key $host)""#, None),
        (r#"echo "* $(key stranger)"; echo "* $(key $host)"; echo "* $(key user)""#, None),
        (r#"echo "* $(key /etc/ssh/ssh_host_rsa_key)""#, None),
        (r#"echo "* $(key stranger)"; echo "* $(key $host)" > more_hosts"#, None),
        (r#"echo "* $(key $host)"; echo "@revoked * $(key $host)" > more_hosts"#, REVOKED),
        (r#"echo "@revoked * $(key $host)""#, REVOKED),
        (r#"echo "* $(key $host)"; certify_host -s ca; echo "@revoked * $(key $host-cert)""#, REVOKED),
        (r#"echo "* $(key $host)"; echo "@revoked db $(key $host)"; echo "@revoked * $(key stranger)""#, None),
        (r#"echo "@cert-authority * $(key $host)""#, Some("it shows no certificate")),
        (r#"echo "@cert-authority * $(key ca)"; echo "* $(key /etc/ssh/ssh_host_ecdsa_key)""#, None),
    ];
    Lab::boot().await.compare_with_openssh(&cases, OpenSsh::Agrees).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn host_certificates_are_judged_as_openssh_judges_them() {
    let lab = Lab::boot().await;
    lab.host.configure_sshd(HOST_CERTIFICATE).await;
    lab.run("ssh-keygen -q -N '' -t rsa -b 2048 -f rsa_ca").await;
    const AUTHORITY: &str = r#"echo "@cert-authority * $(key ca)"; echo "@cert-authority localhost $(key rsa_ca)""#;
    const PLAIN: &str = r#"echo "* $(key $host)""#;
    let cases = [
        ("-s ca -n db,localhost", ":", None),
        ("-s ca", ":", None),
        ("-s rsa_ca -n localhost -V -5m:+5m", ":", None),
        ("-s rsa_ca -t ssh-rsa -n localhost", ":", Some("signed with SHA-1")),
        ("-s other_ca -n localhost", ":", Some("an authority that is not listed")),
        ("-s other_ca -n localhost", r#"echo "@cert-authority db $(key other_ca)""#, Some("not listed")),
        ("-s other_ca -n localhost", r#"echo "* $(key other_ca)""#, Some("is not the one in")),
        ("-s other_ca -n localhost", PLAIN, None),
        ("-s ca -n db", ":", Some("for other names (db)")),
        ("-s ca -n 'local*'", ":", Some("for other names")),
        ("-s ca -n localhost -V 20200101Z:20200102Z", ":", Some("expired at 2020-01-02T00:00:00Z")),
        ("-s ca -n localhost -V 20200101Z:20200102Z", PLAIN, None),
        ("-s ca -n localhost -V +1h:+2h", ":", Some("is not valid until")),
        ("-s ca -n localhost -O critical:odd@example.com=1", ":", Some("critical option odd@example.com")),
        ("-s ca -n localhost", r#"echo "* $(key stranger)""#, None),
        ("-s ca -n localhost", r#"echo "@revoked * $(key $host)""#, Some("Give the host a new key")),
        ("-s ca -n localhost", r#"echo "@revoked * $(key ca)""#, Some("The authority that certified")),
    ];
    let scripts = cases.map(|(options, more, _)| format!("certify_host {options}; {AUTHORITY}; {more}"));
    let mut cases: Vec<_> = scripts.iter().zip(cases).map(|(script, (.., advice))| (script.as_str(), advice)).collect();
    let revoked_beside_a_plain_key = format!(r#"certify_host -s ca; {PLAIN}; echo "@revoked * $(key ca)""#);
    cases.push((&revoked_beside_a_plain_key, Some("The authority that certified")));
    lab.compare_with_openssh(&cases, OpenSsh::Agrees).await;

    lab.host.configure_sshd("HostCertificate /etc/ssh/ssh_host_rsa_key-cert.pub\n").await;
    let rsa = format!("ssh-keygen -q -I host -h -s ca -n localhost /etc/ssh/ssh_host_rsa_key.pub; {AUTHORITY}");
    lab.compare_with_openssh(&[(&rsa, None)], OpenSsh::Agrees).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn unlike_openssh_it_skips_a_bom_and_never_overlooks_a_revocation() {
    let lab = Lab::boot().await;
    let cases = [
        (r#"printf '\xef\xbb\xbflocalhost %s\n' "$(key $host)""#, None),
        (r#"echo "[localhost]:$port $(key $host)"; echo "@revoked localhost $(key $host)""#, Some("is revoked in")),
        (r#"echo "* $(key $host)"; rm more_hosts"#, Some("Check `ssh.known_hosts`")),
    ];
    lab.compare_with_openssh(&cases, OpenSsh::Differs).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_user_certificate_is_read_anew_for_each_connection() {
    let lab = Lab::boot().await;
    lab.host.configure_sshd(USER_AUTHORITY).await;
    lab.run("ssh-keygen -q -I me -s ca -n stanch -V 20200101Z:20200102Z user.pub").await;
    let stanch = lab.daemon(json!({"key": {"file": lab.file("user")}, "certificate": lab.file("user-cert.pub")})).await;
    for (script, advice) in [
        (":", "expired at 2020-01-02T00:00:00Z. Renew it"),
        ("ssh-keygen -q -I me -s ca -n stanch -V +1h:+2h user.pub", "is not valid until"),
        ("ssh-keygen -q -I me -s ca -n stanch stranger.pub; mv {stranger,user}-cert.pub", "is for another key"),
        ("ssh-keygen -q -I me -s ca -n stanch -h user.pub", "is a host's certificate"),
        ("ssh-keygen -q -I me -s ca -n nosudo user.pub", "refused stanch's certificate"),
        ("ssh-keygen -q -I me -s other_ca -n stanch user.pub", "TrustedUserCAKeys"),
        (": > user-cert.pub", "is not an OpenSSH certificate"),
        ("rm user-cert.pub", "cannot be read"),
    ] {
        lab.run(script).await;
        lab.is_kept_out(&stanch, "web-1", &[advice]).await;
    }
    lab.run("ssh-keygen -q -I me -s ca -n stanch -V -1m:+5m user.pub").await;
    lab.gets_in(&stanch, "web-1", "stanch").await;

    lab.run("ssh-keygen -q -N '' -t rsa -b 2048 -f rsa; ssh-keygen -q -I me -s ca -n nosudo rsa.pub").await;
    let reads = json!({"user": "nosudo", "key": {"file": lab.file("rsa")}, "certificate": lab.file("rsa-cert.pub")});
    lab.gets_in(&lab.daemon(json!({"reads": reads})).await, "web-1", "nosudo").await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn an_agent_signs_in_or_the_session_says_why_not() {
    let lab = Lab::boot().await;
    lab.host.configure_sshd(&format!("{USER_AUTHORITY}MaxAuthTries 3\n")).await;
    let stanch = lab.daemon(json!({"key": null, "agent": lab.file("agent")})).await;
    lab.is_kept_out(&stanch, "web-1", &["the SSH agent at", "Start it"]).await;
    lab.start_agent().await;
    lab.run("ssh-keygen -q -N '' -t rsa -b 2048 -f rsa").await;
    for (script, advice) in [
        (":", Some("holds no keys")),
        ("ssh-add stranger ca", Some("refused the 2 keys")),
        ("ssh-add stranger authorized", None),
        ("ssh-add stranger ca other_ca authorized", Some("hung up after 3 of the 4 keys")),
        ("ssh-add -c authorized", Some("would not sign")),
        ("echo \"lab $(key $host)\" > bound; ssh-add -H bound -h lab authorized", None),
        ("echo \"db $(key stranger)\" > bound; ssh-add -H bound -h db authorized", Some("would not sign")),
        ("ssh-keygen -I me -s ca -n stanch -V -2h:-1h user.pub; ssh-add user", Some("expired at")),
        ("ssh-keygen -I me -s ca -n stanch user.pub; ssh-add stranger ca other_ca user", None),
        ("ssh-keygen -I me -s ca -n stanch rsa.pub; ssh-add rsa", None),
        ("rm rsa-cert.pub; cat rsa.pub >> ~stanch/.ssh/authorized_keys; ssh-add rsa", None),
    ] {
        lab.run(&format!("ssh-add -D; {script}")).await;
        match advice {
            Some(advice) => lab.is_kept_out(&stanch, &lab.new_name(), &[advice]).await,
            None => drop(lab.gets_in(&stanch, &lab.new_name(), "stanch").await),
        }
    }
    lab.run("systemctl kill --signal STOP agent").await;
    lab.is_kept_out(&stanch, &lab.new_name(), &["does not answer"]).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn an_agent_is_used_only_where_the_config_names_it() {
    let lab = Lab::boot().await;
    lab.start_agent().await;
    lab.run("ssh-add authorized").await;
    let key = json!({"file": lab.file("stranger")});
    let reads = json!({"user": "nosudo", "agent": {"env": "SSH_AUTH_SOCK"}});
    let mut stanch = daemon_for(json!([
        {"match": "web-1", "address": "localhost", "ssh": lab.ssh(json!({"key": key, "reads": reads}))},
        {"match": "web-2", "address": "localhost", "ssh": lab.ssh(json!({"key": key, "user": "nosudo"}))},
    ]));
    stanch.wrapper = vec!["env".into(), format!("SSH_AUTH_SOCK={}", lab.host.path("/root/agent").display())];
    stanch.start().await;
    lab.gets_in(&stanch, "web-1", "nosudo").await;
    lab.is_kept_out(&stanch, "web-2", &["refused stanch's key"]).await;
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn hosts_share_a_jump_connection_that_is_replaced_when_it_dies() {
    let lab = Lab::boot().await;
    lab.run("cat user.pub > ~nosudo/.ssh/authorized_keys; seq 1000000 > /run/flood").await;
    lab.run("sed -i '/^nosudo/s,/bin/bash,/usr/sbin/nologin,' /etc/passwd").await;
    let jump =
        json!({"host": "localhost", "port": lab.host.ssh_port, "user": "nosudo", "key": {"file": lab.file("user")}});
    let stanch = daemon_for(json!([
        {"match": "web-*", "address": "127.0.0.2", "ssh": lab.ssh(json!({"jump": jump}))},
        {"match": "down", "address": "127.0.0.3", "ssh": lab.ssh(json!({"jump": jump}))},
    ]));
    let stanch = started(with_playbook(stanch, json!({"who": "id -un", "flood": "cat /run/flood"}), None)).await;
    let both = async || {
        let (one, two) = tokio::join!(lab.gets_in(&stanch, "web-1", "stanch"), lab.gets_in(&stanch, "web-2", "stanch"));
        assert!(one.contains("999999 1000000") && two.contains("999999 1000000"), "{one}\n{two}");
    };
    both().await;
    lab.is_kept_out(&stanch, "down", &["Cannot reach down at 127.0.0.3", "from the jump host localhost"]).await;
    both().await;
    assert_eq!(lab.logins_from_outside_and_inside().await, (1, 2));

    lab.host.restart_sshd().await;
    both().await;
    assert_eq!(lab.logins_from_outside_and_inside().await, (2, 4));

    // A connection that goes silent, as behind a firewall that forgot it.
    lab.run("systemctl kill --signal STOP 'sshd@*.service'").await;
    both().await;
    assert_eq!(lab.logins_from_outside_and_inside().await, (3, 6));
}

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn a_failure_on_the_way_names_its_hop() {
    let lab = Lab::boot().await;
    let stranger = json!({"file": lab.file("stranger")});
    let entry = |name: &str, ssh| json!({"match": name, "address": "127.0.0.2", "ssh": lab.ssh(ssh)});
    let jump_with = |key: Value| json!({"host": "localhost", "port": lab.host.ssh_port, "key": key});
    let stanch = started(daemon_for(json!([
        entry("closed", json!({"jump": {"host": "localhost", "port": free_port()}})),
        entry("jump-refuses", json!({"jump": jump_with(stranger.clone())})),
        entry("host-refuses", json!({"key": stranger, "jump": jump_with(json!({"file": lab.file("authorized")}))})),
        entry("web-1", json!({"jump": lab.jump()})),
    ])))
    .await;
    lab.is_kept_out(&stanch, "closed", &["did not get as far as closed", "Cannot reach the jump host localhost"]).await;
    lab.is_kept_out(&stanch, "jump-refuses", &["Cannot sign in to the jump host localhost as stanch"]).await;

    let right = lab.host.host_public_key(KeyKind::Ed25519);
    let wrong = lab.run("key stranger").await;
    for (known_hosts, advice) in [
        (format!("127.0.0.2 {right}"), "Cannot trust the jump host localhost"),
        (format!("127.0.0.2 {right}\nlocalhost {wrong}"), "The host key of the jump host localhost"),
        (format!("localhost {right}"), "`ssh localhost ssh-keyscan -p"),
    ] {
        lab.host.write_file("/root/known_hosts", &known_hosts).await;
        lab.is_kept_out(&stanch, "web-1", &[advice]).await;
    }
    assert_eq!(lab.host.ssh_logins().await, 0);
    lab.host.write_file("/root/known_hosts", &format!("localhost {right}\n127.0.0.2 {wrong}")).await;
    lab.is_kept_out(&stanch, "web-1", &["The host key of web-1 at 127.0.0.2"]).await;

    lab.host.write_file("/root/known_hosts", &format!("* {right}")).await;
    lab.is_kept_out(&stanch, "host-refuses", &["Cannot sign in to host-refuses at 127.0.0.2 as stanch"]).await;

    lab.host.configure_sshd("AllowTcpForwarding no\n").await;
    lab.host.restart_sshd().await;
    lab.is_kept_out(&stanch, "web-1", &["is forbidden on the jump host localhost", "AllowTcpForwarding"]).await;

    lab.host.configure_sshd("AuthenticationMethods publickey,password\n").await;
    lab.host.restart_sshd().await;
    lab.is_kept_out(&stanch, "web-1", &["the jump host localhost", "asks for a second proof"]).await;
}

const MISTAKES: &str = "\
webhook: {token: the-webhooks-own-word}
hosts:
  - {match: a, local: true, address: 192.0.2.7}
  - match: [b, 192.0.2.0/24]
    address: '{name}.example.com'
    ssh:
      user: stanch
      known_hosts: [known_hosts, absent]
      reads: {user: reader, key: {file: user}, agent: agent}
      jump: {host: bastion, certificate: user-cert.pub}
  - match: c
    address: '{name}example.com'
    ssh:
      user: stanch
      agent: {env: STANCH_TEST_UNSET}
      certificate: user-cert.pub
      known_hosts: []
      reads: {user: reader, key: {file: stranger}, certificate: user-cert.pub}
      jump: {host: bastion, key: {file: user.pub}}
  - match: d
    address: db:22
    ssh:
      user: stanch
      agent: {file: agent}
      known_hosts: known_hosts
      reads: {user: reader, key: {file: user}, certificate: user.pub}
      jump: {host: bastion, port: 0, key: {file: user}, certificate: user-cert.pub}
  - {match: e, ssh: {user: stanch, agent: agent, known_hosts: known_hosts, jump: {host: 'me@bastion:22'}}}
";

#[tokio::test]
#[ignore = "needs the lab: run ./tests/run"]
async fn check_names_each_mistake_with_its_line_and_fix() {
    let (lab, stanch) = (Lab::boot().await, Stanch::new());
    lab.run("ssh-keygen -q -I me -s ca -n stanch user.pub").await;
    lab.host.write_file("/root/stanch.yaml", MISTAKES).await;
    // From another folder, since paths start at the config's.
    let output = stanch.cli(&["check", "--config", lab.file("stanch.yaml").as_str().unwrap()]).await;
    let said = output.stdout + &output.stderr;
    let expected = [
        (3, "a `local` host has no address"),
        (4, "move it to an entry of its own"),
        (6, "nothing to sign in with"),
        (8, "/root/absent"),
        (9, "both a `key` and an `agent`"),
        (10, "this certificate has no `key`"),
        (12, "follow `{name}` with a domain"),
        (15, "STANCH_TEST_UNSET is not set"),
        (16, "this certificate has no `key`"),
        (17, "`known_hosts` is empty"),
        (18, "is for another key"),
        (19, "not a usable SSH key"),
        (21, "the port goes in `ssh.port`"),
        (24, "the path of the agent's socket"),
        (26, "is not an OpenSSH certificate"),
        (27, "above 0"),
        (28, "`user` and `port` are keys of their own"),
    ];
    let mistakes: Vec<_> = said.split("stanch.yaml:").skip(1).collect();
    assert_eq!((output.status, mistakes.len()), (1, expected.len()), "{said}");
    for (mistake, (line, words)) in mistakes.iter().zip(expected) {
        assert!(mistake.starts_with(&format!("{line}: ")) && mistake.contains(words), "{line} {words}:\n{said}");
    }
}
