# A base for others. Set `kernel_words` to a pattern. Each of `kernel_lines` has its `text`, and the uptime `at` which
# it came.
name: kernel-log
target: host
extends: process

probes:
  kernel: >-
    {% if kernel_words %}cat /proc/uptime; { {{ sudo }} dmesg || journalctl -k -q -n 5000 -o short-monotonic --no-pager; }
    | grep -iE {{ kernel_words }} | tail -n 10{% endif %}

values:
  kernel_words: labels.words
  kernel_lines: >-
    probes.kernel.stdout | rows('^\\[ *(?<at>[\\d.]+)\\] (?:\\S+ kernel: )?(?<text>.*)')
  uptime: probes.kernel.stdout | extract('^[\\d.]+') | float
