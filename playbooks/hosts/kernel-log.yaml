# A base for others. Set `kernel_words` to a pattern. Each of `kernel_lines` has its `text`, and the uptime `at` which
# it came.
name: kernel-log
target: host
extends: process

probes:
  kernel: >-
    {% if kernel_words %}cat /proc/uptime; { {{ sudo }} dmesg || journalctl -k -q -n 5000 -o short-monotonic --no-pager; }
    | grep -iE {{ kernel_words }} | tail -n 10{% endif %}
  kernel_access: "{% if kernel_words %}{ {{ sudo }} dmesg || journalctl -k -q -n 1 --no-pager; } | head -n 1 | wc -l{% endif %}"

values:
  sees_kernel: probes.kernel_access.stdout | trim == '1'
  kernel_words: labels.words
  kernel_lines: >-
    probes.kernel.stdout | rows('^\\[ *(?<at>[\\d.]+)\\] (?:\\S+ kernel: )?(?<text>.*)')
  uptime: probes.kernel.stdout | extract('^[\\d.]+') | float
