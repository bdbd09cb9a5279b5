# shellcheck shell=bash
# For scripts that run as root on a lab host. They come after this.

# Waits until a command succeeds.
await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }
listens() { ss -Htln "sport = :$1" | grep -q .; }
has_failed() { systemctl is-failed -q "$1" && journalctl -u "$1" | grep -q 'Failed with result'; }
main_pid() { systemctl show -P MainPID "$1"; }
add_user() { echo "$1:x:$2:$2::/:/bin/sh" >>/etc/passwd; echo "$1:x:$2:" >>/etc/group; echo "$1:*:::::::" >>/etc/shadow; }

# disk PATH MIB [MOUNT OPTIONS]
disk() { mkdir -p "$1"; mount -t tmpfs -o "size=${2}m,mode=755${3:+,$3}" tmpfs "$1"; }

# service NAME COMMAND [LINE OF ITS UNIT...] starts NAME.service, and succeeds even if that fails.
service() {
  printf '%s\n' '[Service]' "ExecStart=$2" "${@:3}" >"/etc/systemd/system/$1.service"
  systemctl daemon-reload
  systemctl start "$1" 2>/dev/null || true
}

# program NAME writes standard input to /opt/NAME, as a Perl script whose process is called NAME.
program() { { echo '#!/usr/bin/perl'; echo 'use IO::Socket::INET; $| = 1;'; cat; } >"/opt/$1"; chmod 755 "/opt/$1"; }

# web_app NAME PORT [STATUS] starts NAME.service, which gives every request that status. With `never`, it gives none.
web_app() {
  program "$1" <<'PERL'
my (undef, $port, $status) = @ARGV;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 50, ReuseAddr => 1)
  or print("cannot listen on 127.0.0.1:$port: $!\n"), select(undef, undef, undef, 0.3), exit 1;
sleep if $status eq 'never';
while (my $client = $server->accept) { while (<$client>) { last if /^\r?$/ } print $client "HTTP/1.0 $status X\r\n\r\nok\n" }
PERL
  service "$1" "/opt/$1 --port $2 ${3:-200}"
  await listens "$2"
}

# start_nginx SERVER_BLOCKS [WORKER_CONNECTIONS]. It succeeds even if nginx fails.
start_nginx() {
  add_user www-data 33
  mkdir -p /etc/nginx/conf.d /var/log/nginx /var/lib/nginx
  echo "$1" >/etc/nginx/conf.d/site.conf
  echo "user www-data; pid /run/nginx.pid; error_log /var/log/nginx/error.log; events { worker_connections ${2:-512}; }
    http { access_log /var/log/nginx/access.log; include /etc/nginx/conf.d/*.conf; }" >/etc/nginx/nginx.conf
  systemctl start nginx 2>/dev/null || true
}

# start_postgres [SETTING=VALUE...] starts it on $PORT, and sets PG_UNIT and PG_CONFIG. `sql` then asks as postgres.
start_postgres() {
  local version
  version=$(find /usr/lib/postgresql -name initdb | sort -V | tail -n 1 | cut -d / -f 5)
  add_user postgres 110
  mkdir -p /etc/postgresql-common /var/log/postgresql
  install -d -o postgres /run/postgresql
  pg_createcluster "$version" main -p "$PORT" --locale C.UTF-8 "${@/#/--pgoption=}" -- --no-sync >&2
  export PG_UNIT=postgresql@$version-main.service PG_CONFIG=/etc/postgresql/$version/main/postgresql.conf
  sed -i 's/scram-sha-256$/trust/' "${PG_CONFIG%/*}/pg_hba.conf"
  systemctl start "$PG_UNIT"
}
sql() { psql -X -qAt -h 127.0.0.1 -p "$PORT" -U postgres -c "$1"; }
sql_says() { [[ $(sql "$1") == "$2" ]]; }

# start_redis [LINE OF ITS CONFIG...] starts it on $PORT. `redis` then asks it.
start_redis() {
  add_user redis 111
  install -d -o redis -g redis /etc/redis /var/lib/redis /var/log/redis
  printf '%s\n' "port $PORT" 'bind 127.0.0.1' 'dir /var/lib/redis' 'logfile /var/log/redis/redis-server.log' "$@" >/etc/redis/redis.conf
  systemctl start redis-server
}
redis() { redis-cli -p "$PORT" "$@"; }
redis_says() { redis info | grep -q "^$1"; }

# start_mariadb [OPTION...]. `mysql` then asks as root.
start_mariadb() {
  add_user mysql 112
  install -d -o mysql /run/mysqld /var/lib/mysql
  mariadb-install-db --user=mysql --skip-test-db --innodb-log-file-size=8M >&2
  service mariadb "/usr/sbin/mariadbd --innodb-log-file-size=8M --port=$PORT $*" User=mysql
  await mysql -e 'select 1'
}

# certificate FILE DAYS writes FILE.crt and FILE.key, for the name $NAME.test.
certificate() {
  openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$NAME.test" \
    -days "$2" -keyout "$1.key" -out "$1.crt" 2>/dev/null
}

# Leaves the user without root no program but BusyBox's.
only_busybox() {
  mkdir /opt/busybox
  busybox --install -s /opt/busybox
  sed -i '/^nosudo:/s|/bin/bash|/opt/busybox/sh|' /etc/passwd
  echo 'SetEnv PATH=/opt/busybox' >/etc/ssh/test.conf
}
