# For the pods of Prometheus, Alertmanager and their operator. Their own log says what their alerts are about.
name: monitoring
target: kubernetes
extends: workload

probes:
  errors:
    pod_logs:
      pod: "{{ labels.pod or '' }}"
      container: "{{ labels.container if labels.container and ('container ' ~ labels.container ~ ' ') in state else '' }}"
      since: 2h
      tail: 500

values:
  # For words in an alert's name: what fails, and the words of the lines that say why.
  topics: >-
    [['TSDB', 'compact or load its storage', '(?i)compact|reloadBlocks|component=tsdb|corrupt|no space'],
    ['Reload|BadConfig', 'load its config', '(?i)(re)?load(ing)? .*config|config.* (re)?load|trigger reload'],
    ['SDRefresh|ListWatch|TargetSync', 'discover targets', '(?i)discovery|refresh|failed to (list|watch)|creating target'],
    ['Remote', 'write to its remote storage', '(?i)component=remote|remote_name'],
    ['Rule', 'evaluate a rule', '(?i)rule manager|evaluating rule|rule evaluation'],
    ['Timestamps', 'store some samples', '(?i)out-of-order|same timestamp|duplicate sample'],
    ['Limit|Ingesting', 'scrape a target', '(?i)limit|scrape (manager|failed|pool)|append failed'],
    ['SendAlerts|SendingAlerts|Notification|NotConnected', 'pass alerts on', '(?i)notif|sending alert'],
    ['Members|Peers', 'reach its peers', '(?i)component=cluster|join|memberlist'],
    ['Operator', 'apply a resource', '(?i)sync|skipping|reject|node address']]
  topic: topics | selectattr('0', 'found_in', labels.alertname) | first
  complaints: topic and probes.errors.stdout | grep('(?i)level"?[=:]"?(error|warn)|^[EW]\\d{4} ') | join('\n') | grep(topic[2])

findings:
  - when: complaints and not crash
    say: >-
      {% set line = complaints | last %}
      It cannot {{ topic[1] }}: {{ (line | extract('\\berr"?[=:]"((?:[^"\\\\]|\\\\.)*)') or line | extract('\\bmsg"?[=:]"([^"]*)') or line) | replace('\\"', '"') | replace('\\n', ' ') }}
    quote: "{{ complaints | last }}"
    next: Its log has {{ complaints | length }} such lines, the first from {{ complaints | first | extract('\\d{4}-\\d\\d-\\d\\dT[\\d:]+') or 'within two hours' }}.

prompt: >-
  Quote the log line that says why. A restart with a config that does not load leaves it down, where now it still runs on
  the old one.

tests:
  - labels: {alertname: PrometheusBadConfig}
    probes:
      state: &ready pod/prometheus-0 ready=true
      errors: |
        ts=2027-01-02T03:10:00Z level=warn component="scrape manager" msg="Error on ingesting out-of-order samples" num_dropped=2
        ts=2027-01-02T03:11:00Z level=error msg="Error reloading config" err="couldn't load configuration (--config.file=\"p.yml\"): parsing YAML file p.yml: yaml: unmarshal errors:\n  line 7: field scrape_intervall not found"
    findings: "unmarshal errors: line 7: field scrape_intervall not found"
  - labels: {alertname: AlertmanagerFailedToSendAlerts}
    probes:
      state: *ready
      errors: 'time=2027-01-02T03:11:00Z level=ERROR msg="Notify for alerts failed" err="slack[0]: unexpected status code 404: channel \"ops\" not found"'
    findings: channel "ops" not found
  - labels: {alertname: PrometheusRuleFailures}
    probes: {state: *ready, errors: 'ts=2027-01-02T03:11:00Z level=info component="rule manager" msg="Starting"'}
    findings: Its pods are ready
