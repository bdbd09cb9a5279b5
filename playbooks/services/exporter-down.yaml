name: exporter-down
target: host
extends: service
replaces: [port, service_name, unit_names, answers]
title: "Prometheus cannot scrape {{ labels.instance | default(host) }}"

probes:
  metrics: >-
    {% if addresses %}curl -sS -m 3 -w '\nstatus=%{http_code}\nseconds=%{time_total}\n' http://localhost:{{ port }}/metrics
    | grep -E '^(status=|seconds=|node_textfile_scrape_error)'{% endif %}
  textfile: >-
    {% if scrape.node_textfile_scrape_error %}journalctl -u '*exporter*' --since=-30min -n 200 -o cat --no-pager
    | grep -i textfile | tail -n 1{% endif %}

values:
  port: (labels.instance | default('') | extract(':(\\d+)$') or 9100) | int
  service_name: "'port ' ~ port"
  kind: "{9100: 'node', 9104: 'mysqld', 9113: 'nginx', 9115: 'blackbox', 9121: 'redis', 9187: 'postgres', 9256: 'process'}[port]"
  unit_names: "[kind ~ '.exporter', 'prometheus-' ~ kind ~ '.exporter'] if kind else [labels.job] if labels.job | default('') | grep('^[\\\\w-]{4,}$') else []"
  answers: addresses
  scrape: probes.metrics.stdout | fields

findings:
  - when: scrape.node_textfile_scrape_error
    say: node-exporter cannot read a file of its textfile collector, {{ probes.textfile.stdout | extract('file=(\\S+)') or 'and has not logged which' }}.
    quote: "{{ probes.textfile.stdout | extract('err=(.*)') }}"
    next: Correct the script that writes it. It should write another name first, and then rename that.

  - when: not found and addresses and not addresses | join('\n') | grep('^(127\\.|\\[?::1)', false) and host | grep('^(localhost$|127\\.|::1$)', false)
    say: Port {{ port }} listens only on {{ addresses | join(' and ') }}, which Prometheus cannot reach from another machine.
    next: Change its listen address.

  - when: not found and '(28)' in probes.metrics.stderr
    say: Port {{ port }} takes connections, and gave no metrics within 3 s.
    next: One of its collectors may hang, as on a network filesystem that does not answer.

  - when: not found and scrape.status | default(0) is number and scrape.status | default(0) >= 500
    say: Port {{ port }} answers /metrics with HTTP {{ scrape.status }}.

  - when: not found and addresses
    say: >-
      This host is up, and port {{ port }} listens on {{ addresses | join(' and ') }}
      {%- if scrape.status | default(0) == 200 %} and gives its metrics in {{ scrape.seconds | round(2) }} s{% endif %}.
    next: If scrapes still fail, Prometheus's page of targets has the error. Look for a firewall on the way.

prompt: stanch reached this host, so it is up. Find whether the exporter is down, slow or out of Prometheus's reach.

tests:
  - labels: &node {instance: "web-1:9100"}
    probes:
      listening: 3 in all
      units: prometheus-node-exporter.service failed
      failed_units: ""
      state: "ActiveState=failed\nResult=signal\nExecMainCode=2\nExecMainStatus=9"
      log: ""
    findings: prometheus-node-exporter.service was killed
    remedy: restart
  - labels: *node
    probes: {listening: "127.0.0.1:9100\n3 in all", metrics: &fine "status=200\nseconds=0.02"}
    findings: listens only on 127.0.0.1:9100
  - labels: *node
    probes: {listening: &open "*:9100\n3 in all", metrics: *fine}
    findings: gives its metrics in 0.02 s
  - labels: *node
    probes: {listening: *open, metrics: node_textfile_scrape_error 1, textfile: 'collector=textfile file=apt.prom err="line 2: bad value"'}
    findings: collector, apt.prom
  - labels: {instance: "web-1:8080"}
    probes: {listening: 3 in all, failed_units: ""}
    findings: Nothing listens on port 8080
