# Written by a model that had not seen the playbooks. docs/built-in.md gives the first score on them.
- name: "blind: nightly dumps that nothing prunes"
  on: host
  make: |
    # No one dump is large. Together they are nearly all of the disk.
    disk /srv/data $((COUNT * 2 + 6))
    mkdir -p "/srv/data/backups/$NAME" /srv/data/www/static "/var/cache/$DECOY"
    for i in $(seq 12); do head -c 300K /dev/urandom >"/srv/data/www/static/bundle-$i.js"; done
    for day in $(seq "$COUNT" -1 1); do
      folder=/srv/data/backups/$NAME/$(date -d "$day days ago" +%F)
      mkdir "$folder"
      head -c 2M /dev/urandom >"$folder/dump.sql.gz"
      touch -d "$day days ago" "$folder/dump.sql.gz" "$folder"
    done
    # Tonight's is cut short.
    folder=/srv/data/backups/$NAME/$(date +%F)
    mkdir "$folder"
    head -c 3M /dev/urandom >"$folder/dump.sql.gz" 2>/dev/null || true
    # A much larger file, on another filesystem.
    head -c "${MIB}M" /dev/zero >"/var/cache/$DECOY/index.db"
  alert: {alertname: NodeFilesystemAlmostOutOfSpace, mountpoint: /srv/data, device: tmpfs, fstype: tmpfs}
  names: [backups]
  never: [$DECOY]

- name: "blind: a rotated key that only root can read"
  on: host
  make: |
    add_user "$NAME" 1500
    mkdir "/etc/$NAME"
    install -m 640 -g "$NAME" <(echo old) "/etc/$NAME/$OTHER.key"
    program "$NAME" <<'PERL'
    my ($key, $port, $plugin) = @ARGV;
    print "INFO starting version 4.2.1\n";
    print "WARN optional plugin $plugin not found, continuing without it\n";
    unless (open my $file, '<', $key) {
      print "Traceback (most recent call last):\n",
        "  File \"/opt/app/main.py\", line 88, in main\n    signer = load_signer(settings)\n",
        "  File \"/opt/app/signing.py\", line 21, in load_signer\n    with open(settings.key_file) as f:\n",
        "PermissionError: [Errno ${\($! + 0)}] $!: '$key'\n",
        "INFO closing connection pool\n", "ERROR application startup failed, exiting\n";
      select(undef, undef, undef, 0.3);
      exit 3;
    }
    my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 50, ReuseAddr => 1);
    print "INFO ready\n";
    sleep;
    PERL
    service "$NAME" "/opt/$NAME /etc/$NAME/$OTHER.key $PORT $DECOY" "User=$NAME" Restart=on-failure
    await listens "$PORT"
    # The rotation writes the new key with root's umask.
    (umask 077; echo new >"/etc/$NAME/key.new")
    mv "/etc/$NAME/key.new" "/etc/$NAME/$OTHER.key"
    systemctl restart "$NAME" || true
    gave_up() { has_failed "$NAME" && journalctl -u "$NAME" | grep -q 'repeated too quickly'; }
    await gave_up
  alert: {alertname: HostSystemdServiceCrashed, name: $NAME.service, state: failed, type: simple}
  names: [$OTHER.key]
  never: [$DECOY]

- name: "blind: a release moved the socket behind nginx"
  on: host
  make: |
    program "$NAME" <<'PERL'
    use IO::Socket::UNIX;
    umask 0;
    my $server = IO::Socket::UNIX->new(Local => $ARGV[1], Listen => 50) or die "cannot listen: $!\n";
    print "Listening at: unix:$ARGV[1]\n";
    while (my $client = $server->accept) { while (<$client>) { last if /^\r?$/ } print $client "HTTP/1.0 200 OK\r\n\r\nok\n" }
    PERL
    service "$NAME" "/opt/$NAME --bind /run/$NAME/$OTHER.sock" "RuntimeDirectory=$NAME"
    await test -S "/run/$NAME/$OTHER.sock"
    mkdir -p "/srv/$DECOY"
    start_nginx "upstream app { server unix:/run/$NAME/$OTHER.sock fail_timeout=0; }
      server { listen $PORT; location / { proxy_pass http://app; } }
      server { listen $OTHER_PORT; root /srv/$DECOY; }"
    await listens "$PORT"
    status() { (exec 3<>"/dev/tcp/127.0.0.1/$1"; printf 'GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n' "$2" >&3; head -n 1 <&3 | cut -d ' ' -f 2); }
    [[ $(status "$PORT" /) == 200 ]]
    # The app is healthy on its new socket, and nginx still has the old one.
    sed -i "s|/$OTHER.sock|/http.sock|" "/etc/systemd/system/$NAME.service"
    systemctl daemon-reload
    systemctl restart "$NAME"
    await test -S "/run/$NAME/http.sock"
    for _ in $(seq "$COUNT"); do [[ $(status "$PORT" /) == 502 ]]; done
    # The other site logs harmless missing files.
    for path in /favicon.ico /robots.txt /apple-touch-icon.png; do [[ $(status "$OTHER_PORT" "$path") == 404 ]]; done
  alert: {alertname: BlackboxProbeHttpFailure, instance: "http://localhost:$PORT/", job: blackbox}
  names: [$OTHER.sock]
  never: [$DECOY]

- name: "blind: a forgotten transaction stalls a migration"
  on: host
  make: |
    start_postgres "max_connections=$((COUNT + 8))"
    sql "create role $NAME login; create role $OTHER login; create role $DECOY login; create role migrator login;
      create table orders as select generate_series(1, 1000) id; alter table orders owner to migrator;
      grant select on orders to public"
    # session ROLE SQL stays connected after the query.
    session() {
      (echo "$2"; exec sleep 3600) 2>/dev/null </dev/null |
        PGAPPNAME=$1 psql -X -q -h 127.0.0.1 -p "$PORT" -U "$1" postgres >/dev/null 2>&1 &
    }
    {
      session "$DECOY" 'select 1;'
      # One reader never commits. The migration waits for it, and the whole app waits for the migration.
      session "$OTHER" 'begin; select count(*) from orders;'
      await sql_says "select count(*) from pg_stat_activity where state = 'idle in transaction' and query like 'select count%'" 1
      session migrator 'alter table orders add column note text;'
      await sql_says 'select count(*) from pg_locks where not granted' 1
      for i in $(seq "$COUNT"); do session "$NAME" "select * from orders where id = $i;"; done
      await sql_says 'select count(*) from pg_locks where not granted' $((COUNT + 1))
    } >/dev/null 2>&1
  alert: {alertname: PostgresqlTooManyConnections, instance: "localhost:9187", job: postgres, server: "localhost:$PORT"}
  names: [$OTHER]
  never: [$DECOY]

- name: "blind: a release wants a key that its Secret lacks"
  on: cluster
  make: |
    kubectl create secret generic "$OTHER" --from-literal=username=app --from-literal=password=made-up >&2
    # The other Secret is absent too, but optional.
    settings() {
      echo "envFrom: [{secretRef: {name: $DECOY, optional: true}}],
        env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: $OTHER, key: $1}}}]"
    }
    REPLICAS=2 deploy "$NAME" '' "$(settings password)"
    rolled_out "$NAME"
    kubectl patch deployment "$NAME" -p '{"spec": {"progressDeadlineSeconds": 10}}' >&2
    # The old pods go on serving.
    REPLICAS=2 IMAGE=localhost/busybox:2 deploy "$NAME" '' "$(settings db-passwd)"
    await says pods CreateContainerConfigError
    await says "deployment/$NAME" ProgressDeadlineExceeded
  alert: {alertname: KubeDeploymentRolloutStuck, deployment: $NAME, condition: Progressing, status: "false"}
  names: [$OTHER, db-passwd]
  never: [$DECOY]

- name: "blind: a slow start outlasts the liveness probe"
  on: cluster
  make: |
    # It would serve after its warm-up, but is killed long before. The warning is harmless.
    deploy "$NAME" "trap \"echo shutting down; exit 143\" TERM; echo WARN cannot reach tracing collector $DECOY, tracing is off;
      for i in \$(seq $((COUNT + 60))); do echo loading index shard \$i; sleep 1; done;
      mkdir -p /tmp/www; echo ok >/tmp/www/healthz; exec httpd -f -p $PORT -h /tmp/www" \
      "livenessProbe: {httpGet: {path: /healthz, port: $PORT}, initialDelaySeconds: 2, periodSeconds: 1, failureThreshold: 3},
      readinessProbe: {httpGet: {path: /healthz, port: $PORT}, periodSeconds: 2}"
    await says pods CrashLoopBackOff
    newest_pod
  alert: {alertname: KubePodCrashLooping, pod: $POD, container: app, reason: CrashLoopBackOff}
  names: [liveness]
  never: [$DECOY]
