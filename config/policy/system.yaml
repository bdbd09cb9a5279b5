# systemd, other supervisors, schedules, time and mail, and the tools that print stored secrets.
patterns:
  COUNT: '[1-9][0-9]{0,2}'
  NAME: '\w[\w.@:-]*'
  # Any but `Environment`.
  PROPERTIES: '(([A-DF-Za-z]\w*|E[a-mo-z]\w*|EnvironmentFiles?)(,|$))+'
  BOOT: '[+-]?[0-9]+|[0-9a-f]{32}|all'
  LINES: '\+?[0-9]+|all'
  SYSTEMD_CONFIG: '(/etc/)?systemd/\w[\w-]*\.conf'
  # With `=`, postconf edits its file.
  PARAMETER: '\w[\w/.-]*'
  AWS_SECRET: '(.*\.)?aws_(secret_access_key|session_token)'
  VAULT_SECRET: '/?(secrets?|kv)[\w-]*/.*|.*/(creds|static-creds|sts|secret-id)(/.*)?'

programs:
  - name: systemctl
    options: --no-pager --user --system
    reads:
      - {usage: show -p|--property=MainPID|ExecMainPID --value TEXT..., prints: ids}
      - {usage: show -P=MainPID|ExecMainPID TEXT..., prints: ids}
    allow: [systemctl status $(systemctl show -p MainPID --value shop)]

  - name: systemctl
    options: >-
      -a|--all -l|--full -q|--quiet -r|--recursive -t|--type=TEXT --state=TEXT --failed -p|--property=PROPERTIES
      -P=PROPERTIES --value -n|--lines=NUMBER -o|--output=TEXT --no-pager --no-legend --legend=TEXT --plain --reverse
      --after --before --with-dependencies --show-types --timestamp=TEXT --system --user --no-ask-password --version
    reads:
      - ""
      - status|show|cat|is-active|is-failed|is-enabled TEXT...
      - list-units|list-unit-files|list-timers|list-sockets|list-jobs|list-dependencies TEXT...
      - list-automounts|list-paths|list-machines TEXT...
      - is-system-running|get-default|log-level|log-target
    forbids: [{usage: show-environment, because: it prints the environment that services get}]
    allow: [systemctl status shop -l --no-pager, systemctl --failed, "systemctl show shop -p ExecStart,NRestarts"]
    ask: [systemctl restart shop, systemctl -H web-2 status, systemctl show shop -p Environment]
    deny: [systemctl show-environment]

  # The values of -b and -n are optional, so in a word of their own they count as operands, or as `-NUMBER`.
  - name: journalctl
    options: >-
      -u|--unit=TEXT --user-unit=TEXT -t|--identifier=TEXT -p|--priority=TEXT --facility=TEXT -g|--grep=ANY
      --case-sensitive[=TEXT] -S|--since=TEXT -U|--until=TEXT -c|--cursor=TEXT --after-cursor=TEXT -b|--boot[=BOOT]
      -n|--lines[=LINES] -NUMBER -k|--dmesg -o|--output=TEXT --output-fields=TEXT -r|--reverse -x|--catalog
      -e|--pager-end -a|--all -l|--full --no-full -q|--quiet -m|--merge --utc --no-pager --no-hostname --no-tail
      --show-cursor --system --user --namespace=TEXT -M|--machine=TEXT -D|--directory=PATH --file=PATH -N|--fields
      -F|--field=TEXT --list-boots --disk-usage --verify --header --version
    reads: [TEXT...]
    allow:
      - journalctl -xeu shop
      - journalctl -k -b -1 -n 50 --no-pager
      - journalctl _PID=4121 --since -1h -p err -n
    ask: [journalctl -fu shop, journalctl -n -f, journalctl --vacuum-size=1G, journalctl --cursor-file=/etc/hosts]

  - name: systemd-analyze
    options: --no-pager --system --user --iterations=NUMBER --version
    reads:
      - time|blame|unit-paths?
      - critical-chain|security|calendar|timespan|timestamp|exit-status TEXT...
      - verify FILE...
      - cat-config SYSTEMD_CONFIG...
    allow: [systemd-analyze blame, systemd-analyze verify /etc/systemd/system/shop.service]
    ask: [systemd-analyze log-level debug]

  - name: systemd-cgls
    options: -a|--all -l|--full -k -u|--unit --no-pager
    reads: [TEXT...]
    allow: [systemd-cgls -u shop.service]

  - name: systemd-cgtop
    options: -b|--batch -p -t -c -m -i -r|--raw -k -P --order=TEXT --cpu[=TEXT] --depth=NUMBER -d|--delay=TEXT
    reads: [-n|--iterations=COUNT TEXT?, -1 TEXT?]
    allow: [systemd-cgtop -b -n 1 -m]
    ask: [systemd-cgtop -n 0]

  - name: systemd-delta
    options: -t|--type=TEXT --diff[=TEXT] --no-pager
    reads: [""]
    allow: [systemd-delta --type=extended]

  - name: systemd-detect-virt
    options: -c|--container -v|--vm -r|--chroot -q|--quiet
    reads: [""]
    allow: [systemd-detect-virt]

  - name: systemd-creds
    forbids: [{usage: cat|decrypt, because: it prints a service's credentials}]
    ask: [systemd-creds setup]
    deny: [systemd-creds cat db-password]

  - name: loginctl
    options: -a|--all -l|--full -p|--property=TEXT --value -n|--lines=NUMBER --no-pager --no-legend
    reads: [list-sessions|list-users|list-seats?, session-status|user-status|show-session|show-user TEXT...]
    allow: [loginctl list-sessions]
    ask: [loginctl terminate-user web]

  - name: hostnamectl
    options: --static --transient --pretty --json=TEXT
    reads: [status|hostname|chassis?]
    allow: [hostnamectl]
    ask: [hostnamectl hostname web-2]

  - name: timedatectl localectl
    options: -a|--all -p|--property=TEXT --value --no-pager
    reads: [status|show|timesync-status|show-timesync|list-timezones|list-locales|list-keymaps?]
    allow: [timedatectl, timedatectl show -p NTPSynchronized --value, localectl status]
    ask: [timedatectl set-ntp true]

  - name: coredumpctl
    options: >-
      -1 -n=NUMBER -r|--reverse -S|--since=TEXT -U|--until=TEXT -q|--quiet --no-pager --no-legend --json=TEXT
    reads: ["", list|info TEXT...]
    allow: [coredumpctl list --since today, coredumpctl info -1]
    ask: [coredumpctl dump 4121, coredumpctl debug]

  - name: service rc-service
    reads: [NAME status, --status-all]
    allow: [service shop status]
    ask: [service shop restart, service ../../tmp/x status]

  - name: supervisorctl
    reads: [status|pid TEXT..., avail|version, {usage: tail|maintail TEXT? stdout|stderr?, options: -NUMBER}]
    allow: [supervisorctl status, supervisorctl tail -2000 worker stderr]
    ask: [supervisorctl, supervisorctl restart worker, supervisorctl tail -f worker]

  - name: pm2
    options: --no-color
    reads:
      - list|ls|l|status|ps
      - describe|show|info|pid TEXT
      - {usage: logs --nostream TEXT?, options: --lines=NUMBER --err --out --raw}
    forbids: [{usage: env TEXT, because: it prints a process's environment}]
    allow: [pm2 list, pm2 logs shop --lines 50 --nostream]
    ask: [pm2 logs, pm2 jlist, pm2 restart shop --update-env]
    deny: [pm2 env 0]

  - name: monit
    options: -B
    reads: [summary|status|report TEXT?]
    allow: [monit summary]
    ask: [monit restart shop]

  - name: crontab
    options: -u=TEXT
    reads: [-l]
    allow: [crontab -l -u web]
    ask: [crontab -r, crontab /tmp/jobs, crontab]

  - name: atq
    options: -q=TEXT
    reads: [""]
    allow: [atq]

  - name: logrotate
    options: -v|--verbose -f|--force
    reads: [-d|--debug FILE..., --version]
    allow: [logrotate -d /etc/logrotate.conf]
    ask: [logrotate -f /etc/logrotate.conf]

  - name: chronyc
    options: -n -N -c -v -a -4 -6
    reads: [tracking|sources|sourcestats|activity|serverstats|selectdata|authdata|rtcdata|clients, ntpdata NAME?]
    allow: [chronyc tracking, chronyc -n sources -v]
    ask: [chronyc makestep, chronyc -h ntp.example.com tracking]

  - name: ntpq
    options: -n|--numeric -w|--wide -4 -6 -p|--peers
    reads: [-p|--peers HOST?, -c=peers|pe|lpeers|rv|readvar|as|assoc|associations|sysinfo|kerninfo HOST?]
    allow: [ntpq -pn, ntpq -c rv]
    ask: [ntpq, ntpq -c saveconfig]

  - name: ntpstat getenforce runlevel
    reads: [""]
    allow: [ntpstat, getenforce]

  - name: hwclock
    options: -r|--show --get -u|--utc -l|--localtime -v|--verbose
    reads: [""]
    allow: [hwclock --show]
    ask: [hwclock --systohc]

  - name: cloud-init
    reads: [{usage: status, options: -l|--long --format=TEXT}, analyze show|blame|boot, -v|--version]
    allow: [cloud-init status --long]
    ask: [cloud-init clean, cloud-init status --wait, cloud-init query userdata]

  - name: needrestart
    options: -k -l -q -v -r=l
    reads: [-b|-p, -r=l]
    allow: [needrestart -b, needrestart -r l]
    ask: [needrestart, needrestart -b -r a]

  - name: tuned-adm
    reads: [active|list|recommend|verify|profile_info]
    allow: [tuned-adm active]
    ask: [tuned-adm profile throughput-performance]

  - name: sshd
    options: -f=FILE -C=TEXT
    reads: [-t|-T]
    allow: [sshd -t, sshd -T -C user=web]
    ask: [sshd, sshd -p 2222]

  - name: postqueue
    reads: [-p|-j]
    allow: [postqueue -p]
    ask: [postqueue -f]

  - name: mailq
    reads: [""]
    allow: [mailq]
    ask: [mailq -q]

  - name: qshape
    options: -s
    reads: [active|deferred|incoming|hold|maildrop...]
    allow: [qshape deferred]

  - name: exim exim4
    style: words
    reads: [-bp|-bpc|-bV]
    allow: [exim -bpc]
    ask: [exim -qff]

  - name: postconf
    options: -n -d -h -f -x -m -M -P -F -p
    reads: [PARAMETER...]
    allow: [postconf -n, postconf -h relayhost]
    ask: [postconf relayhost=mail.example.com, postconf -X relayhost]

  - name: aws
    forbids:
      - {usage: configure get AWS_SECRET, because: it prints AWS credentials}
      - {usage: configure export-credentials, because: it prints AWS credentials}
      - usage: sts get-session-token|get-federation-token|assume-role|assume-role-with-web-identity
        because: it prints AWS credentials
      - {usage: iam create-access-key, because: it prints AWS credentials}
      - {usage: secretsmanager get-secret-value|batch-get-secret-value, because: it prints a stored secret}
      - {usage: ssm --with-decryption, because: it prints a stored secret}
      - {usage: kms decrypt, because: it prints a stored secret}
      - usage: get-login-password|get-login|get-authorization-token|get-token|generate-db-auth-token|get-password-data
        because: it prints a token or password
    ask: [aws sts get-caller-identity, aws configure get region, aws secretsmanager rotate-secret --secret-id db]
    deny: [aws secretsmanager get-secret-value --secret-id db, aws ssm get-parameter --name db --with-decryption]

  - name: gcloud
    forbids:
      - {usage: print-access-token|print-identity-token|print-refresh-token|config-helper, because: it prints a token}
      - {usage: secrets versions access, because: it prints a stored secret}
    ask: [gcloud secrets list]
    deny: [gcloud auth print-access-token, gcloud secrets versions access latest --secret=db]

  - name: az
    forbids:
      - {usage: get-access-token, because: it prints a token}
      - {usage: keyvault secret show|download, because: it prints a stored secret}
      - {usage: keys|credential list|show, because: it prints access keys}
      - {usage: show-connection-string|list-keys, because: it prints access keys}
    ask: [az keyvault secret list --vault-name shop]
    deny: [az account get-access-token, az storage account keys list -n shop]

  - name: vault
    forbids:
      - {usage: kv get, because: it prints a stored secret}
      - {usage: read VAULT_SECRET, because: it prints a stored secret}
      - {usage: print token, because: it prints a token}
      - {usage: token create|lookup, because: it prints a token}
      - {usage: unwrap, because: it prints a stored secret}
    ask: [vault operator step-down, vault token renew]
    deny: [vault kv get secret/shop, vault read database/creds/shop]

  - name: gpg gpg2
    forbids:
      - {usage: --export-secret-keys|--export-secret-key|--export-secret-subkeys, because: it prints private keys}
    ask: [gpg --import vendor.asc]
    deny: [gpg -a --export-secret-keys]

  - name: pass gopass
    forbids: [{usage: show|grep|otp TEXT, because: it prints stored passwords}]
    ask: [pass insert shop/db]
    deny: [pass show shop/db]

  - name: gh
    forbids:
      - {usage: auth token, because: it prints a token}
      - {usage: auth status -t|--show-token, because: it prints a token}
    ask: [gh auth status]
    deny: [gh auth token]
