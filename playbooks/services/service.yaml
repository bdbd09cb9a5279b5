# A base for others, whose alerts name no unit. They set `answers`, and `unit_names` or `port`. While the service does
# not answer, this finds its unit, and service-down says why that stopped.
name: service
target: host
extends: service-down
replaces: [port_to_check, unit]
title: "{{ labels.alertname }} on {{ host }}"

probes:
  units: >-
    {% if unit_names %}systemctl list-units --all -t service --plain --no-legend --no-pager | cut -c 1-200
    | awk '$2 != "not-found" && $4 != "exited" {print $1, $3}' | grep -E '^(
    {%- for name in unit_names %}{{ name }}{% if not loop.last %}|{% endif %}{% endfor %})'{% endif %}
  listening: "{% if port %}{ ss -Htln || netstat -tln; } | awk '$4 ~ /:{{ port }}$/ {print $4} END {print NR, \"in all\"}'{% endif %}"
  # The failed units that were told to listen on the port. A job, or a URL, is a client's. Their commands stay on the host.
  failed_units: >-
    {% if port and not answers %}systemctl show '*.service' --state=failed,auto-restart -p Id,Type,ExecStart
    | awk -v RS= '{gsub(/[a-z]+:[/][/][^ ]*/, "")} !/Type=oneshot/ && match($0, /Id=[^\n]*/) &&
    / (-p|-b|--port|-[-a-zA-Z.]*(listen|bind|server.port|http.port|http.addr)[-a-z.]*)[ =]([^ ]*:)?{{ port }} | (0.0.0.0)?:{{ port }} / {
    print substr($0, RSTART + 3, RLENGTH - 3)}'{% endif %}

values:
  service_name: "'The service'"
  answers: "true"
  # Why it does not answer, in its client's words.
  complaint: "''"
  # Patterns for the start of its unit's name.
  unit_names: "[]"
  port: none
  addresses: probes.listening.stdout | grep(':\\d+$')
  is_port_closed: not addresses and probes.listening.stdout and 'netstat' not in probes.listening.stderr
  units: probes.units.stdout | table('name state')
  running: units | selectattr('state', 'eq', 'active') | list
  lacks_client: >-
    complaint | grep('(?:^|: )(?:command )?not found$|failed to run command|can.t execute')
  # Of several, a failed one may be an old instance that nobody uses.
  named_unit: units | length == 1 and units[0].name
  unit_at_port: is_port_closed and probes.failed_units.stdout | lines | first
  port_to_check: is_port_closed and port
  unit: not answers and (unit_at_port or named_unit)
  is_running: state.ActiveState == 'active' and not is_looping

findings:
  - when: not found and not answers and is_running and process and process.state == 'T'
    say: "{{ service_name }} does not answer, because {{ culprit }} has been stopped by a signal or a debugger."
    next: If nobody is working on it, run `kill -CONT {{ pid }}`.

  - when: not found and not answers and is_running and lacks_client
    say: "{{ unit }} is running, and stanch cannot ask it more: {{ complaint }}"

  - when: not found and not answers and is_running
    say: "{{ unit }} is running, and yet {{ service_name }} does not answer{% if complaint %}: {{ complaint }}{% else %}.{% endif %}"
    quote: "{{ probes.log.stdout | grep('systemd.1.: |^-- ', false) | last or '' }}"

  - when: not found and not answers and not unit and units | length > 1
    say: >-
      There is no answer from {{ service_name }}, and stanch cannot tell which unit should give it:
      {% for each in units %}{{ each.name }} is {{ each.state }}{{ '.' if loop.last else ',' }} {% endfor %}
    quote: "{{ complaint }}"
    next: "`stanch try service-down {{ host }} name=…` says why one stopped."

  - when: not found and not answers and not unit and not is_port_closed and (lacks_client or probes.units.stderr)
    say: "stanch cannot look at {{ service_name }} here: {{ complaint or probes.units.stderr | lines | first }}"
    next: &elsewhere It may run in a container, or on another host than its exporter. A rule's `target` can name that host.

  - when: not found and not answers and not unit
    say: >-
      {% if is_port_closed %}Nothing listens on port {{ port }}{% else %}There is no answer from {{ service_name }}{% endif %},
      and stanch finds no systemd unit for that.
    quote: "{{ complaint }}"
    next: *elsewhere
