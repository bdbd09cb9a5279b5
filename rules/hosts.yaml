# The built-in rules. They come after the operator's own.
rules:
  - name: built-in-service-down
    match:
      - alertname=~"HostSystemdServiceCrashed|NodeSystemdService(Failed|Crashlooping)|Systemd(Unit|Service)Failed"
      - name!=""
    playbook: service-down

  - name: built-in-disk-full
    match:
      - alertname=~"HostOutOfDiskSpace|HostDisk(May|Will)FillIn24Hours|NodeFilesystem(SpaceFillingUp|AlmostOutOfSpace)|DiskFull"
      - mountpoint!=""
    playbook: disk-full

  - name: built-in-host
    match: []
    playbook: host
