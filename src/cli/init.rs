//! `stanch init`

use std::{
    fs,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};

use super::{
    Global,
    render::{BOLD, paint, say},
    schema::Kind,
};
use crate::{policy::shell::quote, web::random_secret};

const CONFIG: &str = include_str!("../../config/stanch.yaml");

#[derive(clap::Args)]
pub struct Args {
    /// The folder to write in [default: this one]
    dir: Option<PathBuf>,
}

pub fn run(global: &Global, args: &Args) -> anyhow::Result<()> {
    let file = args.dir.as_ref().map_or_else(|| global.config_file(), |dir| dir.join("stanch.yaml"));
    let folder = file.parent().unwrap_or(Path::new(""));
    ensure!(!file.exists(), "{} already exists, and was left as it is", file.display());
    let token_file = folder.join("webhook.token");
    let write = || -> std::io::Result<String> {
        ["rules", "playbooks"].iter().try_for_each(|name| fs::create_dir_all(folder.join(name)))?;
        fs::create_dir_all(folder.join("schemas"))?;
        for (name, kind) in [("config", Kind::Config), ("rules", Kind::Rules), ("playbook", Kind::Playbook)] {
            fs::write(folder.join(format!("schemas/{name}.json")), serde_json::to_vec_pretty(&kind.schema())?)?;
        }
        if !token_file.exists() {
            writeln!(
                fs::File::options().write(true).create_new(true).mode(0o600).open(&token_file)?,
                "{}",
                random_secret()?
            )?;
        }
        fs::write(&file, with_person(&std::env::var("USER").unwrap_or_default()))?;
        fs::read_to_string(&token_file)
    };
    let token = write().with_context(|| format!("cannot write {}", file.display()))?;
    let is_default = file == global.config_file() && global.config.is_none();
    let option = if is_default { String::new() } else { format!(" --config {}", quote(&file.to_string_lossy())) };
    let heading = |words| paint(BOLD, words);
    Ok(say(format!(
        "Wrote {file}, and the webhook's token in {token_file}.

{start}

  stanch serve{option}

{test}

  curl -H \"Authorization: Bearer $(cat {quoted_token_file})\" http://127.0.0.1:8470/webhook \\
    -d '{{\"alerts\": [{{\"labels\": {{\"alertname\": \"Hello\", \"instance\": \"localhost\", \"try\": \"'$(date +%s)'\"}}}}]}}'
  stanch sessions{option}

{paste}

route:
  routes:
    - receiver: stanch      # put it first; `continue` passes each alert on to the routes below
      continue: true
      repeat_interval: 10m  # a re-send is how stanch learns that a fix did not last
    - {{}}                    # keep this last, so that your default receiver still gets the rest
receivers:
  - name: stanch
    webhook_configs:
      - url: http://127.0.0.1:8470/webhook
        send_resolved: true
        http_config:
          authorization:
            credentials: {token}",
        file = file.display(),
        token_file = token_file.display(),
        quoted_token_file = quote(&token_file.to_string_lossy()),
        token = token.trim(),
        start = heading("1. Start the daemon:"),
        test = heading("2. In another terminal, send it an alert about this machine:"),
        paste = heading("3. Merge these lines into alertmanager.yml:"),
    ))?)
}

fn with_person(login: &str) -> String {
    let usable = login.starts_with(|c: char| c.is_ascii_lowercase())
        && login.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if usable && login != "root" { CONFIG.replace("\n  admin:\n", &format!("\n  {login}:\n")) } else { CONFIG.into() }
}
