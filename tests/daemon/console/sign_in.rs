//! Links, cookies, OpenID Connect and HTTPS.

use std::process::Stdio;

use reqwest::{Certificate, Method};
use serde_json::json;
use tokio::{net::TcpStream, process::Command};

use super::{answer, request};
use crate::{
    fixture::{assert_says, started},
    support::{
        browser::Browser,
        daemon::Stanch,
        programs,
        wait::{free_port, until},
    },
};

#[tokio::test]
async fn a_link_works_once_and_its_cookie_only_from_the_consoles_own_pages() {
    let mut stanch = started(Stanch::new()).await;
    let link = stanch.cli(&["token", "alice", "--link"]).await.stdout;
    let (code, own) = (link.trim().split_once('#').unwrap().1, stanch.url(""));
    let sign_in = |stanch: &Stanch, origin: &str| {
        request(stanch, Method::POST, "/sign-in").header("origin", origin).json(&json!({"code": code}))
    };
    assert_eq!(stanch.get_as(code, "/api/me").await.0, 401);
    assert_eq!(answer(sign_in(&stanch, "http://other.test")).await.0, 403);
    let admitted = sign_in(&stanch, &own).send().await.unwrap();
    let header = |name| admitted.headers()[name].to_str().unwrap();
    assert_says(header("set-cookie"), &["HttpOnly", "SameSite=Lax"]);
    assert_says(header("content-security-policy"), &["default-src 'none'", "frame-ancestors 'none'"]);
    stanch.kill_9().await;
    stanch.start().await;
    assert_eq!(answer(sign_in(&stanch, &own)).await.0, 401);

    let cookie = header("set-cookie").split(';').next().unwrap();
    let with_cookie = |method, path| request(&stanch, method, path).header("cookie", cookie);
    for (origin, status) in [("http://other.test", 403), ("http://127.0.0.1:1", 403), ("null", 403), (&own, 200)] {
        assert_eq!(answer(with_cookie(Method::POST, "/api/pause").header("origin", origin).body("{}")).await.0, status);
    }
    let socket = with_cookie(Method::GET, "/ws/agent-cli").header("upgrade", "websocket");
    assert_eq!(answer(socket.header("origin", "http://other.test")).await.0, 403);
    assert_eq!(answer(with_cookie(Method::POST, "/sign-out").header("origin", &own)).await.0, 200);
    assert_eq!(answer(with_cookie(Method::GET, "/api/me")).await.0, 401);
    assert!(!stanch.read("log").contains(code));
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn openid_connect_lets_in_listed_people_with_a_verified_address() {
    let (mut stanch, port) = (Stanch::new(), free_port());
    let mut provider = Command::new("node");
    provider.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/oidc-provider.cjs"));
    provider.arg(programs::root().join("npm/node_modules/oidc-provider/lib/index.js"));
    provider.args([port.to_string(), stanch.url("/oidc/callback")]).stdout(Stdio::null()).stderr(Stdio::null());
    let _provider = provider.kill_on_drop(true).spawn().unwrap();
    until("the provider", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
    stanch.config["public_url"] = json!(stanch.url(""));
    stanch.config["oidc"] = json!({"issuer": format!("http://127.0.0.1:{port}"), "client_id": "stanch", "client_secret": "the client's own+word"});
    stanch.config["people"]["bob"]["oidc"] = json!("Bob@example.test");
    stanch.start().await;
    for (login, selector, says) in [
        ("eve@example.test", ".problem", "nobody under `people`"),
        ("bob+@example.test", ".problem", "has not verified"),
        ("bob@example.test", "h1", "Audit"),
    ] {
        let browser = Browser::start().await;
        browser.open(&stanch.url("/audit")).await;
        browser.click("#other-ways a").await;
        browser.type_in("[name=login]", login).await;
        browser.type_in("[name=password]", "any").await;
        browser.click("[type=submit]").await;
        browser.click("[value=consent] ~ [type=submit]").await;
        browser.shows(selector, says).await;
    }
    let (status, said) = answer(request(&stanch, Method::GET, "/oidc/callback?code=a&state=b")).await;
    assert!(status == 401 && said.contains("not begun in this browser"), "{said}");
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn https_is_served_and_a_renewed_certificate_is_taken_on_sighup() {
    let mut stanch = Stanch::new();
    stanch.config["tls"] = json!({"certificate": "cert.pem", "key": {"file": "key.pem"}});
    stanch.write_config();
    let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stanch -keyout key.pem -out cert.pem \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let mut daemon = None;
    for _ in 0..2 {
        let made = programs::command("openssl").args(certify.split(' ')).current_dir(stanch.path("")).output().unwrap();
        assert!(made.status.success(), "{made:?}");
        let pid = daemon
            .as_ref()
            .and_then(tokio::process::Child::id)
            .and_then(|pid| rustix::process::Pid::from_raw(pid.cast_signed()));
        match pid {
            Some(pid) => rustix::process::kill_process(pid, rustix::process::Signal::HUP).unwrap(),
            None => daemon = Some(stanch.command(&["serve"]).stderr(Stdio::null()).spawn().unwrap()),
        }
        let trusted = Certificate::from_pem(stanch.read("cert.pem").as_bytes()).unwrap();
        let https = reqwest::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
        until("HTTPS", async || https.get(stanch.url("/readyz").replacen("http", "https", 1)).send().await.ok()).await;
        assert_eq!(stanch.cli(&["sessions"]).await.status, 0);
    }
    assert!(request(&stanch, Method::GET, "/readyz").send().await.is_err());
    assert_says(&stanch.cli(&["token", "bob", "--link"]).await.stdout, &["https://"]);
}
