name: hardware
target: host
title: "{{ host }} is too hot, or has faulty memory"

probes:
  sensors: >-
    {% if not about_memory %}grep -s . /sys/class/hwmon/*/name /sys/class/hwmon/*/temp*_input /sys/class/hwmon/*/temp*_label
    /sys/class/hwmon/*/temp*_crit /sys/class/hwmon/*/fan*_input | cut -d / -f 5-{% endif %}
  modules: >-
    {% if about_memory %}grep -s . /sys/devices/system/edac/mc/*/*/dimm_?e_count /sys/devices/system/edac/mc/*/*/dimm_label
    | cut -d / -f 7- | grep -v ':0$'{% endif %}

values:
  about_memory: "'edac' in labels.alertname | lower"
  sensors: probes.sensors.stdout | fields
  hottest: probes.sensors.stdout | rows('^(?<chip>\\w+)/(?<id>temp\\d+)_input:(?<milli>\\d+)') | sort(attribute='milli') | last
  sensor: hottest.chip ~ '/' ~ hottest.id
  heat: >-
    sensors[sensor ~ '_label'] | default(hottest.id) ~ ' of ' ~ sensors[hottest.chip ~ '/name'] | default(hottest.chip)
    ~ ' is at ' ~ hottest.milli // 1000 ~ ' °C'
  errors: probes.modules.stdout | rows('^(?<id>\\S+)/dimm_(?<kind>ce|ue)_count:(?<count>\\d+)') | sort(attribute='count')
  module: errors | selectattr('kind', 'eq', 'ue') | last or errors | last

findings:
  - when: module
    say: >-
      The memory module {{ (probes.modules.stdout | fields)[module.id ~ '/dimm_label'] | default(module.id) }} has had
      {{ module.count }} {{ 'uncorrectable' if module.kind == 'ue' else 'corrected' }} errors since the last boot.
    next: "{{ 'Move its work elsewhere now, and replace the module.' if module.kind == 'ue' else 'If the count grows, replace it.' }}"

  - when: hottest and hottest.milli >= 70000
    say: >-
      {{ heat }}{% if sensors[sensor ~ '_crit'] %}; its critical point is {{ sensors[sensor ~ '_crit'] // 1000 }} °C{% endif %}.
      {% set fan = probes.sensors.stdout | extract('^(\\S+/fan\\d+)_input:0$') %}{% if fan %}{{ fan }} reads 0 RPM.{% endif %}
    next: Check the fans and the room's cooling, and lighten its load until then.

  - when: not found and hottest
    say: "No sensor is hot now. The warmest reading: {{ heat }}."

prompt: Software cannot mend this. Say which part a person should look at.

tests:
  - labels: {alertname: HostPhysicalComponentTooHot}
    probes:
      sensors: "hwmon1/name:coretemp\nhwmon1/temp1_input:94000\nhwmon1/temp2_input:61000\nhwmon1/temp1_label:Package id 0\nhwmon1/temp1_crit:100000"
    findings: Package id 0 of coretemp is at 94 °C; its critical point is 100 °C
  - labels: {alertname: HostEdacUncorrectableErrorsDetected}
    probes: {modules: "mc0/dimm0/dimm_ce_count:90\nmc0/dimm3/dimm_ue_count:2\nmc0/dimm3/dimm_label:CPU0_DIMM_B1"}
    findings: CPU0_DIMM_B1 has had 2 uncorrectable errors
  - probes: {sensors: "hwmon0/name:nvme\nhwmon0/temp1_input:41000"}
    findings: No sensor is hot now
