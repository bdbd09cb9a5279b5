name: certificate
target: host
title: "The certificate of {{ labels.instance | default(host) }} is running out"

probes:
  served: >-
    date +now=%s; timeout 5 openssl s_client -connect {{ host }}:{{ port }} -servername {{ host }} </dev/null 2>/dev/null
    | openssl x509 -noout -subject -issuer -enddate
  config: grep -shE '^\s*[^#]*ssl_certificate\s' /etc/nginx/nginx.conf /etc/nginx/conf.d/*.conf /etc/nginx/sites-enabled/*
  files: >-
    {% if is_due %}{% for path in paths[:12] %}{% if not loop.first %}; {% endif %}echo {{ path }};
    {{ sudo }} openssl x509 -in {{ path }} -noout -subject -enddate{% endfor %}{% endif %}
  renewal: >-
    {% if is_due %}journalctl -u 'certbot*' -u 'snap.certbot*' --since=-3d -n 100 -o cat --no-pager
    | grep -E 'Failed to renew|Detail:' | tail -n 2{% endif %}

values:
  port: labels.instance | default('') | extract('^(?:\\w+://)?[^/]*:(\\d+)(?:/|$)') or 443
  served: probes.served.stdout | fields
  date: "'%b %e %H:%M:%S %Y GMT'"
  ends: served.notAfter | epoch(date)
  is_due: served.notAfter and ends - served.now < 30 * 86400
  it: >-
    'The certificate for ' ~ (served.subject | extract('CN ?= ?([^,/]+)') or host)
    ~ (' expires in ' ~ (ends - served.now) | duration ~ ', at ' if ends > served.now else ' expired at ') ~ ends | time
  paths: probes.config.stdout | rows('ssl_certificate\\s+"?(?<path>/[^\\s";$]+)') | map(attribute='path') | unique | list
  files: probes.files.stdout | rows('^(?<path>/.*)\\nsubject=(?<subject>.*)\\nnotAfter=(?<until>.*)')
  same: files | selectattr('until', 'eq', served.notAfter) | first
  renewed: not same and served.subject and files | selectattr('subject', 'eq', served.subject) | first

findings:
  - when: not served.notAfter
    say: stanch gets no certificate from {{ host }}:{{ port }}{% if 'not found' in probes.served.stderr %}, since this host has no openssl{% endif %}.

  - when: is_due and renewed and renewed.until | epoch(date) > ends
    say: "{{ it }}. {{ renewed.path }} holds a newer one, good until {{ renewed.until | epoch(date) | time }}, which nginx has not loaded."
    next: Have whatever renews it reload nginx too.
    remedy: reload_nginx

  - when: not found and is_due
    say: >-
      {{ it }}{% if same %}, and {{ same.path }} has not been renewed{% endif %}. Its issuer is
      {{ served.issuer | extract('CN ?= ?([^,/]+)') or served.issuer }}.
    quote: "{{ probes.renewal.stdout | lines | last or '' }}"
    next: Renew it, then reload the server.

  - when: not found and served.notAfter
    say: "{{ it }}, so it is not due."
    next: If the alert goes on, an intermediate certificate may expire sooner, or another server may have this name too.

prompt: Find which file is served, and why it was not renewed. Never read a private key.

remedies:
  reload_nginx:
    run: "{% if renewed %}nginx -t && systemctl reload nginx{% endif %}"
    verify: >-
      openssl s_client -connect {{ host }}:{{ port }} -servername {{ host }} </dev/null 2>/dev/null
      | openssl x509 -noout -enddate | grep -F {{ renewed.until }}
    settle: 20s

tests:
  - labels: &shop {instance: "https://web-1/"}
    probes:
      served: &due "now=1798859460\nsubject=CN = web-1\nissuer=O = Example, CN = R3\nnotAfter=Jan  5 03:11:00 2027 GMT"
      config: &config "  ssl_certificate /etc/ssl/web.crt;"
      files: "/etc/ssl/web.crt\nsubject=CN = web-1\nnotAfter=Apr  1 03:11:00 2027 GMT"
    findings: expires in 3 days, at 2027-01-05 03:11 UTC. /etc/ssl/web.crt holds a newer one
    remedy: reload_nginx
  - labels: *shop
    probes:
      served: *due
      config: *config
      files: "/etc/ssl/web.crt\nsubject=CN = web-1\nnotAfter=Jan  5 03:11:00 2027 GMT"
      renewal: "Failed to renew certificate web-1 with error: Some challenges have failed."
    findings: /etc/ssl/web.crt has not been renewed. Its issuer is R3. Failed to renew
  - labels: *shop
    probes: {served: "now=1798859460\nsubject=CN = web-1\nissuer=CN = R3\nnotAfter=Apr  1 03:11:00 2027 GMT"}
    findings: it is not due
