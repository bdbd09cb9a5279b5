name: http-probe
target: host
extends: nginx
replaces: [service_name, complaint, reads_logs, request, port, answers, unit_names, named_unit, who]
title: "The probe of {{ labels.instance | default(host) }} fails"

probes:
  page: >-
    {% if url %}curl -sS -m 3 -o /dev/null -D - -w 'connect=%{time_connect}\nseconds=%{time_total}\n' {{ url }}
    {%- if query %}'?'{{ query }}{% endif %} | grep -iE '^(HTTP/|server:|location:|connect=|seconds=)' | cut -d '?' -f 1{% endif %}

values:
  address: labels.instance | default('')
  url: address | extract('^https?://[^?#]*') or ('Http' in labels.alertname and address and 'http://' ~ address | extract('^[^?#]*'))
  query: address | extract('\\?([^#*?\\[]+)$')
  own_port: address | extract('^(?:\\w+://)?[^/]*:(\\d+)(?:/|$)') or (url and (443 if url is startingwith('https') else 80))
  service_name: address
  page: probes.page.stdout | lower | fields
  status: (probes.page.stdout | extract('^HTTP/\\S+ (\\d+)') or 0) | int
  complaint: probes.page.stderr | lines | first or ''
  reads_logs: status >= 400 and 'nginx' in page.server | default('')
  request: (url or '') | extract('://[^/]*(/.*)') or '/'
  port: upstream | extract('^(?:127\\.0\\.0\\.1|\\[::1\\]):(\\d+)$') if is_refused else not status and own_port
  answers: not is_port_closed or (complaint and '(7)' not in complaint and 'not found' not in complaint)
  unit_names: >-
    ['nginx.service', 'apache2.service', 'httpd.service', 'caddy.service', 'haproxy.service', 'traefik.service']
    if not answers and not upstream and (url or own_port in ['80', '443']) else []
  # A web server that is running was never meant to have this port, or has lost it from its config.
  named_unit: (units | rejectattr('state', 'eq', 'active') | sort(attribute='state') | first or {}).name
  who: >-
    unit ~ (', which is nginx\'s upstream at ' ~ upstream ~ ',' if upstream else ', which should listen on port ' ~ port ~ ',' if unit_at_port else '')

findings:
  - when: status and status < 400 and page.seconds >= 1
    say: "{{ url }} takes {{ page.seconds | round(1) }} s to answer, of which {{ page.connect | round(2) }} s is connecting."
    next: The time goes in the service itself, or in what it waits for.

  - when: not found and status >= 300 and status < 400
    say: "{{ url }} answers {{ status }}, and sends the prober on to {{ probes.page.stdout | extract('(?i)^location: *(\\\\S*)') }}, where stanch does not follow."
    next: The fault may lie there.

  - when: not found and status and status < 400
    say: "From the host itself, {{ url }} answers {{ status }} in {{ (page.seconds * 1000) | round | int }} ms."
    next: If the probe still fails, look at the way from the prober, and at what its module expects of the answer.

  - when: status >= 400 and not error
    say: "{{ url }} answers {{ status }}{% if page.server %}, through {{ page.server }}{% endif %}."
    next: The server is up, so start from the log of the application behind it.

  - when: "'(28)' in complaint"
    say: "{{ url }} {{ 'takes the connection, and gives no answer' if page.connect else 'takes no connection' }} within 3 s."
    next: "{{ 'Look for a service that hangs or has no free worker.' if page.connect else 'Look for a firewall that drops it.' }}"

  - when: >-
      not found and complaint | grep('^curl: ') and answers
    say: "{{ url }} fails from the host itself too: {{ complaint | extract('\\\\) (.*)') }}"

  - when: not found and not status and addresses
    say: >-
      Port {{ port }} listens on {{ addresses | join(' and ') }}{% if lacks_client %}. stanch cannot see what it answers, since
      this host has no curl{% elif complaint %}, and yet: {{ complaint }}{% endif %}.
    next: "{% if not lacks_client %}Check that the prober can reach that address, and that no firewall is in the way.{% endif %}"

prompt: Find whether the service is down, slow or wrong, or only out of the prober's reach.

tests:
  - labels: &health {instance: "http://web-1:8080/health?full=1"}
    probes: {page: "HTTP/1.1 200 OK\r\nconnect=0.001\nseconds=0.012"}
    findings: http://web-1:8080/health answers 200 in 12 ms
  - labels: *health
    probes: {page: "HTTP/1.1 500 Oops\r\nServer: gunicorn\r\nconnect=0.001\nseconds=0.012"}
    findings: answers 500, through gunicorn
  - labels: *health
    probes:
      page: "HTTP/1.1 403 Forbidden\r\nServer: nginx\r\nconnect=0.001\nseconds=0.012"
      errors: '1 03:10:02 open() "/srv/health" failed (13: Permission denied)'
    findings: '"/srv/health" failed (13: Permission denied)'
  - labels: *health
    probes:
      page: {stdout: "connect=0\nseconds=0", stderr: "curl: (7) Failed to connect to web-1 port 8080"}
      listening: 3 in all
      units: nginx.service active
      failed_units: shop.service
      state: "ActiveState=failed\nResult=exit-code\nExecMainStatus=2"
      log: ""
    findings: shop.service, which should listen on port 8080, exited with status 2
    remedy: restart
  - labels: *health
    probes: {page: {stdout: "connect=0.001\nseconds=3", stderr: "curl: (28) Operation timed out"}, listening: "*:8080\n3 in all"}
    findings: takes the connection, and gives no answer
  - labels: *health
    probes: {page: "HTTP/1.1 302 Found\r\nLocation: /login\r\nconnect=0.001\nseconds=0.012"}
    findings: on to /login
  - labels: {instance: "web-1:5432"}
    probes: {listening: "127.0.0.1:5432\n3 in all"}
    findings: Port 5432 listens on 127.0.0.1:5432
