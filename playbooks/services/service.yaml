# A base for others, whose alerts name no unit. They set `answers`, and `unit_names` or `port`. While the service does
# not answer, this finds its unit, and service-down says why that stopped.
name: service
target: host
extends: service-down
title: "{{ labels.alertname }} on {{ host }}"

probes:
  units: >-
    {% if unit_names %}systemctl list-units --all -t service --plain --no-legend --no-pager | cut -c 1-200
    | awk '$2 != "not-found" && $4 != "exited" {print $1, $3}' | grep -E '^[^ ]*(
    {%- for name in unit_names %}{{ name }}{% if not loop.last %}|{% endif %}{% endfor %})'{% endif %}
  listening: "{% if port %}{ ss -Htln || netstat -tln; } | awk '$4 ~ /:{{ port }}$/ {print $4} END {print NR, \"in all\"}'{% endif %}"
  failed_units: >-
    {% if port and not answers %}systemctl show '*.service' --state=failed,auto-restart -p Id,Description,ExecStart{% endif %}

values:
  service_name: "'The service'"
  answers: "true"
  # Why it does not answer, in its client's words.
  complaint: "''"
  # Patterns for parts of its unit's name.
  unit_names: "[]"
  port: none
  addresses: probes.listening.stdout | grep(':\\d+$')
  is_port_closed: not addresses and probes.listening.stdout and 'netstat' not in probes.listening.stderr
  units: probes.units.stdout | table('name state')
  running: units | selectattr('state', 'eq', 'active') | list
  lacks_client: >-
    complaint | grep('(?:^|: )(?:command )?not found$|failed to run command|can.t execute')
  named_unit: >-
    (lacks_client and running | first or units | selectattr('state', 'in', ['failed', 'activating', 'deactivating']) | first or running | first or units | first or {}).name
  # Only a failed unit whose command or description has the port is taken for the one that should listen on it.
  unit_at_port: >-
    is_port_closed and probes.failed_units.stdout | replace('\n\n', '\t') | replace('\n', ' ') | replace('\t', '\n')
    | grep('(argv\\[\\]=[^;]*|Description=.*)[ :=]' ~ port ~ '\\b') | join | extract('\\bId=(\\S+)')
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

  - when: not found and not answers and not unit and not is_port_closed and (lacks_client or probes.units.stderr)
    say: "stanch cannot look at {{ service_name }} here: {{ complaint or probes.units.stderr | lines | first }}"
    next: &elsewhere It may run in a container, or on another host than its exporter. A rule's `target` can name that host.

  - when: not found and not answers and not unit
    say: >-
      {% if is_port_closed %}Nothing listens on port {{ port }}{% else %}There is no answer from {{ service_name }}{% endif %},
      and stanch finds no systemd unit for that.
    quote: "{{ complaint }}"
    next: *elsewhere
