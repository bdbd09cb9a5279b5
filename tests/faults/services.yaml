- name: "probe: nginx's upstream has crashed"
  on: host
  quick: true
  make: |
    service $DECOY /bin/false
    web_app $NAME $OTHER_PORT
    start_nginx "server { listen $PORT; location / { proxy_pass http://127.0.0.1:$OTHER_PORT; } }"
    kill -SEGV $(main_pid $NAME)
    await has_failed $NAME
  alert: &probe {alertname: BlackboxProbeHttpFailure, instance: "http://localhost:$PORT/$OTHER"}
  names: [$NAME.service, $OTHER_PORT]
  never: [$DECOY]
  gone: curl -f localhost:$PORT/$OTHER

- name: "probe: nginx points at the wrong port"
  on: host
  make: |
    service $DECOY "/usr/bin/curl -sS -X POST http://127.0.0.1:$OTHER_PORT/purge" Type=oneshot
    service $DECOY-worker "/bin/false --upstream-port $OTHER_PORT"
    web_app $NAME $((OTHER_PORT + 1))
    start_nginx "server { listen $PORT; location / { proxy_pass http://127.0.0.1:$OTHER_PORT; } }"
  alert: *probe
  names: [$OTHER_PORT, upstream]
  never: [$DECOY]

- name: "probe: nginx may not read the page"
  on: host
  make: |
    mkdir /srv/$NAME
    install -m 600 /dev/null /srv/$NAME/$OTHER
    start_nginx "server { listen $PORT; root /srv/$NAME; }"
    for _ in 1 2 3 4; do curl -so /dev/null localhost:$PORT/$DECOY; done
  alert: *probe
  names: [/srv/$NAME/$OTHER, Permission denied]
  never: [$DECOY]

- name: "probe: a mistake in nginx's config"
  on: host
  quick: true
  make: |
    start_nginx "server { listen $PORT; $NAME on; }"
    await has_failed nginx
  alert: *probe
  names: [$NAME, /etc/nginx/conf.d/site.conf]

- name: "probe: healthy"
  on: host
  quick: true
  healthy: true
  names: [answers 200]
  make: |
    service $DECOY /bin/false
    web_app $NAME $OTHER_PORT
    start_nginx "server { listen $PORT; location / { proxy_pass http://127.0.0.1:$OTHER_PORT; } }"
  alert: *probe
  never: [$DECOY]

- name: "nginx: an upstream that hangs"
  on: host
  make: |
    web_app $NAME $OTHER_PORT never
    start_nginx "server { listen $PORT; location / { proxy_pass http://127.0.0.1:$OTHER_PORT; proxy_read_timeout 100ms; } }"
    curl -s "localhost:$PORT/[1-6]" >/dev/null
  alert: &five {alertname: NginxHighHttp5xxErrorRate}
  names: [$OTHER_PORT]

- name: "nginx: one path of the application fails"
  on: host
  make: |
    web_app $NAME $OTHER_PORT 500
    start_nginx "server { listen $PORT; location /$OTHER { proxy_pass http://127.0.0.1:$OTHER_PORT; } location / { return 200; } }"
    curl -s "localhost:$PORT/$OTHER?n=[1-$COUNT]" "localhost:$PORT/$DECOY?n=[1-90]" >/dev/null
  alert: *five
  names: [/$OTHER, "500", $COUNT]
  never: [$DECOY]

- name: "nginx: its port is taken"
  on: host
  make: |
    web_app $NAME $PORT
    start_nginx "server { listen $PORT; }"
    await has_failed nginx
  alert: {alertname: NginxDown}
  names: [$PORT, $NAME.service]

- name: "certificate: renewed, and not loaded"
  on: host
  quick: true
  make: |
    certificate /etc/$OTHER 2
    start_nginx "server { listen $PORT ssl; ssl_certificate /etc/$OTHER.crt; ssl_certificate_key /etc/$OTHER.key; }"
    certificate /etc/$OTHER 90
  alert: &expiry {alertname: BlackboxSslCertificateWillExpireVerySoon, instance: "https://localhost:$PORT"}
  names: [$NAME.test, /etc/$OTHER.crt]
  gone: openssl s_client -connect localhost:$PORT </dev/null | openssl x509 -noout -checkend 5000000

- name: "certificate: never renewed"
  on: host
  make: |
    certificate /etc/$OTHER 2
    start_nginx "server { listen $PORT ssl; ssl_certificate /etc/$OTHER.crt; ssl_certificate_key /etc/$OTHER.key; }"
    echo ENDS=$(date -u -d "$(openssl x509 -in /etc/$OTHER.crt -noout -enddate | cut -d = -f 2)" +%F)
  alert: *expiry
  names: [$NAME.test, /etc/$OTHER.crt, $ENDS]

- name: "certificate: healthy"
  on: host
  healthy: true
  names: [not due]
  make: |
    certificate /etc/$OTHER 90
    start_nginx "server { listen $PORT ssl; ssl_certificate /etc/$OTHER.crt; ssl_certificate_key /etc/$OTHER.key; }"
    certificate /etc/$OTHER 120
  alert: *expiry

- name: "postgres: killed"
  on: host
  make: |
    start_postgres
    systemctl kill -s KILL $PG_UNIT
    await has_failed $PG_UNIT
    echo PG_UNIT=$PG_UNIT
  alert: &postgres_down {alertname: PostgresqlDown}
  names: [$PG_UNIT, SIGKILL]
  gone: sql 'select 1'

- name: "postgres: a mistake in its config"
  on: host
  make: |
    start_postgres
    echo "$NAME = on" >>$PG_CONFIG
    systemctl restart $PG_UNIT || true
    await has_failed $PG_UNIT
  alert: *postgres_down
  names: [$NAME, postgresql.conf]

- name: "postgres: one client holds the connections"
  on: host
  quick: true
  make: |
    start_postgres max_connections=$((COUNT + 6))
    sql "create role $NAME login; create role $DECOY login"
    hold() { systemd-run --quiet sh -c "for n in \$(seq $2); do sleep 999 | PGAPPNAME=$OTHER psql -X -h 127.0.0.1 -p $PORT -U $1 postgres & done; wait"; }
    hold $NAME $COUNT
    hold $DECOY 2
    await sql_says "select count(*) from pg_stat_activity where application_name = '$OTHER'" $((COUNT + 2))
  alert: &connections {alertname: PostgresqlTooManyConnections}
  names: [$NAME, $OTHER, $COUNT]
  never: [$DECOY]

- name: "postgres: no connection left, and no root"
  on: host-without-root
  make: |
    start_postgres max_connections=$COUNT superuser_reserved_connections=0
    sql "create role $NAME login; create role nosudo login"
    systemd-run --quiet sh -c "for n in \$(seq $COUNT); do until psql -X -h 127.0.0.1 -p $PORT -U $NAME -c 'select pg_sleep(999)' postgres; do sleep 0.2; done & done; wait"
    await eval '(($(pgrep -fc "^postgres: .*$NAME .* SELECT") >= COUNT))'
  alert: *connections
  names: [$NAME, $COUNT]

- name: "postgres: an idle transaction blocks others"
  on: host
  make: |
    start_postgres
    sql "create role $NAME superuser login; create role $DECOY superuser login; create table $OTHER as select 1 as n"
    session() { systemd-run --quiet sh -c "{ echo '$2'; sleep 999; } | psql -X -h 127.0.0.1 -p $PORT -U $1 postgres"; }
    session $NAME "begin; update $OTHER set n = 2;"
    await sql_says "select count(*) from pg_stat_activity where state = 'idle in transaction'" 1
    for _ in 1 2 3; do session $DECOY "update $OTHER set n = n + 10;"; done
    await sql_says "select count(*) from pg_stat_activity where usename = '$NAME' and state_change < now() - interval '31 s'" 1
    echo PID=$(sql "select pid from pg_stat_activity where usename = '$NAME'")
  alert: {alertname: PostgresqlTooManyLocksAcquired}
  names: [$PID, $NAME]
  never: [$DECOY]
  gone: sql_says "select n from $OTHER" 31

- name: "postgres: a slot that nothing reads"
  on: host
  make: |
    start_postgres
    sql "select pg_create_physical_replication_slot('$NAME', true)"
    sql "create table $OTHER as select generate_series(1, 50000)"
  alert: {alertname: PostgresqlUnusedReplicationSlot}
  names: [$NAME]

- name: "postgres: a table that is never vacuumed"
  on: host
  make: |
    start_postgres
    sql "create table $NAME with (autovacuum_enabled = off) as select generate_series(1, $PORT) as n; create table $DECOY (n int)"
    sql "update $NAME set n = 0"
    await sql_says "select n_dead_tup from pg_stat_user_tables where relname = '$NAME'" $PORT
  alert: {alertname: PostgresqlTooManyDeadTuples, datname: postgres}
  names: [$NAME, $PORT, autovacuum]
  never: [$DECOY]

- name: "postgres: healthy"
  on: host
  quick: true
  healthy: true
  names: [answers, no long wait]
  make: |
    service postgresql-exporter-$DECOY /bin/false
    start_postgres
  alert: *postgres_down
  never: [$DECOY]

- name: "redis: at its memory limit"
  on: host
  quick: true
  make: |
    start_redis
    redis set $DECOY small
    head -c ${MIB}M /dev/zero | redis -x set $NAME
    redis config set maxmemory ${MIB}mb
  alert: {alertname: RedisOutOfConfiguredMaxmemory}
  names: [$NAME, $MIB MiB, noeviction]
  never: [$DECOY]
  gone: redis -e set new 1 && test "$(redis exists $NAME)" = 1

- name: "redis: one process holds the connections"
  on: host
  make: |
    start_redis "maxclients $COUNT"
    program $NAME <<<'push @held, IO::Socket::INET->new("127.0.0.1:$ARGV[0]") for 1 .. $ARGV[1]; sleep'
    service $NAME "/opt/$NAME $PORT $COUNT"
    await eval '(($(ss -Htn state established "dport = :$PORT" | wc -l) == COUNT))'
  alert: {alertname: RedisRejectedConnections}
  names: [$NAME, maxclients]

- name: "redis: it cannot save"
  on: host
  make: |
    start_redis
    redis set a 1
    chmod 555 /var/lib/redis
    redis bgsave
    await redis_says rdb_last_bgsave_status:err
  alert: {alertname: RedisMissingBackup}
  names: [/var/lib/redis, Permission denied]

- name: "redis: its primary is away"
  on: host-without-root
  make: |
    start_redis "replicaof 127.0.0.1 $OTHER_PORT"
  alert: {alertname: RedisReplicationBroken}
  names: ["127.0.0.1:$OTHER_PORT"]

- name: "redis: a mistake in its config"
  on: host
  make: |
    start_redis
    echo "$NAME yes" >>/etc/redis/redis.conf
    systemctl restart redis-server || true
    await has_failed redis-server
  alert: &redis_down {alertname: RedisDown}
  names: [$NAME]

- name: "redis: frozen"
  on: host
  make: |
    start_redis
    kill -STOP $(main_pid redis-server)
    echo PID=$(main_pid redis-server)
  alert: *redis_down
  names: [$PID, stopped]

- name: "redis: healthy"
  on: host
  quick: true
  healthy: true
  names: [answers, primary]
  make: |
    start_redis "maxmemory ${MIB}mb"
    redis set $DECOY small
  alert: {alertname: RedisOutOfConfiguredMaxmemory}
  never: [$DECOY]

- name: "mariadb: one client holds the connections"
  on: host
  make: |
    start_mariadb --max-connections=$((COUNT + 4))
    mysql -e "create user $NAME@localhost"
    systemd-run --quiet sh -c "for n in \$(seq $COUNT); do sleep 999 | mysql -u $NAME & done; wait"
    await eval '(($(mysql -e "show processlist" | grep -c $NAME) == COUNT))'
  alert: {alertname: "MysqlTooManyConnections(>80%)"}
  names: [$NAME, $COUNT]

- name: "mariadb: a transaction blocks others"
  on: host
  make: |
    start_mariadb
    mysql -e "create database $NAME; create table $NAME.t (n int); insert into $NAME.t values (1)"
    session() { systemd-run --quiet sh -c "{ echo '$1'; sleep 999; } | mysql $NAME"; }
    # An older one that blocks nobody.
    session 'start transaction with consistent snapshot;'
    await eval 'sleep 0.2; mysql -NBe "select 1 from information_schema.innodb_trx" | grep .'
    session 'begin; update t set n = 2;'
    old() { sleep 0.2; mysql -NBe "select trx_mysql_thread_id from information_schema.innodb_trx where trx_rows_modified and trx_started < now() - interval $1 second" | grep .; }
    await old 0
    echo ID=$(old 0)
    systemd-run --quiet mysql $NAME -e 'update t set n = 3'
    await old 5
  alert: {alertname: MysqlHighThreadsRunning}
  names: [$ID, transaction]
