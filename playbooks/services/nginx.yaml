name: nginx
target: host
extends: service
replaces: [service_name, port, unit_names, answers, who]

probes:
  workers: pidof nginx
  # The errors of the last ten minutes, by kind: how many, the first one's time, and what it was.
  errors: >-
    {% if reads_logs %}{ date '+%Y/%m/%d %H:%M'; {{ sudo }} tail -q -n 2000 /var/log/nginx/*log
    {% if request %}| grep -F -e '"GET {{ request }} ' -e '"GET {{ request }}?' -e worker_connections{% endif %}; }
    | awk '{split($2, t, ":"); at = t[1] * 60 + t[2]} NR == 1 {day = $1; now = at; next}
    $3 ~ /error|crit|alert/ && ($1 == day || now < 10) && (now - at + 1440) % 1440 <= 10 {time = $2;
    to = match($0, /upstream: "[a-z]+:..(unix:[^:]+|[^\/"]+)/) ? ", " substr($0, RSTART, RLENGTH) : "";
    sub(/^[^#]*#[0-9]+: ([*][0-9]+ )?/, ""); sub(/, (client|server): .*/, ""); if (!n[$0 to]++) first[$0 to] = time}
    END {for (kind in n) print n[kind], first[kind], kind}' | sort -rn | head -n 5{% endif %}
  # Among the last 500 requests of each log, the commonest failures: how many, their status, and a path or a client.
  requests: >-
    {% if reads_logs and not request %}{{ sudo }} tail -q -n 500 /var/log/nginx/*log
    | awk '$6 !~ /^"/ {next} {all++} $9 ~ /^[45]/ {sub(/[?].*/, "", $7);
    n[$9 " for " $7]++; n[$9 " from " $1]++} END {print all + 0, "requests"; for (kind in n) print n[kind], kind}' | sort -rn | head -n 8{% endif %}

values:
  service_name: "'nginx'"
  is_up: probes.workers.status == 0
  reads_logs: is_up
  # A path, to read only the errors of requests for it.
  request: "''"
  errors: probes.errors.stdout | table('count since text')
  # A missing file is a 404, and explains nothing else.
  error: >-
    (errors if '4xx' in labels.alertname or request else errors | rejectattr('text', 'in', errors | map(attribute='text') | join('\n')
    | grep('^open.. .*No such file'))) | selectattr('count', 'ge', 1 if request else 3) | first
  how_often: error.count | counted('request') ~ ' since ' ~ error.since
  upstream: >-
    error and error.text | extract('upstream: "\\w+://(.*)')
  is_refused: upstream and 'connect()' in error.text
  port: is_refused and upstream | extract('^(?:127\\.0\\.0\\.1|\\[::1\\]):(\\d+)$')
  unit_names: "[] if is_up else ['nginx.service', 'openresty']"
  answers: is_up and not is_port_closed
  who: unit ~ (', which is nginx\'s upstream at ' ~ upstream ~ ',' if unit_at_port and upstream else '')
  failures: probes.requests.stdout | rows('^(?<count>\\d+) (?<status>' ~ ('4' if '4xx' in labels.alertname else '5') ~ '\\d\\d) (?<what>.*)')
  request_count: (probes.requests.stdout | extract('^(\\d+) requests') or 0) | int

findings:
  - when: not found and is_refused and addresses
    say: nginx could not connect to its upstream {{ upstream }} for {{ how_often }}. Something listens there again now.

  - when: not found and is_refused and not unit_at_port
    say: >-
      nginx cannot connect to its upstream {{ upstream }} ({{ error.text | extract('failed \\(\\d+: (.*?)\\)') }}), for
      {{ how_often }}.
    next: Start whatever should listen there, or correct the address in nginx's config.

  - when: not found and upstream and 'timed out' in error.text
    say: The upstream {{ upstream }} did not answer nginx in time, for {{ how_often }}.
    next: Look at that service, and at what it waits for. A longer timeout only hides it.

  - when: not found and error and 'worker_connections' in error.text
    say: "nginx is at its limit of {{ error.text | extract('\\\\d+') }} worker_connections, {{ error.count }} times since {{ error.since }}."
    next: Raise it, and `worker_rlimit_nofile` with it, unless a slow upstream is what holds the connections.

  - when: not found and error and not is_refused
    say: "nginx failed {{ how_often }}: {{ error.text }}"

  - when: not found and not error and failures and failures[0].count * 20 >= request_count
    say: >-
      {% set worst = failures | selectattr('what', 'startingwith', 'for') | first or failures[0] %}
      Of nginx's last {{ request_count }} requests, {{ worst.count }} got {{ worst.status }} {{ worst.what }}
      {%- if failures[0] != worst and (worst.status < 500 or worst.count * 2 < failures[0].count) %}, and {{ failures[0].count }} got
      {{ failures[0].status }} {{ failures[0].what }}{% endif %}.
    next: nginx has logged no error for them, so look at what it passes them on to.

  - when: not found and reads_logs and not request and probes.errors.stderr
    say: "nginx is running, and stanch cannot read its logs: {{ probes.errors.stderr | lines | first }}"
    next: Add stanch's user to the group that may read them, which is often adm.

  - when: not found and is_up and not request and not error
    say: >-
      nginx is running, with no repeated error in the last ten minutes of the logs in /var/log/nginx.
      {{ 'Few of the last ' ~ request_count ~ ' requests there failed.' if request_count else 'stanch finds no request there in the usual format.' }}

prompt: >-
  A 502 or 504 comes from what nginx passes requests on to, so restarting nginx does not help. Test its config before
  any reload.

tests:
  - probes:
      workers: "7"
      errors: &refused '41 03:10:02 connect() failed (111: Connection refused) while connecting to upstream, upstream: "http://127.0.0.1:8081'
      listening: 3 in all
      failed_units: shop.service
      state: "ActiveState=failed\nResult=signal\nExecMainCode=2\nExecMainStatus=11"
      log: ""
    findings: shop.service, which is nginx's upstream at 127.0.0.1:8081, was killed by SIGSEGV
    remedy: restart
    runs: systemctl restart shop.service
  - probes: {workers: "7", errors: *refused, listening: 3 in all, failed_units: ""}
    findings: cannot connect to its upstream 127.0.0.1:8081 (Connection refused), for 41 requests since 03:10:02
  - probes: {workers: "7", errors: *refused, listening: "127.0.0.1:8081\n3 in all"}
    findings: listens there again now
  - probes: {workers: "7", errors: 9 03:10:02 768 worker_connections are not enough}
    findings: limit of 768 worker_connections
  - probes: {workers: "7", errors: '30 03:10:02 open() "/srv/favicon.ico" failed (2: No such file or directory)', requests: "500 requests\n90 500 for /cart"}
    findings: 90 got 500 for /cart
  - probes: {workers: "7", errors: "", requests: "500 requests\n1 500 for /cart"}
    findings: no repeated error
