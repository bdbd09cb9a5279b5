name: autoscaler
target: kubernetes
title: "The autoscaler {{ target.name }} is at a limit, or stuck"

probes:
  state: {kubernetes_get: {}}

values:
  state: probes.state.stdout
  scaler: >-
    state | rows(' scales=(?<name>\\S+) min=(?<min>\\d+) max=(?<max>\\d+)(?: now=(?<now>\\d+))?') | first
  metrics: state | rows('^  metric (?<name>\\S+) now=(?<now>\\S+?)(?<unit>%?) target=(?<target>\\S+?)%?$')
  trouble: >-
    state | rows('condition (?<kind>AbleToScale|ScalingActive)=False (?<reason>\\w+): (?<text>.*) \\(since (?<since>.*)\\)') | first
  unready: state | extract('^(pod/\\S+) ready=false')

findings:
  - when: probes.state.status != 0
    say: The autoscaler {{ target.name }} does not exist any more.

  - when: trouble
    say: >-
      For {{ trouble.since | replace(' ago', '') }}, it has been unable to {{ 'scale' if trouble.kind == 'AbleToScale' else 'work out how many pods to give' }}
      {{ scaler.name }}: {{ trouble.text }}
    next: "{% if 'Metric' in trouble.reason %}Check the metrics server or adapter, and that each container has a request for that resource.{% endif %}"

  - when: not found and scaler and scaler.now | default(0) >= scaler.max
    say: >-
      {% set since = state | extract('ScalingLimited=True TooManyReplicas.*\\(since (.*)\\)') %}
      {{ scaler.name }} is at its maximum of {{ scaler.max }} pods{% if since %}, and has wanted more since {{ since }}{% endif %}.
      {% for each in metrics %}Its {{ each.name }} is {{ each.now }}{{ each.unit }}, against a target of {{ each.target }}{{ each.unit }}. {% endfor %}
      {% if unready %}{{ unready }} is not ready.{% endif %}
    next: If the load is real, and what it depends on can take more, raise maxReplicas where the manifest is kept.

  - when: not found and scaler and unready
    say: "{{ scaler.name }} has room to grow, but {{ unready }} is not ready."
    quote: "{{ state | extract('condition PodScheduled=False \\\\w*: (.*)') }}"

  - when: not found and scaler
    say: "{{ scaler.name }} has {{ scaler.now | default(0) | counted('pod') }}, within its range of {{ scaler.min }} to {{ scaler.max }}."

prompt: Tell real load from pods that are slow or broken. More pods help only with the first.

tests:
  - target: &web horizontalpodautoscaler/shop/web
    probes:
      state: |
        horizontalpodautoscaler/web scales=web min=2 max=10 now=10 wants=10, made 9days ago
          condition ScalingLimited=True TooManyReplicas: the desired replica count is more than the maximum (since 25m ago)
          metric cpu now=143% target=70%
    findings: maximum of 10 pods, and has wanted more since 25m ago. Its cpu is 143%, against a target of 70%
  - target: *web
    probes:
      state: |
        horizontalpodautoscaler/web scales=web min=2 max=10 now=2 wants=0, made 9days ago
          condition ScalingActive=False FailedGetResourceMetric: missing request for cpu (since 5m ago)
    findings: missing request for cpu
  - target: *web
    probes: {state: "horizontalpodautoscaler/web scales=web min=2 max=10 now=4 wants=4, made 9days ago"}
    findings: within its range
