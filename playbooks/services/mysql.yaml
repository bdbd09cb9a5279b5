# For MySQL and MariaDB. With `sudo: true` it asks as root. Otherwise stanch's user needs a ~/.my.cnf, for an account
# with PROCESS and REPLICATION CLIENT.
name: mysql
target: host
extends: service
replaces: [service_name, unit_names, complaint, answers, own_log]

probes:
  status: >-
    {{ sudo }} mysql --connect-timeout=2 -NBe "show global status where variable_name in ('Uptime', 'Threads_connected',
    'Threads_running', 'Prepared_stmt_count', 'Open_files', 'Innodb_log_waits'); show global variables where variable_name in ('version',
    'max_connections', 'max_prepared_stmt_count', 'open_files_limit', 'innodb_force_recovery', 'innodb_log_buffer_size')"
  # The commonest kind of connection; the longest query, up to its first quote; and the oldest transaction.
  sessions: >-
    {% if db.Uptime is defined %}{{ sudo }} mysql -NBe "select 'clients', count(*), user, substring_index(host, ':', 1), command
    from information_schema.processlist group by 3, 4, 5 order by 2 desc limit 1;
    select 'query', time, id, user, state, left(substring_index(substring_index(info, char(39), 1), char(34), 1), 100) from information_schema.processlist where command = 'Query'
    and id <> connection_id() and user <> 'system user' order by time desc limit 1;
    select 'transaction', timestampdiff(second, trx_started, now()), trx_mysql_thread_id, trx_rows_locked,
    (select count(*) from information_schema.processlist where state like 'Waiting for table metadata%')
    from information_schema.innodb_trx where trx_state = 'RUNNING' order by trx_started limit 1"{% endif %}
  blocker: >-
    {% if db.Uptime is defined %}{{ sudo }} mysql -NBe "select blocking_pid, count(distinct waiting_pid),
    max(timestampdiff(second, blocking_trx_started, now())) from sys.innodb_lock_waits
    where blocking_pid not in (select waiting_pid from sys.innodb_lock_waits) group by 1 order by 2 desc limit 1"{% endif %}
  replica: >-
    {% if db.Uptime is defined and labels.alertname | grep('Slave|Replica') %}{{ sudo }} mysql -Ee
    'show {% if db.version | string | grep('^(5|8\\.0|10)\\.') %}slave{% else %}replica{% endif %} status'
    | grep -E '(_Host|_Running|_Error|Seconds_Behind_[A-Za-z]+):'{% endif %}
  server_log: "{% if not answers %}{{ sudo }} tail -q -n 8 /var/log/mysql/error.log /var/log/mysqld.log{% endif %}"

values:
  service_name: "'MySQL'"
  unit_names: "[] if answers else ['mysql.service', 'mysqld.service', 'mariadb.service']"
  complaint: probes.status.stderr | lines | last or ''
  # Errors from 2000 on are the client's own.
  answers: probes.status.status == 0 or complaint | grep('^ERROR 1\\d{3}')
  own_log: probes.server_log.stdout | grep('\\[ERROR\\]') | join('\n')
  db: probes.status.stdout | fields
  clients: probes.sessions.stdout | rows('^clients\\t(?<count>\\d+)\\t(?<user>.*)\\t(?<host>.*)\\t(?<command>.*)') | first
  query: probes.sessions.stdout | rows('^query\\t(?<age>\\d+)\\t(?<id>\\d+)\\t(?<user>.*?)\\t(?<state>.*?)\\t(?<text>.*)') | first
  transaction: probes.sessions.stdout | rows('^transaction\\t(?<age>\\d+)\\t(?<id>\\d+)\\t(?<rows>\\d+)\\t(?<waiting>\\d+)') | first
  blocker: probes.blocker.stdout | table('id waiting age') | first
  waiting: (blocker.waiting if blocker else 0) + (transaction.waiting if transaction else 0)
  replica: probes.replica.stdout | replace('Slave', 'Replica') | replace('Master', 'Source') | fields

findings:
  - when: complaint | grep('^ERROR 1040')
    say: MySQL is at its max_connections, and has none left for stanch to ask who holds them.
    next: "`ss -tn 'sport = :3306'` shows where they come from."

  - when: not found and answers and complaint and db.Uptime is undefined
    say: "MySQL answers, and stanch cannot ask it more: {{ complaint }}"
    next: Give stanch's user a ~/.my.cnf, for an account with PROCESS and REPLICATION CLIENT.

  - when: probes.replica.stderr
    say: "MySQL answers, and stanch cannot ask about its replication: {{ probes.replica.stderr | lines | last }}"

  - when: replica.Replica_SQL_Running | default('Yes') != 'Yes'
    say: "This replica has stopped applying changes{{ ': ' ~ replica.Last_SQL_Error if replica.Last_SQL_Error else ', with no error, so someone may have stopped it.' }}"
    next: Find why before you start it. Skipping a change leaves this copy different from its source.

  - when: not found and replica.Replica_IO_Running | default('Yes') != 'Yes'
    say: "This replica gets nothing from {{ replica.Source_Host }}{{ ': ' ~ replica.Last_IO_Error if replica.Last_IO_Error else '.' }}"

  - when: not found and replica.Seconds_Behind_Source is number and replica.Seconds_Behind_Source >= 10
    say: This replica is {{ replica.Seconds_Behind_Source | duration }} behind {{ replica.Source_Host }}, and both of its threads run.
    next: Look for one large transaction, or for a slow disk here.

  - when: blocker and (blocker.waiting >= 5 or blocker.age >= 5)
    say: >-
      Connection {{ blocker.id }} has had a transaction open for {{ blocker.age | duration }}, and holds a lock for which
      {{ blocker.waiting | counted('session') }} must wait.
    next: "`KILL {{ blocker.id }}` rolls it back, if it can be run again."

  - when: not found and transaction and (transaction.waiting >= 5 or transaction.age >= 600)
    say: >-
      {% if transaction.waiting %}A metadata lock holds up {{ transaction.waiting | counted('session') }}. {% endif %}The oldest transaction is
      that of connection {{ transaction.id }}, open for {{ transaction.age | duration }}, with {{ transaction.rows | counted('row') }} locked.
    next: It may be a backup, so see whose it is before you end it.

  # Sessions that pile up behind a lock are its victims.
  - when: >-
      db.max_connections and db.Threads_connected * 10 >= db.max_connections * 7
      and waiting * 2 <= db.Threads_connected
    say: >-
      {{ db.Threads_connected }} of MySQL's {{ db.max_connections }} connections are taken{% if clients %}, {{ clients.count }} of them by
      {{ clients.user }} from {{ clients.host }}, in {{ clients.command }}{% endif %}.
    next: Shrink that client's pool or restart it. If they are all needed, raise max_connections.

  - when: not found and query and query.age >= 5
    say: Query {{ query.id }} of {{ query.user }} has run for {{ query.age | duration }}, and {{ db.Threads_running }} threads are running.
    quote: "{{ query.text }}"
    next: "`KILL QUERY {{ query.id }}` ends it, if it can be run again."

  - when: db.max_prepared_stmt_count and db.Prepared_stmt_count * 10 >= db.max_prepared_stmt_count * 7
    say: Clients hold {{ db.Prepared_stmt_count }} prepared statements, against a max_prepared_stmt_count of {{ db.max_prepared_stmt_count }}.
    next: Look for a client that prepares statements and never closes them.

  - when: db.open_files_limit and db.Open_files * 10 >= db.open_files_limit * 7
    say: MySQL has {{ db.Open_files }} files open, against an open_files_limit of {{ db.open_files_limit }}.

  - when: db.innodb_force_recovery
    say: MySQL runs with innodb_force_recovery={{ db.innodb_force_recovery }}, which is only for rescuing data.
    next: Once the rescue is done, remove it from the config and restart.

  - when: "'LogWait' in labels.alertname and db.Innodb_log_waits"
    say: Writes have waited {{ db.Innodb_log_waits }} times for room in an innodb_log_buffer_size of {{ db.innodb_log_buffer_size | size }}.

  - when: not found and db.Uptime is defined
    say: >-
      MySQL answers, with {{ db.Threads_connected }} of {{ db.max_connections }} connections taken and no long query. It started
      {{ db.Uptime | duration }} ago.

prompt: Look for the one session or client behind it. Never restart a MySQL that answers, and never skip a replicated change.

tests:
  - labels: {alertname: MysqlSlaveSqlThreadNotRunning}
    probes:
      status: &calm "Uptime\t9000\nThreads_connected\t4\nmax_connections\t151\nversion\t8.4.2"
      replica: "  Source_Host: db-1\n Replica_IO_Running: Yes\n Replica_SQL_Running: No\n Last_SQL_Error: Duplicate entry '7'"
    findings: "stopped applying changes: Duplicate entry '7'"
  - probes: {status: *calm, sessions: "transaction\t90\t5\t0\t0", blocker: "80\t3\t400"}
    findings: Connection 80 has had a transaction open for 6m, and holds a lock for which 3 sessions must wait
  - probes: {status: {status: 1, stderr: "ERROR 1698 (28000): Access denied for user 'stanch'@'localhost'"}}
    findings: cannot ask it more
  - probes: {status: *calm, sessions: "clients\t3\tshop\t192.0.2.9\tSleep", blocker: ""}
    findings: 4 of 151 connections
