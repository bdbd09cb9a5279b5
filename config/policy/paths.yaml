# Which files a read may show. docs/policy.md explains each list.
paths:
  credentials: [
    # Accounts
    etc/shadow, etc/shadow-, etc/gshadow, etc/gshadow-, etc/master.passwd, etc/security/opasswd,
    shadow.bak, gshadow.bak, "*.keytab", "krb5cc_*", .htpasswd, htpasswd,
    # Keys
    .ssh/, .gnupg/, id_rsa, id_dsa, id_ecdsa, id_ed25519, "ssh_host_*_key", etc/ssl/private/, pki/tls/private/,
    "*.key", "*key.pem", "privkey*.pem", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", etc/wireguard/,
    ipsec.secrets, "*.keyring", "*.kdbx",
    # Tokens and passwords
    .aws/, .azure/, .config/gcloud/, .config/gh/, .docker/config.json, .netrc, .pgpass, .my.cnf, .mylogin.cnf,
    etc/mysql/debian.cnf, .git-credentials, .npmrc, .pypirc, .vault-token, .s3cfg, .passwd-s3fs, .erlang.cookie,
    rclone/rclone.conf, .rclone.conf, .env, ".env.prod*", .env.local, "*.tfstate", credentials, credentials.json, credentials.xml,
    "service-account*.json", secrets.yml, secrets.yaml, secrets.json, wp-config.php, pgbouncer/userlist.txt,
    run/secrets/, run/credentials/, etc/credstore/, vault/secrets/,
    # Kubernetes
    .kube/config, kubeconfig, "*.kubeconfig", kubernetes/admin.conf, kubernetes/super-admin.conf,
    kubernetes/kubelet.conf, kubernetes/scheduler.conf, kubernetes/controller-manager.conf,
    kubernetes/bootstrap-kubelet.conf, "kubelet/pki/*.pem",
    volumes/kubernetes.io~secret/, volumes/kubernetes.io~projected/,
    serviceaccount/token, k3s/k3s.yaml, rke2/rke2.yaml, server/token, server/node-token, etcd/member/,
    # A process's environment and memory
    environ, "proc/*/mem", "task/*/mem", kcore, dev/mem, dev/kmem,
    # stanch's own, where it is usually installed
    stanch.yaml, etc/stanch/, var/lib/stanch/,
  ]
  public: ["*.pub", "*.crt", "*.cer", known_hosts, authorized_keys, cert.pem, chain.pem, fullchain.pem]
  doubtful: [
    /dev/, "proc/*/fd/", "proc/*/root/", "proc/*/cwd/", "proc/*/map_files/", "task/*/fd/", "task/*/root/",
    "task/*/cwd/", kmsg, trace_pipe, shadow, gshadow, token, "*.token", "*.pem", "*.env", ".env.*", ".*_history",
    /secrets/, secret, "*.secret", password, "*.password", swapfile, swap.img, "*.hprof",
    config.v2.json, /inet/, /inet4/, /inet6/,
  ]
  doubtful_in_urls: [env, environ, secret, secrets, token, tokens, credentials, password, kv, heapdump, configprops,
    shutdown, quit, quitquitquit, stop, restart, reload, drain, flush, refresh, reset, purge, clear, delete, remove, kill,
    enable, disable, create, exec, run, trigger, forcemerge, snapshot, containers]
  open: [/var/log, /sys/block, /sys/bus, /sys/class, /sys/devices, /sys/fs, /sys/kernel/mm, /sys/module, /proc/sys,
    /proc/net, /proc/pressure, /boot, log/, logs/, "/etc/cron.*", /etc/logrotate.d, /etc/sysctl.d, /etc/modprobe.d,
    /etc/rsyslog.d, /etc/security/limits.d, /etc/systemd/system, /lib/systemd/system, /usr/lib/systemd/system,
    "/etc/nginx/sites-*", "/etc/apache2/sites-*", /etc/apt/sources.list.d, /etc/yum.repos.d]
  system: [/, /bin, /boot, /dev, /etc, /home, /lib, /lib64, /opt, /root, /sbin, /srv, /usr, /usr/bin, /usr/lib,
    /usr/lib64, /usr/local, /usr/sbin, /usr/share, /var, /var/lib]
  disks: ["/dev/sd*", "/dev/vd*", "/dev/xvd*", "/dev/hd*", "/dev/nvme*", "/dev/mmcblk*", "/dev/md*", "/dev/dm-*",
    "/dev/mapper/*", "/dev/disk/*", "/dev/rbd*", "/dev/*vg*/*", "/dev/centos/*", "/dev/rhel/*"]

variables: [LC_ALL, LANG, TZ, COLUMNS, NO_COLOR]
