# yaml-language-server: $schema=schemas/config.json
# stanch's config. After each edit, run `stanch check`, and send `stanch serve` a SIGHUP.
# Paths start at this file's folder. A secret is a string, {env: NAME} or {file: PATH}.

listen: 127.0.0.1:8470            # 0.0.0.0:8470 if Alertmanager runs on another machine
#public_url: https://stanch.example.com   # where people reach the console
#tls: {certificate: fullchain.pem, key: {file: privkey.pem}}
webhook:
  token: {file: webhook.token}

# With this, an alert that is silenced or inhibited there gets no change.
#alertmanager: {url: http://127.0.0.1:9093}

#nats: {url: nats://127.0.0.1:4222, stream: ALERTS, subjects: [alerts.>]}

# stanch touches only these hosts. An alert's `instance` label picks one.
hosts:
  - match: [localhost, 127.0.0.1]
    local: true
#  - match: [web-*.example.com, 192.0.2.0/24]
#    ssh: {user: stanch, key: {file: id_ed25519}, known_hosts: known_hosts}
#    sudo: true                   # for approved changes, and probes that see more as root

# Only these namespaces are touched. `stanch check --live` names each missing permission.
#clusters:
#  - {name: prod, kubeconfig: kubeconfig, namespaces: [shop]}

# Roles: viewer, operator, approver, admin. The last two may approve changes.
people:
  admin:
    role: admin
#    slack: U0123456789           # your profile, then ⋮, then Copy member ID

#channels:
#  oncall:
#    slack:
#      channel: C0123456789
#      bot_token: {env: SLACK_BOT_TOKEN}
#      app_token: {env: SLACK_APP_TOKEN}

# Without a model, the playbooks' findings make the diagnosis.
#model:
#  api: openai-responses          # or anthropic; or openai-chat, for most others
#  url: https://api.openai.com/v1
#  name: gpt-4.1
#  key: {env: OPENAI_API_KEY}

# With this, the thread gets a chart, the model can query metrics, and a fix must clear its alert.
#prometheus: {url: http://127.0.0.1:9090}

# Your own rules come before the built-in ones.
rules: [rules]
playbooks: [playbooks]
